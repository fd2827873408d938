#include <future>

#include "tests/client/fixture.h"
#include "tests/support/relay.h"

namespace weir::test {
namespace {

/// Logs each start, and works until the gate opens or it is told to stop.
struct LongJobs : Served {
  [[nodiscard]] Handler handler() const {
    return [log = log, gate = gate](const Delivery& job) {
      const std::stop_callback on_stop(job.stop_token(), [&] { log.add("stop"); });
      log.add(job.body());
      gate.pass();
      return ack();
    };
  }

  Log log;
  Gate gate;
};

TEST_CASE_FIXTURE(LongJobs, "a running job is kept through a cut connection and a restart") {
  fill(2, {.reclaim_grace = 1h});
  Relay relay(broker.address());
  auto worker = must(connect(relay.address()).subscribe("q", {.prefetch = 2}, handler()));
  REQUIRE(log.reaches(1));
  const auto holds = [&](std::uint32_t count, const std::string& not_from) {
    return eventually([&] {
      const auto now = queue().stats.subscribers;
      return now.size() == 1 && now[0].address != not_from && now[0].leased == count;
    });
  };
  REQUIRE(holds(2, ""));
  const std::string first = queue().stats.subscribers.at(0).address;
  relay.cut();
  CHECK(holds(2, first));
  broker.crash_and_restart();
  CHECK(holds(1, ""));
  gate.open();
  CHECK(settles_at(1, 0));
  CHECK(log.entries() == Strings{"0"});
  CHECK(peek_all().at(0).attempt() == 1);
}

TEST_CASE_FIXTURE(LongJobs, "a handler is told to stop once another has been given its message") {
  fill(1, {.reclaim_grace = 0s});
  Relay relay(broker.address());
  const auto worker = must(connect(relay.address()).subscribe("q", {}, handler()));
  REQUIRE(log.reaches(1));
  relay.partition();
  const Log other;
  const auto rival = must(client.subscribe("q", {}, other.acker()));
  REQUIRE(other.reaches(1));
  CHECK(log.size() == 1);
  relay.heal();
  CHECK(log.gets("stop"));
  gate.open();
}

TEST_CASE_FIXTURE(LongJobs, "a handler past its timeout is nacked and told, and keeps its slot") {
  fill(3, {.backoff = 1h});
  auto worker = must(client.subscribe("q", {.prefetch = 3, .handler_timeout = 1s}, handler()));
  REQUIRE(log.gets("stop"));
  REQUIRE(eventually([&] { return queue().ready == 2 && queue().retrying == 1; }));
  CHECK(log.size() == 2);
  gate.open();
  CHECK(log.gets("2"));
  CHECK(must(client.peek("q", {.filter = {.state = State::retrying}}))
            .messages.at(0)
            .last_error()
            ->type == "timeout");
}

TEST_CASE_FIXTURE(LongJobs, "a manual lease that is kept past the timeout no longer counts") {
  fill(1, {.backoff = 1h});
  std::promise<Lease> kept;
  const auto worker =
      must(client.subscribe("q", {.ack_mode = AckMode::manual, .handler_timeout = 50ms},
                            [&](Lease lease) { kept.set_value(std::move(lease)); }));
  Lease lease = kept.get_future().get();
  REQUIRE(eventually([&] { return lease.delivery().stop_token().stop_requested(); }));
  CHECK(reason_of(lease.settle_and_wait(ack())) == "HANDLER_TIMED_OUT");
  CHECK(eventually([&] { return queue().retrying == 1; }));
}

TEST_CASE_FIXTURE(LongJobs, "a handler that a close leaves running is told to stop") {
  fill(1);
  auto worker = must(client.subscribe("q", {.drain_timeout = 0s}, handler()));
  REQUIRE(log.reaches(1));
  CHECK(reason_of(worker.close()) == "CLOSED");
  CHECK(log.gets("stop"));
  gate.open();
}

}  // namespace
}  // namespace weir::test
