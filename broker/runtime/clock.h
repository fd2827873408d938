#pragma once

#include <chrono>

#include "broker/core/types.h"

namespace weir::runtime {

/// The real time, as a core counts it.
class Clock {
 public:
  [[nodiscard]] core::Now now() const {
    const auto elapsed = std::chrono::steady_clock::now() - steady_start_;
    const core::Time time = wall_start_ + std::chrono::floor<core::Duration>(elapsed);
    // The two clocks are read a varying moment apart. If that showed, messages with one due time
    // could fall due out of order.
    constexpr std::chrono::microseconds rounding{10};
    return {time, time + std::chrono::floor<core::WallStep>(wall() - time + rounding)};
  }

 private:
  static core::Time wall() {
    return std::chrono::floor<core::Duration>(std::chrono::system_clock::now());
  }

  const core::Time wall_start_ = wall();
  const std::chrono::steady_clock::time_point steady_start_ = std::chrono::steady_clock::now();
};

}  // namespace weir::runtime
