#include "tests/core/batches.h"

namespace weir::test {

TEST_CASE("messages are leased only when their batch is full or its oldest has waited") {
  Rig rig;
  rig.create_queue("q");
  Batches worker(rig, 5, "size: 3 wait { seconds: 10 }");
  rig.publish("q", {"1"});
  rig.pass(4s);
  rig.publish("q", {"2"});
  CHECK(worker.next().empty());
  CHECK(rig.queue("q").leased() == 0);
  CHECK(rig.queue("q").stats().stall().reason() == v1::Stall::BATCH_FILLING);
  rig.publish("q", {"3", "4"});
  CHECK(worker.next() == Strings{"1 2 3"});
  rig.pass(9999ms);
  CHECK(worker.next().empty());
  rig.pass(1ms);
  CHECK(worker.next() == Strings{"4 (partial)"});
}

TEST_CASE("a batch's wait counts from its oldest message, whatever its priority or a restart") {
  Rig rig;
  rig.create_queue("q");
  rig.publish("q", {"old"});
  rig.restart(5s);
  rig.put("q", {"body: 'urgent' priority: 9"});
  Batches worker(rig, 1, "wait { seconds: 10 }");
  rig.pass(4999ms);
  CHECK(worker.next().empty());
  rig.pass(1ms);
  CHECK(worker.next() == Strings{"urgent old (partial)"});
}

TEST_CASE("a batch is released at its bytes, and a larger message goes alone") {
  Rig rig;
  rig.create_queue("q");
  Batches worker(rig, 9, "bytes: 6 wait { seconds: 99 }");
  rig.publish("q", {"aa", "bb"});
  CHECK(worker.next().empty());
  rig.publish("q", {"ccc", "much-larger", "d"});
  CHECK(worker.next() == Strings{"aa bb (partial)", "ccc (partial)", "much-larger (partial)"});
}

TEST_CASE("prefetch counts batches, and one is held until its last message is settled") {
  Rig rig;
  rig.create_queue("q");
  rig.publish("q", numbers(1, 8));
  Batches worker(rig, 2, "size: 2");
  CHECK(worker.next() == Strings{"1 2", "3 4"});
  rig.settle(worker.held[0].messages[0], v1::ACK);
  CHECK(worker.next().empty());
  rig.settle(worker.held[0].messages[1], v1::REJECT);
  CHECK(worker.next() == Strings{"5 6"});
  CHECK(bodies(rig.peek("q.dead")) == Strings{"2"});
}

TEST_CASE("a cold batch that is larger than the cache and a frame comes whole") {
  core::Budgets budgets = cramped;
  budgets.frame_bytes = 1000;
  Rig rig(budgets);
  rig.create_queue("q");
  rig.publish("q", numbers(1, 1000));
  rig.restart();
  Batches first(rig, 1, "size: 400");
  Batches second(rig, 1, "size: 400");
  first.next();
  second.next();
  CHECK(bodies(first.held.at(0).messages) == numbers(1, 400));
  CHECK(bodies(second.held.at(0).messages) == numbers(401, 800));
}

TEST_CASE(
    "a batch that waits for a read is ended by a purge or a pause, and one cut off frees the "
    "queue") {
  Rig rig(cramped);
  rig.create_queue("q");
  rig.publish("q", numbers(1, 100));
  rig.restart();
  rig.hold_reads(true);
  Batches worker(rig, 1, "size: 100");
  while (worker.next().empty() && worker.loose.empty()) {
    rig.finish_reads();
  }
  REQUIRE(worker.held.empty());
  SUBCASE("purge") {
    rig.send(proto<v1::PurgeRequest>("queue: 'q'"));
    CHECK(worker.next().size() == 1);
    CHECK(worker.held.at(0).partial);
  }
  SUBCASE("pause") {
    rig.send(proto<v1::PauseQueueRequest>("name: 'q'"));
    CHECK(worker.next().size() == 1);
  }
  SUBCASE("cut off") {
    rig.send(worker.id, core::Leave{true});
    rig.hold_reads(false);
    rig.pass(1s);
    CHECK(rig.drain("q") == numbers(1, 100));
  }
}

TEST_CASE("a subscriber that waits for a batch keeps nothing from one that does not") {
  Rig rig;
  rig.create_queue("q");
  Batches patient(rig, 1, "wait { seconds: 60 }");
  const CallerId eager = rig.subscribe("q", 1);
  rig.publish("q", {"1"});
  CHECK(bodies(rig.got(eager)) == Strings{"1"});
}

TEST_CASE("a batch takes a group's messages in order, and the group then waits for all of it") {
  Rig rig(cramped);
  rig.create_queue("q");
  rig.put("q", grouped({"a1", "b1", "a2", "a3", "a4", "c1"}));
  Batches worker(rig, 5, "size: 4 wait {}");
  CHECK(worker.next() == Strings{"a1 b1 a2 a3", "c1 (partial)"});
  const std::vector<Got> first = worker.held[0].messages;
  worker.held.clear();
  rig.settle(first[0], v1::RELEASE);
  rig.settle(first[2], v1::NACK, "delay { seconds: 5 }");
  rig.settle(first[3], v1::ACK);
  CHECK(worker.next().empty());
  rig.settle(first[1], v1::ACK);
  SUBCASE("live") {
    rig.pass(5s);
    CHECK(worker.next() == Strings{"a1 a2 a4 (partial)"});
  }
  SUBCASE("after a restart") {
    rig.restart();
    CHECK(rig.drain("q") == Strings{"c1"});
    rig.pass(4s);
    CHECK(rig.drain("q") == Strings{"a1", "a2", "a4"});
  }
}

TEST_CASE("one busy group with a long backlog still fills every batch") {
  Rig rig(cramped);
  rig.create_queue("q");
  rig.put("q", with("message_group: 'only'", numbers(1, 500)));
  Batches worker(rig, 2, "size: 50 wait { seconds: 60 }");
  const Strings batches = worker.drain();
  REQUIRE(batches.size() == 10);
  CHECK(batches.back() == fmt::format("{}", fmt::join(numbers(451, 500), " ")));
}

TEST_CASE("a group that is held for several dead letters of a batch takes them all back first") {
  Rig rig;
  rig.create_queue("q", "on_dead_letter: HOLD_GROUP");
  rig.put("q", grouped({"a1", "a2", "a3"}));
  Batches worker(rig, 1, "size: 2");
  worker.next();
  worker.settle(v1::REJECT);
  rig.restart();
  CHECK(rig.queue("q").stats().held_groups() == 1);
  rig.redrive("q.dead", fmt::format("filter {{ id: '{}' }}", rig.peek("q.dead").at(1).id_text()));
  CHECK(rig.take("q").empty());
  rig.redrive("q.dead");
  CHECK(rig.drain("q") == Strings{"a1", "a2", "a3"});
}

TEST_CASE("to a breaker a batch is one result, and a success if any of it is acked") {
  Rig rig;
  rig.create_queue("q", "backoff { seconds: 100 }");
  rig.publish("q", numbers(1, 30));
  Batches worker(rig, 1, "size: 5", "breaker { threshold: 2 circuit: 'c' }");
  worker.next();
  worker.settle(v1::NACK);
  CHECK(rig.circuit("c").failures() == 1);
  worker.next();
  rig.settle(worker.held[0].messages[0], v1::ACK);
  worker.held[0].messages.erase(worker.held[0].messages.begin());
  worker.settle(v1::NACK);
  CHECK(rig.circuit("c").failures() == 0);
  for (int i = 0; i < 2; ++i) {
    worker.next();
    worker.settle(v1::NACK);
  }
  CHECK(rig.circuit("c").state() == v1::Breaker::OPEN);
  rig.pass(30s);
  CHECK(worker.next() == Strings{"21 (partial)"});
  worker.settle(v1::ACK);
  CHECK(worker.next() == Strings{"22 23 24 25 26"});
}

TEST_CASE("a rate limit delays whole batches and does not cut them") {
  Rig rig;
  rig.create_queue("q", "rate_limit { count: 5 }");
  rig.publish("q", numbers(1, 9));
  Batches worker(rig, 9, "size: 3");
  CHECK(worker.next() == Strings{"1 2 3"});
  rig.pass(1s);
  CHECK(worker.next() == Strings{"4 5 6"});
}

TEST_CASE("a message that crashes batch handlers is found out, and alone is dead-lettered") {
  Rig rig;
  rig.create_queue("q", "max_attempts: 2");
  rig.publish("q", {"1", "bad", "3"});
  Strings done;
  for (int life = 0; life < 5; ++life) {
    Batches worker(rig, 1, "size: 3");
    for (Strings batch = worker.next(); !batch.empty() && batch[0].find("bad") == std::string::npos;
         batch = worker.next()) {
      done.push_back(batch[0]);
      worker.settle(v1::ACK);
    }
    rig.send(worker.id, core::Leave{true});
    rig.pass(1s);
  }
  CHECK(done == Strings{"1 (partial)", "3 (partial)"});
  CHECK(bodies(rig.peek("q.dead")) == Strings{"bad"});
}

TEST_CASE("acking a batch and publishing is one transaction, which any lost lease refuses") {
  Rig rig;
  rig.create_queue("q");
  rig.create_queue("out");
  rig.publish("q", numbers(1, 3));
  Batches worker(rig, 1, "size: 3");
  worker.next();
  const std::vector<Got>& all = worker.held[0].messages;
  const core::Settle command{.settlements = {{all[0].receipt, v1::ACK, nullptr, 1, 0, 2}},
                             .publications = {{"out", ""}},
                             .acks = {all[1].receipt, all[2].receipt}};
  bool whole = true;
  SUBCASE("whole") {}
  SUBCASE("with one released") {
    rig.settle(all[2], v1::RELEASE);
    whole = false;
  }
  CHECK(std::get<core::Settled>(rig.call(command)).refusals.empty() == whole);
  rig.restart();
  CHECK(rig.queue("q").ready() == (whole ? 0 : 3));
  CHECK(rig.queue("out").ready() == (whole ? 1 : 0));
}

TEST_CASE("batch settings out of range are refused by name") {
  Rig rig;
  rig.create_queue("q");
  for (const std::string setting : {"size: 0", "size: 10001", "bytes: 0", "wait { seconds: -1 }"}) {
    const v1::Error error = rig.error_of(
        core::Subscribe{proto<v1::SubscribeStart>("source: 'q' batch { " + setting + " }")});
    CHECK(error.message().starts_with("the batch's " + setting.substr(0, 4)));
  }
}

}  // namespace weir::test
