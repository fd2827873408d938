#include "tests/core/rig.h"

namespace weir::test {

TEST_CASE("the oldest message's age is known in every state, and without a read after a restart") {
  Rig rig;
  rig.create_queue("jobs", "lease { seconds: 1000 }");
  const auto age = [&] { return rig.queue("jobs").stats().oldest_age().seconds(); };
  CHECK_FALSE(rig.queue("jobs").stats().has_oldest_age());
  for (const std::string& body : numbers(1, 3)) {
    rig.publish("jobs", {body});
    rig.pass(10s);
  }
  const auto held = rig.take("jobs");
  CHECK(age() == 30);
  rig.settle(held[0], v1::NACK, "delay { seconds: 900 }");
  rig.settle(held[1], v1::NACK, "delay { seconds: 500 }");
  rig.restart(5s);
  const std::size_t reads = rig.reads();
  CHECK(age() == 35);
  CHECK(rig.reads() == reads);
  rig.dead_letter("jobs", held[0].id);
  CHECK(age() == 25);
  rig.dead_letter("jobs", held[1].id);
  CHECK(age() == 15);
  CHECK(rig.queue("jobs.dead").stats().oldest_age().seconds() == 0);
}

TEST_CASE("among retries that came at very many times, the oldest's age is never too low") {
  Rig rig;
  rig.create_queue("jobs");
  std::vector<core::MessageId> ids;
  for (const std::string& body : numbers(1, 200)) {
    ids.push_back(*rig.publish("jobs", {body}).at(0));
    rig.settle(rig.take("jobs").at(0), v1::NACK, "delay { seconds: 9000 }");
    rig.pass(1s);
  }
  for (std::int64_t truth = 200; const core::MessageId id : ids) {
    const std::int64_t age = rig.queue("jobs").stats().oldest_age().seconds();
    CHECK(age >= truth);
    CHECK(age <= truth-- + 5);
    rig.dead_letter("jobs", id);
  }
}

TEST_CASE("rates follow the traffic of a queue and of each subscriber, and fall to nothing") {
  Rig rig;
  rig.create_queue("jobs");
  const CallerId worker = rig.subscribe("jobs", 100, "name: 'billing'");
  for (int tick = 0; tick < 200; ++tick) {
    rig.publish("jobs", numbers(1, 4));
    for (const Got& job : rig.got(worker)) {
      rig.settle(job, job.message.body() == "1" ? v1::REJECT : v1::ACK);
    }
    rig.pass(100ms);
  }
  const v1::QueueStats stats = rig.queue("jobs").stats();
  CHECK(stats.published().per_second() == doctest::Approx(40).epsilon(0.05));
  CHECK(stats.traffic().delivered().total() == 800);
  CHECK(stats.traffic().failed().total() == 200);
  CHECK(stats.dead_lettered().total() == 200);
  CHECK(stats.subscribers(0).name() == "billing");
  CHECK(stats.subscribers(0).traffic().acked().per_second() == doctest::Approx(30).epsilon(0.05));
  rig.pass(10s);
  CHECK(rig.queue("jobs").stats().published().per_second() == 0);
  CHECK(rig.queue("jobs").stats().published().total() == 800);
}

TEST_CASE("a stalled queue says why") {
  Rig rig;
  rig.create_queue("jobs", "backoff { seconds: 1000 }");
  const auto why = [&] { return rig.queue("jobs").stats().stall().reason(); };
  CHECK_FALSE(rig.queue("jobs").stats().has_stall());
  rig.publish("jobs", numbers(1, 2));
  CHECK(why() == v1::Stall::NO_CONSUMERS);
  rig.restart(0s);
  const CallerId worker = rig.subscribe("jobs", 1, "breaker { circuit: 'db' threshold: 2 }");
  CHECK(why() == v1::Stall::RECLAIM_GRACE);
  rig.pass(1s);
  CHECK(why() == v1::Stall::OUT_OF_CREDIT);
  rig.pass(30s);
  CHECK(why() == v1::Stall::CONSUMERS_SILENT);
  rig.send(worker, core::Settle{});
  rig.settle(rig.got(worker).back(), v1::NACK);
  rig.pass(10s);
  CHECK(rig.queue("jobs").stats().stall().message() ==
        R"(circuit "db" is open, and will be probed in 20 s)");
  rig.pass(20s);
  rig.settle(rig.got(worker).at(0), v1::ACK);
  CHECK(why() == v1::Stall::BACKING_OFF);
}

}  // namespace weir::test
