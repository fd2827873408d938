#include "tests/client/fixture.h"
#include "tests/support/relay.h"

namespace weir::test {
namespace {

TEST_CASE_FIXTURE(Served, "a breaker opens, gives back the prefetch, probes and closes") {
  fill(100, {.backoff = 10ms});
  const Log states;
  const Log done;
  const auto up = std::make_shared<std::atomic<bool>>(false);
  const auto calls = std::make_shared<std::atomic<int>>(0);
  SubscribeOptions options{
      .prefetch = 100,
      .breaker = {.threshold = 3, .trip_timeout = 1h, .circuit = "db"},
      .name = "billing",
      .on_breaker = [states](const BreakerInfo& told) { states.add(to_string(told.state)); }};
  const Handler handler = [=](const Delivery& job) {
    ++*calls;
    return *up ? done.acker()(job) : nack("down");
  };
  const auto worker = must(client.subscribe("q", options, handler));
  REQUIRE(states.gets("open"));
  REQUIRE(settles_at(100, 0));
  CHECK(*calls == 3);
  const QueueStats stats = queue().stats;
  CHECK(stats.stall->reason == "circuit_open");
  CHECK(stats.subscribers.at(0).name == "billing");
  CHECK(stats.subscribers.at(0).address.starts_with("127.0.0.1:"));
  CHECK(stats.subscribers.at(0).breaker->open_until > std::chrono::system_clock::now() + 50min);

  // The newest settings win, so this ends the wait.
  *up = true;
  const auto hasty =
      must(client.subscribe("q", {.breaker = {.trip_timeout = 1ms, .circuit = "db"}}, handler));
  CHECK(done.reaches(100));
  CHECK(states.gets("closed"));
  CHECK(states.entries() == Strings{"open", "half_open", "closed"});
  CHECK(must(client.get_circuit("db")).transitions.size() == 3);
}

TEST_CASE_FIXTURE(Served,
                  "a queue's breaker guards a subscriber that asks for none, across a reconnect") {
  fill(10, {.backoff = 0ms, .breaker = {.threshold = 2, .trip_timeout = 1h}});
  Relay relay(broker.address());
  const Log calls;
  const Log errors;
  const auto worker = must(connect(relay.address())
                               .subscribe("q", {.prefetch = 10, .on_error = errors.reasons()},
                                          [calls](const Delivery& job) {
                                            calls.add(job.body());
                                            return nack();
                                          }));
  REQUIRE(calls.reaches(2));
  REQUIRE(settles_at(10, 0));
  const std::string before = queue().stats.subscribers.at(0).address;
  relay.cut();
  REQUIRE(eventually([&] {
    const auto now = queue().stats.subscribers;
    return now.size() == 1 && now[0].address != before && now[0].prefetch == 10;
  }));
  CHECK(queue().stats.subscribers.at(0).breaker->state == BreakerState::open);
  CHECK(calls.size() == 2);
}

TEST_CASE_FIXTURE(Served, "a breaker that could not work is refused") {
  fill(0);
  const Log log;
  CHECK(reason_of(client.subscribe("q", {.breaker = {.probes = 0}}, log.acker())) ==
        "INVALID_SETTING");
  CHECK(reason_of(client.subscribe(
            "q", {.ack_mode = AckMode::immediate, .breaker = {.threshold = 1}}, log.acker())) ==
        "INVALID_SETTING");
  CHECK(reason_of(client.subscribe("q", {.handler_timeout = 0s}, log.acker())) ==
        "INVALID_REQUEST");
}

}  // namespace
}  // namespace weir::test
