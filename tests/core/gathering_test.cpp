#include <set>

#include "tests/core/batches.h"

namespace weir::test {

TEST_CASE("a group's batch comes when it is complete, or partial when its first has waited") {
  Rig rig;
  rig.create_queue("q");
  Batches worker(rig, 9, "size: 3 wait { seconds: 10 } by_group: true");
  rig.put("q", grouped({"a1", "b1", "b2"}));
  rig.pass(5s);
  rig.put("q", grouped({"c1", "a2", "b3"}));
  CHECK(worker.next() == Strings{"b1 b2 b3"});
  CHECK(rig.queue("q").leased() == 3);
  rig.publish("q", {"loner"});
  CHECK(worker.next() == Strings{"loner (partial)"});
  rig.pass(4999ms);
  CHECK(worker.next().empty());
  rig.pass(1ms);
  CHECK(worker.next() == Strings{"a1 a2 (partial)"});
  rig.pass(5s);
  CHECK(worker.next() == Strings{"c1 (partial)"});
}

TEST_CASE("groups that are spread through an old backlog all come complete, in bounded memory") {
  Rig rig(cramped);
  rig.create_queue("q");
  constexpr int groups = 300;
  for (const char* part : {"x", "y", "z"}) {
    Strings messages;
    for (int group = 0; group < groups; ++group) {
      messages.push_back(fmt::format("body: '{}{}' message_group: '{}'", group, part, group));
    }
    rig.put("q", messages);
  }
  rig.restart(1h);
  Batches worker(rig, 1, "size: 3 by_group: true");
  const Strings all = worker.drain();
  const std::set<std::string> batches(all.begin(), all.end());
  REQUIRE(all.size() == groups);
  for (int group = 0; group < groups; ++group) {
    CHECK(batches.contains(fmt::format("{0}x {0}y {0}z", group)));
  }
  CHECK(rig.stored_payload_bytes() == 0);
  CHECK(rig.peak_reference_bytes() < 100'000);
}

TEST_CASE("a parked group comes back for its batch in one commit, however many groups there are") {
  Rig rig({.window_bytes = 400'000});
  rig.create_queue("q");
  Strings round;
  for (const std::string& group : numbers(1, 200)) {
    round.push_back("message_group: '" + group + "'");
  }
  for (int i = 0; i < 50; ++i) {
    rig.put("q", round);
  }
  const std::size_t commits = rig.commits();
  Batches worker(rig, 1, "size: 50 wait { seconds: 60 } by_group: true");
  CHECK(worker.drain().size() == 200);
  CHECK(rig.commits() - commits < 3 * 200);
}

TEST_CASE("a group that was parked while it gathered keeps its time across a restart") {
  Rig rig(cramped);
  rig.create_queue("q");
  const std::string batch = "size: 500 wait { seconds: 60 } by_group: true";
  const Batches earlier(rig, 1, batch);
  rig.put("q", with("message_group: 'g'", numbers(1, 200)));
  rig.restart(30s);
  Batches worker(rig, 1, batch);
  rig.pass(29s);
  CHECK(worker.next().empty());
  rig.pass(1s);
  worker.next();
  CHECK(bodies(worker.held.at(0).messages) == numbers(1, 200));
}

TEST_CASE("a group's batch that fails comes back whole, ahead of the group's next") {
  Rig rig;
  rig.create_queue("q");
  rig.put("q", grouped({"a1", "a2", "a3", "a4"}));
  Batches worker(rig, 9, "size: 2 by_group: true");
  CHECK(worker.next() == Strings{"a1 a2"});
  SUBCASE("nacked") {
    worker.settle(v1::NACK);
    rig.pass(2s);
  }
  SUBCASE("released") {
    worker.settle(v1::RELEASE);
  }
  CHECK(worker.drain() == Strings{"a1 a2", "a3 a4"});
}

TEST_CASE("a group's batch that crashes its consumers is never split, and is dead-lettered whole") {
  Rig rig;
  rig.create_queue("q", "max_attempts: 2");
  rig.put("q", grouped({"a1", "b1", "a2", "b2"}));
  const std::vector<Strings> lives{{"a1 a2", "b1 b2"}, {"a1 a2", "b1 b2"}};
  for (const Strings& expected : lives) {
    Batches worker(rig, 9, "size: 2 by_group: true");
    Strings batches = worker.next();
    std::ranges::sort(batches);
    CHECK(batches == expected);
    rig.send(worker.id, core::Leave{true});
    rig.pass(1s);
  }
  for (int life = 0; life < 4; ++life) {
    Batches worker(rig, 9, "size: 2 by_group: true");
    CHECK(worker.next().size() == 1);
    CHECK(!worker.held.at(0).partial);
    rig.send(worker.id, core::Leave{true});
    rig.pass(1s);
  }
  CHECK(rig.queue("q.dead").ready() == 4);
}

TEST_CASE("a probe of a subscriber by group is a whole group") {
  Rig rig;
  rig.create_queue("q", "backoff {}");
  rig.put("q", grouped({"a1", "a2"}));
  Batches worker(rig, 1, "size: 2 by_group: true", "breaker { threshold: 1 circuit: 'c' }");
  worker.next();
  worker.settle(v1::NACK);
  CHECK(worker.next().empty());
  rig.pass(30s);
  CHECK(worker.drain() == Strings{"a1 a2"});
  CHECK(rig.circuit("c").state() == v1::Breaker::CLOSED);
}

TEST_CASE("other consumers are refused while groups gather, and get those messages afterwards") {
  Rig rig(cramped);
  rig.create_queue("q");
  rig.create_topic("t");
  const auto by_group = [](const std::string& source) {
    return core::Subscribe{
        proto<v1::SubscribeStart>("source: '" + source + "' batch { by_group: true }")};
  };
  const Batches worker(rig, 1, "size: 999 wait { seconds: 60 } by_group: true");
  rig.put("q", with("message_group: 'g'", numbers(1, 100)));
  CHECK(rig.refusal_of<v1::ReceiveRequest>("queue: 'q'") == v1::FEATURES_CONFLICT);
  rig.send(worker.id, core::Leave{});
  CHECK(rig.drain("q") == numbers(1, 100));
  rig.subscribe("q", 1);
  CHECK(rig.error_of(by_group("q")).reason() == v1::FEATURES_CONFLICT);
  CHECK(rig.error_of(by_group("t")).reason() == v1::FEATURES_CONFLICT);
}

}  // namespace weir::test
