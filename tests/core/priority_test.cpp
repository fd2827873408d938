#include <fmt/core.h>

#include "tests/core/rig.h"

namespace weir::test {

TEST_CASE("the highest priority goes first, and each in publish order") {
  Rig rig(cramped);
  rig.create_queue("jobs");
  Strings messages;
  for (int i = 0; i < 500; ++i) {
    messages.push_back(
        fmt::format("priority: {} body: '{}'", i % 10, ((9 - (i % 10)) * 50) + (i / 10) + 1));
  }
  rig.put("jobs", messages);
  SUBCASE("in the same run") {}
  SUBCASE("after a restart") {
    rig.restart();
  }
  CHECK(bodies(rig.peek("jobs")) == numbers(1, 500));
  CHECK(rig.drain("jobs") == numbers(1, 500));
}

TEST_CASE("an urgent message passes a backlog that is being consumed") {
  Rig rig(cramped);
  rig.create_queue("jobs");
  rig.publish("jobs", numbers(1, 200));
  const CallerId worker = rig.subscribe("jobs", 1);
  rig.put("jobs", {"body: 'urgent' priority: 1"});
  rig.settle(rig.got(worker).at(0), v1::ACK);
  CHECK(bodies(rig.got(worker)) == Strings{"urgent"});
}

TEST_CASE("a priority is kept across a delay, a retry and a redrive") {
  Rig rig;
  rig.create_queue("jobs");
  rig.publish("jobs", {"plain"});
  rig.put("jobs", {"body: 'urgent' priority: 5 delay { seconds: 1 }"});
  for (const v1::Action action : {v1::NACK, v1::REJECT}) {
    rig.pass(10s);
    const Got first = rig.take("jobs", 1).at(0);
    CHECK(first.message.body() == "urgent");
    rig.settle(first, action);
  }
  rig.redrive("jobs.dead");
  CHECK(rig.drain("jobs") == Strings{"urgent", "plain"});
}

TEST_CASE("what is left at a low priority does not keep the rest of its frame on disk") {
  Rig rig;
  rig.create_queue("jobs");
  const std::string urgent = fmt::format("priority: 1 body: '{}'", std::string(1000, 'x'));
  const auto ids = rig.put("jobs", {urgent, "body: 'low'", urgent});
  rig.settle_all(rig.take("jobs", 2), v1::ACK);
  CHECK(rig.stored_payload_bytes() < 100);
  rig.restart();
  CHECK(rig.take("jobs").at(0).id == ids.at(1).id);
}

TEST_CASE("a priority is refused above 9, and with a group") {
  Rig rig;
  rig.create_queue("jobs");
  CHECK(rig.publish_message("jobs", "priority: 10") == v1::INVALID_MESSAGE);
  CHECK(rig.publish_message("jobs", "priority: 1 message_group: 'a'") == v1::FEATURES_CONFLICT);
}

TEST_CASE("urgent messages that await their commit do not keep idle consumers from the rest") {
  Rig rig(cramped);
  rig.create_queue("jobs");
  rig.publish("jobs", numbers(1, 100));
  rig.hold_disk(true);
  rig.start_publish("jobs", {proto<v1::Message>("body: 'urgent' priority: 1"),
                             proto<v1::Message>("body: 'most urgent' priority: 9")});
  const CallerId worker = rig.subscribe("jobs", 1000);
  CHECK(bodies(rig.got(worker)) == numbers(1, 100));
  rig.hold_disk(false);
  CHECK(bodies(rig.got(worker)) == Strings{"most urgent", "urgent"});
}

}  // namespace weir::test
