#pragma once

#include <algorithm>
#include <cstdint>

#include "client/src/clock.h"
#include "weir/subscription.h"

namespace weir::detail {

/// How many handlers may run, within a range. It grows with demand at once, and shrinks to the most
/// that was asked for in the last while, so that a lull between bursts costs no threads.
class Scale {
 public:
  explicit Scale(Concurrency range) : range_(range), current_(range.min), wanted_(range.min) {}

  void set_demand(std::uint64_t demand) {
    wanted_ = std::clamp<std::uint64_t>(demand, range_.min, range_.max);
    current_ = std::max(current_, wanted_);
    peak_ = std::max(peak_, wanted_);
  }

  /// Must follow `set_demand`, and come by `next_due`.
  void tick(Time now) {
    constexpr Duration patience{2000};
    if (shrink_at_ <= now) {
      current_ = peak_;
    }
    if (wanted_ == current_) {
      shrink_at_ = never;
    } else if (shrink_at_ == never || shrink_at_ <= now) {
      shrink_at_ = now + patience;
      peak_ = wanted_;
    }
  }

  [[nodiscard]] std::uint32_t current() const { return current_; }
  [[nodiscard]] Time next_due() const { return shrink_at_; }

 private:
  Concurrency range_;
  std::uint32_t current_;
  std::uint32_t wanted_;
  /// The most that has been wanted since the wait to shrink began.
  std::uint32_t peak_ = 0;
  Time shrink_at_ = never;
};

}  // namespace weir::detail
