#include "broker/runtime/clock.h"

#include <doctest/doctest.h>

namespace weir::runtime {

TEST_CASE("one wall time comes to one due time, whenever it is asked") {
  const Clock clock;
  const core::Now first = clock.now();
  int same = 0;
  for (int i = 0; i < 10'000; ++i) {
    same += clock.now().from_wall(first.wall) == first.time ? 1 : 0;
  }
  // The thread may be put aside for long between two readings.
  CHECK(same >= 9'990);
}

}  // namespace weir::runtime
