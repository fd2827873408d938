#include "tests/core/rig.h"

namespace weir::test {

TEST_CASE("messages in every state count towards a bound") {
  Rig rig;
  rig.create_queue("jobs", "max_messages: 3");
  rig.put("jobs", {"", "", "delay { seconds: 100 }"});
  const auto held = rig.take("jobs");
  rig.settle(held.at(0), v1::NACK);
  CHECK(rig.publish_message("jobs", "") == v1::QUEUE_FULL);
  rig.settle(held.at(1), v1::ACK);
  CHECK(rig.publish_message("jobs", "") == accepted);
}

TEST_CASE("drop_oldest keeps the newest and what is leased, and counts the rest") {
  Rig rig(cramped);
  rig.create_queue("jobs", "max_messages: 100 when_full: DROP_OLDEST");
  rig.publish("jobs", {"held"});
  const auto held = rig.take("jobs");
  rig.put("jobs", {"body: 'delayed' delay { seconds: 100 }"});
  rig.publish("jobs", numbers(1, 500));
  CHECK(rig.queue("jobs").stats().dropped().total() == 402);
  rig.settle_all(held, v1::ACK);
  rig.restart();
  rig.publish("jobs", numbers(501, 550));
  CHECK(rig.drain("jobs") == numbers(451, 550));
  CHECK(rig.stored_payload_bytes() == 0);
}

TEST_CASE("drop_oldest keeps to max_bytes") {
  Rig rig;
  rig.create_queue("jobs", "max_bytes: 10 when_full: DROP_OLDEST");
  rig.publish("jobs", {"aaaa", "bbbb", "cccc"});
  CHECK(rig.publish_message("jobs", "body: 'larger than all'") == v1::MESSAGE_TOO_LARGE);
  CHECK(rig.drain("jobs") == Strings{"bbbb", "cccc"});
}

TEST_CASE("drop_oldest refuses groups and priorities") {
  Rig rig;
  rig.create_queue("jobs", "max_messages: 5 when_full: DROP_OLDEST");
  CHECK(rig.publish_message("jobs", "priority: 1") == v1::FEATURES_CONFLICT);
  CHECK(rig.publish_message("jobs", "message_group: 'a'") == v1::FEATURES_CONFLICT);
}

}  // namespace weir::test
