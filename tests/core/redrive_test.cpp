#include <fmt/core.h>

#include "tests/core/rig.h"

namespace weir::test {

namespace {

/// Messages 1 to `count` of "jobs" are dead letters, with the error "odd" or "even".
struct DeadLetters : Rig {
  explicit DeadLetters(int count, const std::string& settings = {}) : Rig(cramped) {
    create_queue("jobs", settings);
    publish("jobs", numbers(1, count));
    for (const Got& job : take("jobs")) {
      settle(job, v1::REJECT,
             std::stoi(job.message.body()) % 2 == 0 ? "error { type: 'even' }"
                                                    : "error { type: 'odd' }");
    }
  }
};

}  // namespace

TEST_CASE("dead letters are counted by their story, and found by filter or id") {
  DeadLetters rig(101);
  const auto counted =
      rig.ask<v1::CountMessagesResponse, v1::CountMessagesRequest>("queue: 'jobs.dead'");
  CHECK(counted.messages() == 101);
  REQUIRE(counted.tallies_size() == 2);
  CHECK(counted.tallies(0).ShortDebugString() ==
        R"(source: "jobs" reason: REJECTED error_type: "odd" messages: 51)");
  const auto even = rig.find("jobs.dead", "error_type: 'even'");
  REQUIRE(even.size() == 50);
  CHECK(bodies(rig.find("jobs.dead", fmt::format("id: '{}'", even[40].id_text()))) ==
        Strings{"82"});
  CHECK(rig.find("jobs", fmt::format("id: '{}'", even[40].id_text())).empty());
  CHECK(rig.find("jobs.dead", "reason: EXPIRED").empty());
}

TEST_CASE("a redrive moves what matches to its source's tail, with the same id and no attempts") {
  DeadLetters rig(6);
  const Got second = rig.peek("jobs.dead").at(1);
  rig.publish("jobs", {"waiting"});
  CHECK(rig.redrive("jobs.dead", "filter { error_type: 'even' } dry_run: true").done() == 3);
  CHECK(rig.queue("jobs.dead").ready() == 6);
  const v1::Job job = rig.redrive("jobs.dead", "filter { error_type: 'even' }");
  CHECK(job.status() == v1::Job::DONE);
  CHECK(job.done() == 3);
  const auto again = rig.take("jobs");
  CHECK(bodies(again) == Strings{"waiting", "2", "4", "6"});
  CHECK(again.at(1).id == second.id);
  CHECK(again.at(1).attempt() == 1);
  CHECK(rig.drain("jobs.dead") == Strings{"1", "3", "5"});
}

TEST_CASE("a paced redrive goes on after a restart, covers only what it began with, and can stop") {
  DeadLetters rig(100);
  const std::string id = rig.redrive("jobs.dead", "rate { count: 10 }").id();
  rig.pass(3s - 1us);
  CHECK(rig.job(id).done() == 30);
  rig.settle_all(rig.take("jobs"), v1::REJECT);
  rig.restart(0s);
  SUBCASE("to its end") {
    rig.pass(1h);
    CHECK(rig.job(id).status() == v1::Job::DONE);
    CHECK(rig.drain("jobs") == numbers(31, 100));
    CHECK(rig.drain("jobs.dead") == numbers(1, 30));
  }
  SUBCASE("until it is cancelled") {
    const auto stopped = rig.ask<v1::Job, v1::CancelJobRequest>(fmt::format("id: '{}'", id));
    rig.restart(1h);
    CHECK(rig.job(id).status() == v1::Job::CANCELLED);
    CHECK(rig.queue("jobs").ready() == stopped.done() - 30);
  }
}

TEST_CASE("a redrive waits while the source is full, and says so") {
  DeadLetters rig(10);
  SUBCASE("if it refuses") {
    rig.update("jobs", "max_messages: 6");
  }
  SUBCASE("even if it drops its oldest") {
    rig.update("jobs", "max_messages: 6 when_full: DROP_OLDEST");
  }
  const v1::Job job = rig.redrive("jobs.dead");
  CHECK(job.done() == 6);
  CHECK(job.note().find("max_messages") != std::string::npos);
  rig.pass(1h);
  CHECK(rig.queue("jobs").ready() == 6);
  CHECK(rig.drain("jobs") == numbers(1, 10));
  CHECK(rig.job(job.id()).note().empty());
}

TEST_CASE("a redrive leaves what has nowhere to go") {
  Rig rig;
  rig.create_queue("dead");
  rig.create_queue("jobs", "dead_letter: 'dead'");
  rig.publish("jobs", {"orphan"});
  rig.settle_all(rig.take("jobs"), v1::REJECT);
  rig.publish("dead", {"not a dead letter"});
  rig.delete_queue("jobs");
  CHECK(rig.redrive("dead").skipped() == 2);
  CHECK(rig.queue("dead").ready() == 2);
}

TEST_CASE("a redrive begins the TTL again, and bypasses the delay and dedup") {
  Rig rig;
  rig.create_queue("jobs");
  rig.put("jobs", {"body: 'job' dedup_id: 'a' delay { seconds: 5 } ttl { seconds: 10 }"});
  rig.pass(15s);
  CHECK(rig.redrive("jobs.dead").done() == 1);
  CHECK(rig.peek("jobs").at(0).sighting.expires == rig.now().wall + 10s);
}

TEST_CASE("a redrive from disk waits while transient queues have used up their memory") {
  Rig rig({.transient_bytes = 10'000});
  rig.create_queue("jobs", "transient: true");
  for (int i = 0; i < 100; ++i) {
    rig.publish("jobs", {std::string(1000, 'x')});
    rig.settle_all(rig.take("jobs"), v1::REJECT);
  }
  const v1::Job job = rig.redrive("jobs.dead");
  CHECK(rig.queue("jobs").bytes() <= 10'000);
  CHECK(job.note().find("memory") != std::string::npos);
  for (int i = 0; i < 100; ++i) {
    rig.drain("jobs");
    rig.pass(1s);
  }
  CHECK(rig.job(job.id()).done() == 100);
}

}  // namespace weir::test
