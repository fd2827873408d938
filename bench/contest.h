#pragma once

#include <filesystem>
#include <vector>

#include "bench/results.h"

namespace weir::bench {

struct Plan {
  std::vector<Workload> workloads;
  std::vector<Contestant> contestants;
  unsigned repeats = 3;
  Seconds turn_length{2};
  /// Where the brokers' data goes. /tmp is often in memory.
  std::filesystem::path scratch = "/var/tmp";
};

/// Runs each workload on fresh brokers, which take turns and are frozen in between. Tells of its
/// progress on standard error. A contestant's failure is a result, not an exception.
Results run_contest(const Plan& plan);

}  // namespace weir::bench
