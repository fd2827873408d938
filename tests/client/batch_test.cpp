#include <fmt/format.h>

#include <stdexcept>

#include "tests/client/fixture.h"

namespace weir::test {
namespace {

std::string joined(const Batch& batch) {
  Strings bodies;
  for (const Delivery& message : batch) {
    bodies.emplace_back(message.body());
  }
  return fmt::format("{}{}", fmt::join(bodies, " "), batch.partial() ? " (partial)" : "");
}

}  // namespace

TEST_CASE_FIXTURE(Served, "batches come full and in order, and the rest after its wait") {
  fill(7);
  const Log log;
  const auto worker =
      must(client.subscribe("q", {.batch = {.size = 3, .wait = 50ms}}, [log](Batch& batch) {
        log.add(joined(batch));
        return ack();
      }));
  REQUIRE(settles_at(0, 0));
  CHECK(log.entries() == Strings{"0 1 2", "3 4 5", "6 (partial)"});
}

TEST_CASE_FIXTURE(Served, "a batch that is larger than a frame reaches its handler whole") {
  must(client.create_queue("q"));
  auto publisher = client.publisher("q");
  for (int i = 0; i < 600; ++i) {
    publisher.send({.body = std::string(10'000, 'x')});
  }
  REQUIRE(publisher.flush());
  broker.crash_and_restart();
  const Log log;
  const auto worker = must(client.subscribe("q", {.batch = {.size = 600}}, [log](Batch& batch) {
    log.add(std::to_string(batch.size()));
    return ack();
  }));
  REQUIRE(settles_at(0, 0));
  CHECK(log.entries() == Strings{"600"});
}

TEST_CASE_FIXTURE(Served, "each message may have its own outcome, and the rest are acked as one") {
  fill(4, {.max_attempts = 1});
  must(client.create_queue("out"));
  const auto worker = must(client.subscribe("q", {.batch = {.size = 4}}, [](Batch& batch) {
    batch.settle(0, reject("bad"));
    batch.settle(1, ack());
    batch.settle(3, ack());
    batch.settle(2, ack().and_publish("out", {.body = "own"}));
    return ack().and_publish("out", {.body = joined(batch)});
  }));
  REQUIRE(settles_at(0, 0));
  CHECK(bodies("q.dead") == Strings{"0"});
  CHECK(bodies("out") == Strings{"own", "0 1 2 3"});
}

TEST_CASE_FIXTURE(Served, "the largest batch can be acked with a publish") {
  fill(10'000);
  must(client.create_queue("out"));
  const auto worker = must(client.subscribe("q", {.batch = {.size = 10'000}}, [](Batch& batch) {
    return ack().and_publish("out", {.body = std::to_string(batch.size())});
  }));
  REQUIRE(settles_at(0, 0));
  CHECK(bodies("out") == Strings{"10000"});
}

TEST_CASE_FIXTURE(Served, "a batch's publish that has no ack left to go with is reported") {
  fill(1);
  const Log errors;
  const auto worker = must(
      client.subscribe("q", {.batch = {.size = 1}, .on_error = errors.reasons()}, [](Batch& batch) {
        batch.settle(0, reject());
        return ack().and_publish("q", {});
      }));
  CHECK(errors.gets("INVALID_REQUEST"));
}

TEST_CASE_FIXTURE(Served, "a batch whose handler or transaction fails is nacked whole") {
  fill(3, {.max_attempts = 1});
  std::string type;
  BatchHandler handler;
  SUBCASE("an exception") {
    type = "exception";
    handler = [](Batch& batch) {
      batch.settle(3, ack());
      return ack();
    };
  }
  SUBCASE("a refusal") {
    type = "NAME_NOT_FOUND";
    handler = [](Batch&) { return ack().and_publish("nowhere", {}); };
  }
  SUBCASE("a timeout") {
    type = "timeout";
    handler = [](Batch& batch) {
      static_cast<void>(eventually([&] { return batch[2].stop_token().stop_requested(); }));
      return ack().and_publish("q", {});
    };
  }
  const Duration timeout = type == "timeout" ? 200ms : patience;
  auto worker =
      must(client.subscribe("q", {.batch = {.size = 3}, .handler_timeout = timeout}, handler));
  REQUIRE(comes_to("q.dead", 3));
  must(worker.close());
  CHECK(bodies("q.dead", {.error_type = type}) == numbers(0, 3));
  CHECK(queue().ready == 0);
}

TEST_CASE_FIXTURE(Relayed, "a batch's transaction counts once, whatever is cut or killed") {
  fill(6);
  must(client.create_queue("out"));
  const Log log;
  const Gate gate;
  const auto worker = must(relayed.subscribe("q", {.batch = {.size = 3}}, [=](Batch& batch) {
    log.add(joined(batch));
    gate.pass();
    return ack().and_publish("out", {.body = joined(batch)});
  }));
  REQUIRE(log.reaches(1));
  SUBCASE("its answer is lost") {
    relay.swallow_answers();
    gate.open();
    REQUIRE(eventually([&] { return queue("out").ready != 0; }));
    relay.cut();
  }
  SUBCASE("the broker restarts under its handler") {
    broker.crash_and_restart();
    gate.open();
  }
  REQUIRE(settles_at(0, 0));
  CHECK(bodies("out") == Strings{"0 1 2", "3 4 5"});
}

TEST_CASE_FIXTURE(Served, "closing gives back the batches that have not started, whole") {
  fill(9);
  const Log log;
  const Gate gate;
  auto worker =
      must(client.subscribe("q", {.prefetch = 3, .batch = {.size = 3}}, [=](Batch& batch) {
        log.add(joined(batch));
        gate.pass();
        return ack();
      }));
  REQUIRE(settles_at(0, 9));
  REQUIRE(log.reaches(1));
  worker.stop();
  gate.open();
  must(worker.close());
  CHECK(log.entries() == Strings{"0 1 2"});
  CHECK(bodies() == numbers(3, 9));
}

TEST_CASE_FIXTURE(Served, "a batch by group names its group") {
  must(client.create_queue("q"));
  for (const std::string body : {"a1", "b1", "a2"}) {
    must(client.publish("q", {.body = body, .message_group = body.substr(0, 1)}));
  }
  const Log log;
  const auto worker = must(client.subscribe(
      "q", {.batch = {.size = 2, .wait = 1h, .by_group = true}}, [log](Batch& batch) {
        log.add(fmt::format("{}: {}", batch.message_group(), joined(batch)));
        return ack();
      }));
  REQUIRE(settles_at(1, 0));
  CHECK(log.entries() == Strings{"a: a1 a2"});
}

TEST_CASE_FIXTURE(Served, "batch settings without a batch handler are refused, not ignored") {
  fill(0);
  CHECK(reason_of(client.subscribe("q", {.batch = {.size = 5}}, Log().acker())) ==
        "INVALID_SETTING");
  CHECK(reason_of(client.subscribe("q", {.ack_mode = AckMode::immediate},
                                   [](Batch&) { return ack(); })) == "INVALID_SETTING");
}

}  // namespace weir::test
