#include <fmt/core.h>

#include <functional>

#include "tests/core/rig.h"

namespace weir::test {

namespace {

using Scene = std::function<void(Rig&)>;

/// Kills the broker before each commit that `act` leads to, and again before each of the first
/// commits of its recovery.
void kill_everywhere(const Scene& prepare, const Scene& act, const Scene& check) {
  bool cut_short = true;
  for (std::size_t commits = 0; cut_short; ++commits) {
    for (std::size_t in_recovery = 0; in_recovery < 3; ++in_recovery) {
      CAPTURE(commits);
      CAPTURE(in_recovery);
      Rig rig(cramped);
      prepare(rig);
      rig.hold_disk_after(commits);
      act(rig);
      cut_short = rig.disk_is_held();
      rig.restart(0s, in_recovery);
      rig.restart();
      check(rig);
    }
  }
}

void fill_jobs(Rig& rig) {
  rig.create_queue("jobs");
  rig.publish("jobs", numbers(1, 60));
}

}  // namespace

TEST_CASE("a kill during a queue's creation leaves it whole or absent") {
  kill_everywhere(
      [](Rig&) {},
      [](Rig& rig) {
        rig.send(proto<v1::CreateQueueRequest>("name: 'jobs' settings { max_attempts: 3 }"));
      },
      [](Rig& rig) {
        CHECK(rig.create_queue("jobs", "max_attempts: 3").reason() == accepted);
        rig.publish("jobs", {"job"});
        CHECK(rig.drain("jobs") == Strings{"job"});
      });
}

TEST_CASE("a kill during a fan-out leaves each message in all its queues or none") {
  kill_everywhere(
      [](Rig& rig) {
        rig.create_topic("work");
        for (const char* name : {"a", "b"}) {
          rig.create_queue(name);
          rig.bind("work", fmt::format("queue: '{}'", name));
        }
      },
      [](Rig& rig) {
        rig.publish("work", numbers(1, 20));
        rig.publish("work", numbers(21, 40));
      },
      [](Rig& rig) {
        const Strings first = rig.drain("a");
        CHECK(first.size() % 20 == 0);
        CHECK(rig.drain("b") == first);
        CHECK(rig.stored_payload_bytes() == 0);
      });
}

TEST_CASE("a kill during a redrive leaves it undone, or to be finished") {
  kill_everywhere(
      [](Rig& rig) {
        fill_jobs(rig);
        rig.settle_all(rig.take("jobs"), v1::REJECT);
      },
      [](Rig& rig) { rig.send(proto<v1::RedriveRequest>("queue: 'jobs.dead' job_id: 'back'")); },
      [](Rig& rig) {
        const bool begun = rig.refusal_of<v1::GetJobRequest>("id: 'back'") == accepted;
        CHECK((!begun || rig.job("back").done() == 60));
        CHECK(rig.drain(begun ? "jobs" : "jobs.dead") == numbers(1, 60));
        CHECK(rig.stored_payload_bytes() == 0);
      });
}

TEST_CASE("a kill during a purge leaves all messages or none") {
  kill_everywhere(
      fill_jobs, [](Rig& rig) { rig.send(proto<v1::PurgeRequest>("queue: 'jobs'")); },
      [](Rig& rig) {
        const Strings left = rig.drain("jobs");
        CHECK((left.empty() || left == numbers(1, 60)));
        CHECK(rig.stored_payload_bytes() == 0);
      });
}

TEST_CASE("a kill while messages expire leaves each in one place") {
  kill_everywhere(
      [](Rig& rig) {
        rig.create_queue("jobs", "ttl { seconds: 5 }");
        rig.publish("jobs", numbers(1, 60));
      },
      [](Rig& rig) { rig.pass(5s); },
      [](Rig& rig) {
        CHECK(rig.drain("jobs.dead").size() == 60);
        CHECK(rig.stored_payload_bytes() == 0);
      });
}

TEST_CASE("a kill while a message is repacked leaves it whole, once") {
  const std::string large(100, 'x');
  kill_everywhere(
      [&](Rig& rig) {
        rig.create_queue("jobs");
        rig.publish("jobs", {large, large, "small", large});
      },
      [](Rig& rig) {
        const auto held = rig.take("jobs");
        rig.send(core::Settle{{{held.at(2).receipt, v1::NACK}}});
        for (const int index : {0, 1, 3}) {
          rig.send(core::Settle{{{held.at(index).receipt, v1::ACK}}});
        }
        CHECK((rig.disk_is_held() || rig.stored_payload_bytes() < 100));
      },
      [](Rig& rig) {
        rig.pass(1min);
        CHECK(std::ranges::count(rig.drain("jobs"), "small") == 1);
        CHECK(rig.stored_payload_bytes() == 0);
      });
}

}  // namespace weir::test
