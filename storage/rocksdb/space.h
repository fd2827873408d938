#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <functional>

namespace weir::storage::rocks {

[[nodiscard]] bool is_low(const std::filesystem::space_info& disk);

/// Tells whether the disk is nearly full, without asking it at every commit.
class SpaceGauge {
 public:
  using Clock = std::chrono::steady_clock;
  using Probe = std::function<std::filesystem::space_info()>;

  explicit SpaceGauge(Probe probe);

  /// Asks the disk if nothing was written, or if its last answer may be out of date.
  bool low_after(std::size_t written_bytes, Clock::time_point now);

 private:
  Probe probe_;
  bool low_ = false;
  Clock::time_point trusted_until_;
  std::size_t trusted_bytes_ = 0;
};

}  // namespace weir::storage::rocks
