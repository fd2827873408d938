#include "tests/core/rig.h"

namespace weir::test {

TEST_CASE("an update changes only what it names, at once and for good") {
  Rig rig;
  rig.create_queue("jobs", "max_attempts: 7 max_messages: 1");
  rig.publish("jobs", {"1"});
  CHECK(rig.update("jobs", "max_messages: 2").reason() == accepted);
  CHECK(rig.publish_message("jobs", "") == accepted);
  rig.restart();
  CHECK(rig.publish_message("jobs", "") == v1::QUEUE_FULL);
  CHECK(rig.queue("jobs").settings().max_attempts() == 7);
  CHECK(rig.create_queue("jobs", "max_attempts: 7").reason() == accepted);
}

TEST_CASE("a refused update changes nothing") {
  Rig rig;
  rig.create_queue("last");
  rig.create_queue("jobs", "dead_letter: 'last' ttl { seconds: 9 }");
  const std::string before = rig.queue("jobs").settings().DebugString();
  for (const std::string settings : {"transient: true", "max_attempts: 3 lease {}",
                                     "dead_letter: 'jobs'", "on_dead_letter: HOLD_GROUP"}) {
    CAPTURE(settings);
    CHECK(rig.update("jobs", settings).reason() != accepted);
  }
  CHECK(rig.update("last", "dead_letter: 'jobs'").reason() != accepted);
  CHECK(rig.queue("jobs").settings().DebugString() == before);
}

TEST_CASE("a lower bound drops nothing unless the queue drops its oldest") {
  Rig rig;
  rig.create_queue("jobs");
  rig.publish("jobs", numbers(1, 10));
  rig.update("jobs", "max_messages: 3");
  CHECK(rig.queue("jobs").ready() == 10);
  rig.update("jobs", "when_full: DROP_OLDEST");
  CHECK(rig.drain("jobs") == numbers(8, 10));
}

TEST_CASE("an update is refused while the queue has messages that it would not allow") {
  Rig rig;
  rig.create_queue("jobs");
  rig.put("jobs", {"priority: 9", "message_group: 'a' ttl { seconds: 100 }"});
  rig.settle_all(rig.take("jobs"), v1::NACK);
  rig.restart();
  CHECK(rig.update("jobs", "on_dead_letter: HOLD_GROUP").reason() == v1::FEATURES_CONFLICT);
  rig.pass(100s);
  CHECK(rig.update("jobs", "on_dead_letter: HOLD_GROUP").reason() == accepted);
  CHECK(rig.update("jobs", "when_full: DROP_OLDEST").reason() == v1::FEATURES_CONFLICT);
  rig.drain("jobs");
  rig.publish("jobs", {"plain"});
  CHECK(rig.update("jobs", "when_full: DROP_OLDEST").reason() == accepted);
}

TEST_CASE("a queue's new breaker and rate limit reach its subscribers") {
  Rig rig;
  rig.create_queue("jobs", "rate_limit { count: 1 period { seconds: 1000 } }");
  const CallerId worker = rig.subscribe("jobs", 1);
  rig.publish("jobs", numbers(1, 3));
  rig.update("jobs", "breaker { threshold: 1 } rate_limit {}");
  rig.settle(rig.got(worker).at(0), v1::NACK, "delay { seconds: 100 }");
  CHECK(rig.got(worker).empty());
  rig.update("jobs", "breaker { threshold: 0 }");
  CHECK(bodies(rig.got(worker)) == Strings{"2"});
}

}  // namespace weir::test
