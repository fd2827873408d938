#include "tests/core/rig.h"

namespace weir::test {

TEST_CASE("when the wall clock steps an hour, every timer keeps time and ids still rise") {
  Rig rig;
  rig.create_queue("jobs");
  rig.create_queue("guarded");
  rig.put("jobs", {"body: 'leased' dedup_id: 'a'", "body: 'retried'"});
  rig.settle(rig.take("jobs").at(1), v1::NACK, "delay { seconds: 30 }");
  rig.put("jobs",
          {"body: 'delayed' delay { seconds: 30 }", "body: 'expiring' ttl { seconds: 30 }"});
  const CallerId worker = rig.subscribe("guarded", 1, "breaker { threshold: 1 }");
  const core::MessageId before = *rig.publish("guarded", {"job"}).at(0);
  rig.settle(rig.got(worker).at(0), v1::NACK);

  SUBCASE("forwards") {
    rig.step_wall(1h);
  }
  SUBCASE("backwards") {
    rig.step_wall(-1h);
  }
  rig.pass(30s - 1us);
  CHECK(bodies(rig.peek("jobs")) == Strings{"expiring"});
  CHECK(rig.peek("jobs", v1::DELAYED).at(0).sighting.ready == rig.now().wall + 1us);
  CHECK(rig.got(worker).empty());
  CHECK(rig.put("jobs", {"dedup_id: 'a'"}).at(0).duplicate);
  rig.pass(1us);
  CHECK(bodies(rig.peek("jobs")) == Strings{"leased", "retried", "delayed"});
  CHECK(rig.got(worker).size() == 1);

  const core::MessageId after = *rig.publish("guarded", {"job"}).at(0);
  rig.restart();
  CHECK(before < after);
  CHECK(after < *rig.publish("guarded", {"job"}).at(0));
}

TEST_CASE("a step of the wall clock and then a restart neither shorten nor lengthen a delay") {
  for (const core::Duration step : {1h, -1h}) {
    Rig rig;
    rig.create_queue("jobs");
    rig.put("jobs", {"delay { seconds: 1800 }"});
    rig.step_wall(step);
    rig.put("jobs", {"delay { seconds: 1800 }"});
    rig.restart(10min);
    rig.publish("jobs", {"plain"});
    rig.restart(20min - 1us);
    CHECK(rig.queue("jobs").delayed() == 2);
    CHECK(rig.peek("jobs", v1::DELAYED).at(1).sighting.ready == rig.now().wall + 1us);
    const CallerId worker = rig.subscribe("jobs", 10);
    rig.pass(1us);
    CHECK(rig.got(worker).size() == 3);
  }
}

}  // namespace weir::test
