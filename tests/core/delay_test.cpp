#include <fmt/core.h>

#include "tests/core/rig.h"

namespace weir::test {

TEST_CASE("a delayed message is not early, and takes the tail when it is due") {
  Rig rig;
  rig.create_queue("jobs");
  rig.put("jobs", {"body: 'late' delay { seconds: 10 }", "body: 'first'"});
  CHECK(rig.queue("jobs").delayed() == 1);
  rig.pass(10s - 1us);
  rig.publish("jobs", {"second"});
  CHECK(rig.queue("jobs").ready() == 2);
  rig.pass(1us);
  rig.publish("jobs", {"last"});
  CHECK(rig.drain("jobs") == Strings{"first", "second", "late", "last"});
}

TEST_CASE("a message's own delay or due time beats its queue's") {
  Rig rig;
  rig.create_queue("jobs", "delay { seconds: 5 }");
  const auto due = wire::to_proto(rig.now().wall + 2s).ShortDebugString();
  rig.put("jobs",
          {"body: 'default'", "body: 'now' delay {}", "body: 'past' due_time { seconds: 1 }",
           fmt::format("body: 'due' due_time {{ {} }}", due)});
  CHECK(rig.drain("jobs") == Strings{"now", "past"});
  rig.pass(2s);
  CHECK(rig.drain("jobs") == Strings{"due"});
  rig.pass(3s);
  CHECK(rig.drain("jobs") == Strings{"default"});
  CHECK(rig.publish_message("jobs", "delay {} due_time {}") != accepted);
}

TEST_CASE("a due time is rounded up to a millisecond, unless it has passed") {
  Rig rig;
  rig.create_queue("jobs");
  rig.pass(500us);
  for (const core::Duration offset : {-1us, 1us}) {
    rig.put("jobs", {fmt::format("due_time {{ {} }}",
                                 wire::to_proto(rig.now().wall + offset).ShortDebugString())});
  }
  rig.pass(499us);
  CHECK(rig.queue("jobs").delayed() == 1);
  rig.pass(1us);
  CHECK(rig.queue("jobs").ready() == 2);
}

TEST_CASE("a delay or a backoff that spans a restart is on time, with no traffic to nudge it") {
  Rig rig(cramped);
  rig.create_queue("jobs");
  rig.publish("jobs", {"retried"});
  rig.settle(rig.take("jobs").at(0), v1::NACK, "delay { seconds: 3600 }");
  rig.put("jobs", {"body: 'delayed' delay { seconds: 31536000 }"});
  rig.pass(10min);
  rig.restart(0s);
  const CallerId worker = rig.subscribe("jobs", 10, "lease { seconds: 3600 }");
  rig.pass(50min - 1us);
  CHECK(rig.got(worker).empty());
  rig.pass(1us);
  const auto retried = rig.got(worker);
  CHECK(bodies(retried) == Strings{"retried"});
  rig.settle_all(retried, v1::ACK);
  rig.pass((364 * 24h) + 23h - 1us);
  CHECK(rig.got(worker).empty());
  rig.pass(1us);
  CHECK(bodies(rig.got(worker)) == Strings{"delayed"});
}

TEST_CASE("a delay that falls due wakes a long poll") {
  Rig rig;
  rig.create_queue("jobs");
  rig.put("jobs", {"body: 'job' delay { seconds: 3 }"});
  const CallerId poll = rig.start_receive("jobs", "wait { seconds: 20 }");
  rig.pass(3s);
  CHECK(bodies(rig.got(poll)) == Strings{"job"});
}

TEST_CASE("more delays than fit in memory fall due in order of time") {
  Rig rig(cramped);
  rig.create_queue("jobs");
  Strings messages;
  for (int i = 0; i < 500; ++i) {
    const int seconds = 1 + (i * 7 % 500);
    messages.push_back(fmt::format("body: '{0}' delay {{ seconds: {0} }}", seconds));
  }
  rig.put("jobs", messages);
  CHECK(bodies(rig.peek("jobs", v1::DELAYED, 9)) == numbers(1, 500));
  rig.pass(200s);
  CHECK(rig.drain("jobs") == numbers(1, 200));
  rig.restart(1000s);
  CHECK(rig.drain("jobs") == numbers(201, 500));
  CHECK(rig.stored_payload_bytes() == 0);
}

TEST_CASE("a delayed message is listed with its time, and can be cancelled") {
  Rig rig;
  rig.create_queue("jobs");
  rig.put("jobs", with("delay { seconds: 60 }", numbers(1, 3)));
  const auto listed = rig.peek("jobs", v1::DELAYED);
  REQUIRE(listed.size() == 3);
  CHECK(listed[1].sighting.ready == rig.now().wall + 60s);
  const auto cancel = [&](const Got& message) {
    return rig.purge("jobs", fmt::format("filter {{ state: DELAYED id: '{}' }}", message.id_text()))
        .done();
  };
  CHECK(cancel(listed[1]) == 1);
  rig.restart(60s);
  CHECK(cancel(listed[2]) == 0);
  CHECK(rig.drain("jobs") == Strings{"1", "3"});
}

}  // namespace weir::test
