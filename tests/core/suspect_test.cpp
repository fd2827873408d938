#include "tests/core/rig.h"

namespace weir::test {
namespace {

/// Returns the one subscriber of "jobs", which holds a long job.
CallerId busy_behind_two_suspects(Rig& rig) {
  rig.publish("jobs", {"long job"});
  const CallerId busy = rig.subscribe("jobs", 1);
  rig.publish("jobs", numbers(1, 2));
  for (int crash = 0; crash < 2; ++crash) {
    rig.send(rig.subscribe("jobs", 2), core::Leave{true});
    rig.pass(1s);
  }
  return busy;
}

}  // namespace

TEST_CASE("a suspect's payload is not read while nobody can take it") {
  Rig rig({.cache_bytes = 0});
  rig.create_queue("jobs");
  const CallerId busy = busy_behind_two_suspects(rig);
  const std::size_t reads = rig.reads();
  rig.send(busy, core::Settle{.prefetch = 9});
  CHECK(rig.queue("jobs").stats().stall().reason() == v1::Stall::SUSPECT);
  CHECK(rig.reads() == reads);
}

TEST_CASE("a consumer is served once the suspect in its way is dropped for room") {
  Rig rig;
  rig.create_queue("jobs", "transient: true max_messages: 3 when_full: DROP_OLDEST");
  const CallerId busy = busy_behind_two_suspects(rig);
  rig.send(busy, core::Settle{.prefetch = 9});
  REQUIRE(bodies(rig.got(busy)) == Strings{"long job"});
  rig.publish("jobs", numbers(3, 4));
  CHECK(bodies(rig.got(busy)) == numbers(3, 4));
}

}  // namespace weir::test
