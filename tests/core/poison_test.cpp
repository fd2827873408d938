#include "tests/core/rig.h"

namespace weir::test {

TEST_CASE("a message that kills every consumer is dead-lettered, and its neighbours pay nothing") {
  Rig rig;
  rig.create_queue("jobs", "max_attempts: 3");
  rig.publish("jobs", numbers(1, 30));
  rig.publish("jobs", {"poison"});
  rig.publish("jobs", numbers(31, 99));
  Strings done;
  int deaths = 0;
  while (rig.queue("jobs").ready() != 0 && deaths < 50) {
    const CallerId worker = rig.subscribe("jobs", 100);
    // It dies before it has acked any that came with the poison.
    for (auto held = rig.got(worker); !held.empty(); held = rig.got(worker)) {
      if (std::ranges::count(bodies(held), "poison") != 0) {
        ++deaths;
        break;
      }
      for (const Got& job : held) {
        CHECK(job.attempt() == 1);
        rig.settle(job, v1::ACK);
        done.push_back(job.message.body());
      }
    }
    rig.send(worker, core::Leave{true});
    rig.pass(1s);
    rig.restart();
  }
  CHECK(deaths == 2 + 3);
  CHECK(done == numbers(1, 99));
  CHECK(bodies(rig.peek("jobs.dead")) == Strings{"poison"});
}

TEST_CASE("a suspect goes alone to a consumer that holds nothing, until one lives through it") {
  Rig rig;
  rig.create_queue("jobs", "reclaim_grace {}");
  rig.publish("jobs", numbers(1, 3));
  const CallerId busy = rig.subscribe("jobs", 1);
  for (int death = 0; death < 2; ++death) {
    rig.send(rig.subscribe("jobs", 2), core::Leave{true});
  }
  rig.publish("jobs", numbers(4, 5));
  rig.send(busy, core::Settle{.prefetch = 10});
  CHECK(bodies(rig.got(busy)) == Strings{"1"});
  CHECK(rig.queue("jobs").stats().stall().reason() == v1::Stall::SUSPECT);

  const CallerId first = rig.subscribe("jobs", 10);
  const CallerId second = rig.subscribe("jobs", 10);
  const auto suspect = rig.got(first);
  CHECK(bodies(suspect) == Strings{"2"});
  CHECK(bodies(rig.got(second)) == Strings{"3"});
  CHECK(bodies(rig.got(busy)) == numbers(4, 5));

  rig.send(first, core::Settle{.prefetch = 0});
  rig.settle(suspect[0], v1::NACK, "delay {}");
  CHECK(bodies(rig.got(busy)) == Strings{"2"});
}

}  // namespace weir::test
