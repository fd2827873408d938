#pragma once

#include <chrono>

#include "broker/core/types.h"

namespace weir::runtime {

/// The real time, as a core counts it.
class Clock {
 public:
  [[nodiscard]] core::Now now() const {
    const auto elapsed = std::chrono::steady_clock::now() - steady_start_;
    return {wall_start_ + std::chrono::floor<core::Duration>(elapsed), wall()};
  }

 private:
  static core::Time wall() {
    return std::chrono::floor<core::Duration>(std::chrono::system_clock::now());
  }

  const core::Time wall_start_ = wall();
  const std::chrono::steady_clock::time_point steady_start_ = std::chrono::steady_clock::now();
};

}  // namespace weir::runtime
