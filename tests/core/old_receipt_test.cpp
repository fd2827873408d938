#include "tests/core/rig.h"

namespace weir::test {

TEST_CASE("a job from before a restart does not move a breaker that has closed since") {
  Rig rig;
  rig.create_queue("jobs", "breaker { circuit: 'db' threshold: 1 }");
  rig.publish("jobs", {"1"});
  const Got job = rig.take("jobs").at(0);
  rig.restart(0s);
  REQUIRE(rig.reclaim(rig.subscribe("jobs", 0), job) == accepted);
  rig.force("db", "OPEN");
  rig.force("db", "RESET");
  CHECK(rig.settle(job, v1::NACK) == accepted);
  CHECK(rig.circuit("db").state() == v1::Breaker::CLOSED);
}

TEST_CASE("a retry keeps its receipt and its grace through a crash just after its delivery") {
  Rig rig;
  rig.create_queue("jobs");
  rig.publish("jobs", numbers(1, 3));
  const auto first = rig.take("jobs");
  core::Settle nacks;
  for (const Got& job : first) {
    nacks.settlements.push_back({job.receipt, v1::NACK});
  }
  rig.call(nacks);
  REQUIRE(rig.dead_letter("jobs", first[0].id) == accepted);
  rig.hold_disk(true);
  rig.pass(2s);
  const auto again = rig.take("jobs");
  REQUIRE(bodies(again) == numbers(2, 3));

  rig.hold_reads(true);
  rig.restart(0s);
  const CallerId acker = rig.send(core::Settle{{{again[0].receipt, v1::ACK}}});
  rig.hold_reads(false);
  CHECK(std::get<core::Settled>(rig.replies(acker).at(0)).refusals.empty());
  const CallerId worker = rig.subscribe("jobs", 9);
  CHECK(rig.got(worker).empty());
  CHECK(rig.reclaim(worker, again[1]) == accepted);
}

TEST_CASE("a listener's receipt names nothing in a queue that is made after a restart") {
  Rig rig;
  rig.create_topic("events");
  rig.create_queue("jobs");
  rig.bind("events", "queue: 'jobs'");
  const CallerId listener = rig.subscribe("events", 1);
  rig.publish("events", {"1"});
  const Got heard = rig.got(listener).at(0);
  rig.restart();
  REQUIRE(rig.dead_letter("jobs", heard.id) == accepted);
  CHECK(rig.settle(heard, v1::ACK) == v1::LEASE_LOST);
  CHECK(rig.queue("jobs.dead").ready() == 1);
}

}  // namespace weir::test
