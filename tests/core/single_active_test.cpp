#include "tests/core/rig.h"

namespace weir::test {

TEST_CASE("one subscriber gets everything, and the next takes over in order when it leaves") {
  Rig rig;
  rig.create_queue("jobs", "single_active: true");
  const CallerId first = rig.subscribe("jobs", 2);
  const CallerId second = rig.subscribe("jobs", 10);
  rig.publish("jobs", numbers(1, 5));
  CHECK(bodies(rig.got(first)) == numbers(1, 2));
  CHECK(rig.got(second).empty());
  CHECK(rig.queue("jobs").stats().subscribers(1).standby());
  SUBCASE("in good order") {
    rig.send(first, core::Leave{});
  }
  SUBCASE("with a broken stream, once it can no longer reclaim") {
    rig.send(first, core::Leave{.abandoning = true});
    CHECK(rig.got(second).empty());
    rig.pass(1s);
  }
  CHECK(bodies(rig.got(second)) == numbers(1, 5));
}

TEST_CASE("the next subscriber takes over everything when one lease runs out") {
  Rig rig;
  rig.create_queue("jobs", "single_active: true");
  const CallerId first = rig.subscribe("jobs", 10);
  const CallerId second = rig.subscribe("jobs", 10);
  rig.publish("jobs", {"1"});
  rig.pass(20s);
  rig.publish("jobs", {"2"});
  const auto lost = rig.got(first);
  rig.pass(10s);
  CHECK(bodies(rig.got(second)) == numbers(1, 2));
  CHECK(rig.settle(lost.at(1), v1::ACK) == v1::LEASE_LOST);
  rig.publish("jobs", {"3"});
  CHECK(rig.got(first).empty());
  CHECK(bodies(rig.got(second)) == Strings{"3"});
}

TEST_CASE("a receive cannot take from a queue that has one active subscriber") {
  Rig rig;
  rig.create_queue("jobs", "single_active: true");
  CHECK(rig.refusal_of<v1::ReceiveRequest>("queue: 'jobs'") == v1::FEATURES_CONFLICT);
}

}  // namespace weir::test
