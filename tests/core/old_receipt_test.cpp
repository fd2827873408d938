#include "tests/core/rig.h"

namespace weir::test {

TEST_CASE("a job from before a restart does not move a breaker that has closed since") {
  Rig rig;
  rig.create_queue("jobs", "breaker { circuit: 'db' threshold: 1 }");
  rig.publish("jobs", {"1"});
  const Got job = rig.take("jobs").at(0);
  rig.restart(0s);
  REQUIRE(rig.reclaim(rig.subscribe("jobs", 0), job) == accepted);
  rig.force("db", "OPEN");
  rig.force("db", "RESET");
  CHECK(rig.settle(job, v1::NACK) == accepted);
  CHECK(rig.circuit("db").state() == v1::Breaker::CLOSED);
}

}  // namespace weir::test
