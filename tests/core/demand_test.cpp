#include "tests/core/rig.h"

namespace weir::test {
namespace {

std::uint64_t demand_in(Rig& rig) {
  return rig.queue("q").stats().demand();
}

std::vector<std::uint64_t> demands_told(Rig& rig, CallerId subscriber) {
  std::vector<std::uint64_t> told;
  for (const core::Reply& reply : rig.replies(subscriber)) {
    if (const auto* demand = std::get_if<core::Demand>(&reply)) {
      told.push_back(demand->count);
    }
  }
  return told;
}

}  // namespace

TEST_CASE("demand counts leased and ready work, and none that is not due") {
  Rig rig;
  rig.create_queue("q");
  rig.publish("q", numbers(1, 10));
  rig.put("q", {"delay { seconds: 60 }"});
  CHECK(demand_in(rig) == 10);
  const auto taken = rig.take("q", 4);
  CHECK(demand_in(rig) == 10);
  rig.settle(taken[0], v1::NACK);
  CHECK(demand_in(rig) == 9);
}

TEST_CASE("demand asks for no more workers where they would get nothing") {
  Rig rig;
  rig.create_queue("q");
  rig.publish("q", numbers(1, 10));
  rig.subscribe("q", 2);
  SUBCASE("paused") {
    rig.ask<v1::Queue, v1::PauseQueueRequest>("name: 'q'");
  }
  SUBCASE("single active") {
    rig.update("q", "single_active: true");
  }
  SUBCASE("rate limited") {
    rig.update("q", "rate_limit { count: 2 }");
    rig.settle_all(rig.take("q"), v1::RELEASE);
  }
  CHECK(demand_in(rig) == 2);
}

TEST_CASE("demand leaves out messages that wait behind their group") {
  Rig rig;
  rig.create_queue("q");
  rig.put("q", grouped({"a1", "a2", "a3", "b1", "b2"}));
  rig.subscribe("q", 10);
  CHECK(demand_in(rig) == 2);
}

TEST_CASE("while every circuit is open, demand is the one worker that will probe it") {
  Rig rig;
  rig.create_queue("q", "breaker { threshold: 1 circuit: 'c' }");
  rig.publish("q", numbers(1, 10));
  const CallerId worker = rig.subscribe("q", 1);
  rig.settle(rig.got(worker).at(0), v1::NACK, "delay {}");
  CHECK(demand_in(rig) == 1);
  rig.send(worker, core::Leave{});
  CHECK(demand_in(rig) == 1);
  rig.force("c", "OPEN");
  CHECK(demand_in(rig) == 0);
  rig.subscribe("q", 1, "breaker { threshold: 0 }");
  CHECK(demand_in(rig) == 10);
}

TEST_CASE("a follower is told its share of the demand when that changes, even with no credit") {
  using Told = std::vector<std::uint64_t>;
  Rig rig;
  rig.create_queue("q");
  const CallerId follower = rig.subscribe("q", 1, "follow_demand: true");
  const CallerId other = rig.subscribe("q", 1);
  for (int i = 0; i < 12; ++i) {
    rig.publish("q", {"job"});
  }
  rig.pass(100ms);
  CHECK(demands_told(rig, follower) == Told{6});
  CHECK(demands_told(rig, other).empty());
  rig.pass(10s);
  CHECK(demands_told(rig, follower).empty());
  rig.ask<v1::Queue, v1::PauseQueueRequest>("name: 'q'");
  CHECK(demands_told(rig, follower) == Told{1});
}

}  // namespace weir::test
