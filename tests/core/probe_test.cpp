#include "tests/core/rig.h"

namespace weir::test {

TEST_CASE("a probe needs room in the cache for no payload but its own") {
  Rig rig({.cache_bytes = 0, .read_ahead_bytes = 1, .chunk_messages = 1});
  rig.create_queue("jobs", "breaker { threshold: 1 }");
  rig.publish("jobs", numbers(1, 2));
  const CallerId worker = rig.subscribe("jobs", 1);
  rig.settle(rig.got(worker).at(0), v1::NACK);
  rig.hold_reads(true);
  rig.pass(30s);
  for (int round = 0; round < 10; ++round) {
    rig.finish_reads();
  }
  CHECK(bodies(rig.got(worker)) == Strings{"2"});
}

TEST_CASE("a member that cannot take the probe does not keep it from one that can") {
  Rig rig;
  rig.create_queue("jobs", "lease { seconds: 3600 } breaker { circuit: 'db' threshold: 1 }");
  const CallerId full = rig.subscribe("jobs", 9, "prefetch_bytes: 1");
  rig.publish("jobs", {"long job"});
  REQUIRE(rig.got(full).size() == 1);
  const CallerId idle = rig.subscribe("jobs", 1);
  rig.publish("jobs", {"next"});
  rig.settle(rig.got(idle).at(0), v1::NACK);
  rig.pass(30s);
  CHECK(bodies(rig.got(idle)) == Strings{"next"});
}

TEST_CASE("a receive that is to probe keeps its queue's head in memory") {
  Rig rig({.reference_bytes = 0, .page_bytes = 1, .chunk_messages = 1});
  rig.create_queue("jobs", "breaker { threshold: 1 }");
  rig.publish("jobs", numbers(1, 9));
  rig.settle(rig.take("jobs", 1).at(0), v1::NACK, "delay { seconds: 99 }");
  rig.pass(30s);
  rig.publish("jobs", {"10"});
  rig.hold_reads(true);
  const CallerId receive = rig.start_receive("jobs");
  for (int round = 0; round < 10; ++round) {
    rig.finish_reads();
  }
  CHECK(bodies(rig.got(receive)) == Strings{"2"});
}

TEST_CASE("a group is probed by how often its first message has failed, not those behind it") {
  Rig rig;
  rig.create_queue("jobs", "backoff {}");
  rig.put("jobs", grouped({"a1", "a2"}));
  rig.settle(rig.take("jobs").at(0), v1::NACK);
  rig.publish("jobs", {"once"});
  rig.settle_all(rig.take("jobs"), v1::NACK, "delay { seconds: 1 }");
  rig.publish("jobs", {"opener"});
  const CallerId worker = rig.subscribe("jobs", 1, "breaker { threshold: 1 }");
  rig.settle(rig.got(worker).at(0), v1::NACK, "delay { seconds: 99 }");
  rig.pass(30s);
  CHECK(bodies(rig.got(worker)) == Strings{"once"});
}

}  // namespace weir::test
