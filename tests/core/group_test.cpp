#include <fmt/core.h>

#include <map>

#include "tests/core/rig.h"

namespace weir::test {

TEST_CASE("a group has one message leased, in order, while others go in parallel") {
  Rig rig;
  rig.create_queue("jobs");
  rig.put("jobs", grouped({"a1", "a2", "b1", "a3", "b2"}));
  rig.publish("jobs", {"free"});
  const auto first = rig.take("jobs");
  CHECK(bodies(first) == Strings{"a1", "b1", "free"});
  rig.settle(first.at(1), v1::ACK);
  rig.settle(first.at(0), v1::RELEASE);
  CHECK(rig.drain("jobs") == Strings{"a1", "b2", "a2", "a3"});
}

TEST_CASE("a retry holds up its own group only, across a restart") {
  Rig rig(cramped);
  rig.create_queue("jobs");
  rig.put("jobs", with("message_group: 'stuck'", numbers(1, 300)));
  rig.put("jobs", grouped({"b1", "b2"}));
  rig.settle(rig.take("jobs", 1).at(0), v1::NACK, "delay { seconds: 100 }");
  SUBCASE("before the others are reached") {
    rig.restart();
  }
  SUBCASE("or not") {}
  CHECK(rig.drain("jobs") == Strings{"b1", "b2"});
  rig.restart();
  rig.put("jobs", with("message_group: 'stuck'", numbers(301, 310)));
  CHECK(rig.take("jobs").empty());
  rig.pass(100s);
  CHECK(rig.drain("jobs") == numbers(1, 310));
  CHECK(rig.stored_payload_bytes() == 0);
}

TEST_CASE("a group's next message waits until the last one's ack is durable") {
  Rig rig;
  rig.create_queue("jobs");
  rig.put("jobs", grouped({"a1", "a2"}));
  const CallerId worker = rig.subscribe("jobs", 10);
  const Got first = rig.got(worker).at(0);
  rig.hold_disk(true);
  rig.send(core::Settle{{{first.receipt, v1::ACK}}});
  CHECK(rig.got(worker).empty());
  rig.hold_disk(false);
  CHECK(bodies(rig.got(worker)) == Strings{"a2"});
}

TEST_CASE("a group's next message waits until the removal of an undelivered first is durable") {
  Rig rig;
  rig.create_queue("jobs");
  rig.put("jobs", {"body: 'a1' message_group: 'a' ttl { seconds: 5 }"});
  rig.put("jobs", grouped({"a2", "b1"}));
  const std::string first = rig.peek("jobs").at(0).id_text();
  rig.hold_disk(true);
  SUBCASE("by a purge") {
    rig.send(proto<v1::PurgeRequest>("queue: 'jobs' filter { id: '" + first + "' }"));
  }
  SUBCASE("by an operator's dead-lettering") {
    rig.send(proto<v1::DeadLetterMessageRequest>("queue: 'jobs' id: '" + first + "'"));
  }
  SUBCASE("by its TTL") {
    rig.pass(5s);
  }
  const CallerId worker = rig.subscribe("jobs", 10);
  CHECK(bodies(rig.got(worker)) == Strings{"b1"});
  rig.hold_disk(false);
  CHECK(bodies(rig.got(worker)) == Strings{"a2"});
}

TEST_CASE("a group's first message is reclaimed while a later one's removal awaits its commit") {
  Rig rig;
  rig.create_queue("jobs");
  rig.put("jobs", grouped({"a1", "a2"}));
  const Got running = rig.take("jobs").at(0);
  const std::string later = rig.peek("jobs").at(0).id_text();
  rig.restart(0s);
  const CallerId worker = rig.subscribe("jobs", 10);
  rig.hold_disk(true);
  rig.send(proto<v1::DeadLetterMessageRequest>("queue: 'jobs' id: '" + later + "'"));
  rig.send(worker, core::Settle{{{running.receipt, v1::RECLAIM}}});
  rig.hold_disk(false);
  CHECK(rig.queue("jobs").leased() == 1);
}

TEST_CASE("a delayed message joins its group when it is due") {
  Rig rig;
  rig.create_queue("jobs");
  rig.put("jobs", {"body: 'late' message_group: 'a' delay { seconds: 5 }"});
  rig.put("jobs", grouped({"a1", "a2"}));
  const auto first = rig.take("jobs");
  rig.pass(5s);
  CHECK(rig.take("jobs").empty());
  rig.settle_all(first, v1::ACK);
  CHECK(rig.drain("jobs") == Strings{"a2", "late"});
}

TEST_CASE("after a dead letter a group moves on, or is held for a redrive or an operator") {
  Rig rig(cramped);
  rig.create_queue("jobs");
  rig.put("jobs", with("message_group: 'a'", numbers(1, 100)));
  rig.settle(rig.take("jobs").at(0), v1::REJECT);
  rig.purge("jobs.dead");
  rig.update("jobs", "on_dead_letter: HOLD_GROUP");
  rig.settle(rig.take("jobs").at(0), v1::REJECT);
  CHECK(rig.take("jobs").empty());
  rig.restart();
  CHECK(rig.take("jobs").empty());
  CHECK(rig.queue("jobs").stats().held_groups() == 1);
  SUBCASE("redriven") {
    rig.redrive("jobs.dead");
    CHECK(rig.drain("jobs") == numbers(2, 100));
  }
  SUBCASE("resumed") {
    CHECK(
        rig.ask<v1::ResumeGroupResponse, v1::ResumeGroupRequest>("queue: 'jobs' message_group: 'a'")
            .resumed() == 1);
    CHECK(rig.drain("jobs") == numbers(3, 100));
  }
  CHECK(rig.queue("jobs").stats().held_groups() == 0);
}

TEST_CASE("a queue that holds groups refuses a TTL, which would tear gaps in them") {
  Rig rig;
  CHECK(rig.create_queue("jobs", "on_dead_letter: HOLD_GROUP ttl { seconds: 1 }").reason() ==
        v1::FEATURES_CONFLICT);
  rig.create_queue("jobs", "on_dead_letter: HOLD_GROUP");
  CHECK(rig.publish_message("jobs", "message_group: 'a' ttl { seconds: 1 }") ==
        v1::FEATURES_CONFLICT);
}

TEST_CASE("a group keeps its order through retries, a TTL and a breaker") {
  Rig rig(cramped);
  rig.create_queue("jobs");
  rig.put("jobs", grouped({"a1", "b1"}));
  rig.put("jobs", {"body: 'a2' message_group: 'a' ttl { seconds: 100 }"});
  rig.put("jobs", grouped({"a3", "b2", "a4"}));
  const CallerId worker = rig.subscribe("jobs", 10, "breaker { threshold: 2 }");
  for (int second = 0; second < 600; ++second) {
    for (const Got& job : rig.got(worker)) {
      CHECK(job.message.body().back() == '1');
      rig.settle(job, v1::NACK);
    }
    rig.pass(1s);
  }
  std::map<std::string, Strings> done;
  for (int second = 0; second < 600; ++second) {
    for (const Got& job : rig.got(worker)) {
      CHECK(job.attempt() <= 2);
      done[job.message.message_group()].push_back(job.message.body());
      rig.settle(job, v1::ACK);
    }
    rig.pass(1s);
  }
  CHECK(done["a"] == Strings{"a1", "a3", "a4"});
  CHECK(done["b"] == Strings{"b1", "b2"});
  CHECK(rig.drain("jobs.dead") == Strings{"a2"});
}

TEST_CASE("at the limit no new group starts until one ends, and stats say why") {
  Rig rig({.groups = 2});
  rig.create_queue("jobs");
  rig.create_queue("other");
  rig.put("jobs", grouped({"a1", "b1"}));
  rig.put("other", grouped({"c1"}));
  const auto held = rig.take("jobs");
  const CallerId worker = rig.subscribe("other", 10);
  CHECK(rig.got(worker).empty());
  CHECK(rig.queue("other").stats().stall().reason() == v1::Stall::GROUP_LIMIT);
  rig.settle(held.at(0), v1::ACK);
  CHECK(bodies(rig.got(worker)) == Strings{"c1"});
}

TEST_CASE("with a million messages behind a stuck group, others flow and memory stays in budget") {
  const core::Budgets budgets;
  Rig rig(budgets);
  rig.create_queue("jobs");
  const std::vector<v1::Message> frame(10'000, proto<v1::Message>("message_group: 'stuck'"));
  const auto add_half_a_million = [&] {
    for (int i = 0; i < 50; ++i) {
      rig.replies(rig.start_publish("jobs", frame));
    }
  };
  add_half_a_million();
  rig.settle(rig.take("jobs", 1).at(0), v1::NACK, "delay { seconds: 3600 }");
  rig.put("jobs", grouped({"a1", "a2"}));
  CHECK(rig.drain("jobs") == Strings{"a1", "a2"});
  const CallerId worker = rig.subscribe("jobs", 10);
  add_half_a_million();
  rig.put("jobs", grouped({"b1"}));
  CHECK(bodies(rig.got(worker)) == Strings{"b1"});
  CHECK(rig.queue("jobs").ready() == 999'999);
  CHECK(rig.peak_reference_bytes() <= budgets.reference_bytes);
}

TEST_CASE("a held group is redriven into a queue that its own messages have filled") {
  Rig rig;
  rig.create_queue("jobs", "on_dead_letter: HOLD_GROUP max_messages: 2");
  rig.put("jobs", grouped({"a1", "a2"}));
  rig.settle(rig.take("jobs").at(0), v1::REJECT);
  rig.put("jobs", grouped({"a3"}));
  CHECK(rig.redrive("jobs.dead").status() == v1::Job::DONE);
  CHECK(rig.drain("jobs") == Strings{"a1", "a2", "a3"});
}

TEST_CASE("a receive that does not wait still gets past a long line of one group") {
  Rig rig;
  rig.create_queue("jobs", "transient: true");
  const std::vector<v1::Message> frame(10'000, proto<v1::Message>("message_group: 'stuck'"));
  for (int i = 0; i < 5; ++i) {
    rig.replies(rig.start_publish("jobs", frame));
  }
  rig.put("jobs", grouped({"a1"}));
  REQUIRE(rig.take("jobs", 1).size() == 1);
  CHECK(bodies(rig.take("jobs")) == Strings{"a1"});
}

}  // namespace weir::test
