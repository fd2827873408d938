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

}  // namespace weir::test
