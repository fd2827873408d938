#include "tests/core/rig.h"

namespace weir::test {

TEST_CASE("a rate limit holds in any period, over all consumers") {
  Rig rig;
  rig.create_queue("jobs", "rate_limit { count: 10 period { seconds: 2 } }");
  const CallerId first = rig.subscribe("jobs", 100);
  const CallerId second = rig.subscribe("jobs", 100);
  const auto delivered = [&] { return rig.got(first).size() + rig.got(second).size(); };
  rig.publish("jobs", numbers(1, 4));
  rig.pass(1s);
  rig.publish("jobs", numbers(5, 100));
  CHECK(delivered() == 10);
  CHECK(rig.take("jobs").empty());
  CHECK(rig.queue("jobs").stats().stall().reason() == v1::Stall::RATE_LIMITED);
  rig.pass(1s - 1us);
  CHECK(delivered() == 0);
  rig.pass(1us);
  CHECK(delivered() == 4);
  rig.pass(1s);
  CHECK(delivered() == 6);
}

TEST_CASE("a pause stops deliveries alone, across a restart") {
  Rig rig;
  rig.create_queue("jobs");
  rig.publish("jobs", {"held"});
  const auto held = rig.take("jobs");
  CHECK(rig.ask<v1::Queue, v1::PauseQueueRequest>("name: 'jobs'").paused());
  rig.publish("jobs", numbers(1, 3));
  rig.settle_all(held, v1::ACK);
  CHECK(rig.take("jobs").empty());
  rig.restart();
  const CallerId worker = rig.subscribe("jobs", 10);
  CHECK(rig.got(worker).empty());
  CHECK(rig.queue("jobs").stats().stall().reason() == v1::Stall::PAUSED);
  rig.call(proto<v1::ResumeQueueRequest>("name: 'jobs'"));
  CHECK(bodies(rig.got(worker)) == numbers(1, 3));
  rig.restart();
  CHECK_FALSE(rig.queue("jobs").paused());
}

}  // namespace weir::test
