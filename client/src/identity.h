#pragma once

#include <fmt/core.h>

#include <random>
#include <string>

namespace weir::detail {

/// For a producer, a subscriber or a job.
[[nodiscard]] inline std::string new_unique_id() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

}  // namespace weir::detail
