#include "tests/core/rig.h"

namespace weir::test {

TEST_CASE("expired messages are dead-lettered wherever they stand, with nobody consuming") {
  Rig rig(cramped);
  rig.create_queue("jobs");
  rig.publish("jobs", numbers(1, 300));
  rig.put("jobs", with("ttl { seconds: 60 }", numbers(301, 600)));
  rig.publish("jobs", numbers(601, 700));
  SUBCASE("in the same run") {}
  SUBCASE("after a restart") {
    rig.restart(0s);
  }
  rig.pass(60s - 1us);
  CHECK(rig.queue("jobs").ready() == 700);
  rig.pass(1us);
  CHECK(rig.queue("jobs").ready() == 400);
  CHECK(rig.queue("jobs").stats().expired().total() == 300);
  const auto dead = rig.peek("jobs.dead");
  CHECK(dead.size() == 300);
  CHECK(dead.at(0).history.dead_letter().reason() == v1::DeadLetter::EXPIRED);
  rig.pass(24h);
  CHECK(rig.drain("jobs.dead").size() == 300);
  CHECK(rig.drain("jobs").size() == 400);
  CHECK(rig.stored_payload_bytes() == 0);
}

TEST_CASE("a leased message is left to its holder, and expires if it comes back") {
  Rig rig;
  rig.create_queue("jobs", "ttl { seconds: 5 }");
  rig.publish("jobs", {"acked", "released", "nacked", "lost"});
  const auto held = rig.take("jobs");
  rig.pass(10s);
  CHECK(rig.queue("jobs").leased() == 4);
  CHECK(rig.settle(held.at(0), v1::ACK) == accepted);
  rig.settle(held.at(1), v1::RELEASE);
  rig.settle(held.at(2), v1::NACK);
  rig.restart();
  CHECK(rig.take("jobs").empty());
  CHECK(rig.drain("jobs.dead") == Strings{"released", "nacked", "lost"});
}

TEST_CASE("a message expires during its backoff") {
  Rig rig;
  rig.create_queue("jobs", "ttl { seconds: 5 }");
  rig.publish("jobs", {"job"});
  rig.settle(rig.take("jobs").at(0), v1::NACK, "delay { seconds: 100 } error { type: 'down' }");
  rig.pass(5s);
  CHECK(rig.queue("jobs").retrying() == 0);
  CHECK(rig.peek("jobs.dead").at(0).history.last_error().type() == "down");
}

TEST_CASE("the shorter TTL holds, from the end of the delay") {
  Rig rig;
  rig.create_queue("jobs", "ttl { seconds: 10 } on_expiry: DROP");
  rig.put("jobs", {"body: 'short' ttl { seconds: 5 }", "body: 'long' ttl { seconds: 50 }",
                   "body: 'delayed' delay { seconds: 20 }"});
  rig.pass(5s);
  CHECK(bodies(rig.peek("jobs")) == Strings{"long"});
  rig.pass(24s);
  CHECK(bodies(rig.peek("jobs")) == Strings{"delayed"});
  rig.pass(1s);
  CHECK(rig.queue("jobs").bytes() == 0);
  CHECK(rig.refusal_of<v1::GetQueueRequest>("name: 'jobs.dead'") == v1::NAME_NOT_FOUND);
}

TEST_CASE("what expired while the broker was down is not delivered") {
  Rig rig(cramped);
  rig.create_queue("jobs");
  rig.put("jobs", with("ttl { seconds: 60 }", numbers(1, 200)));
  rig.publish("jobs", {"fresh"});
  rig.step_wall(1h);
  rig.hold_reads(true);
  rig.restart();
  const CallerId worker = rig.subscribe("jobs", 500);
  rig.hold_reads(false);
  CHECK(bodies(rig.got(worker)) == Strings{"fresh"});
  CHECK(rig.queue("jobs.dead").ready() == 200);
}

}  // namespace weir::test
