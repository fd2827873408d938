#pragma once

#include <algorithm>
#include <chrono>
#include <ctime>

#include "weir/message.h"

namespace weir::detail {

using Clock = std::chrono::steady_clock;
using Time = Clock::time_point;

inline constexpr Time never = Time::max();

inline constexpr Duration coarse_clock_lag{10};

/// Up to `coarse_clock_lag` behind `Clock::now()`, and cheap enough to read for every message.
[[nodiscard]] inline Time coarse_now() {
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return Time(std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec));
}

/// A user's duration, cut to where arithmetic on it cannot overflow.
[[nodiscard]] constexpr Duration bounded(Duration duration) {
  constexpr Duration longest = std::chrono::years(50);
  return std::clamp(duration, -longest, longest);
}

/// Waits that double. The longest is short, so that work goes on soon after a fault heals.
class Backoff {
 public:
  explicit Backoff(Duration first) : first_(first), next_(first) {}

  Duration next() {
    const Duration wait = next_;
    next_ = std::min(2 * next_, longest);
    return wait;
  }

  void reset() { next_ = first_; }

 private:
  static constexpr Duration longest{200};

  Duration first_;
  Duration next_;
};

inline constexpr Duration first_reconnect_wait{10};

/// What is being offered again to a full queue at its deadline waits this long for the answer, so
/// that it fails for its real cause rather than with an unknown outcome.
inline constexpr Duration last_answer_grace{1000};

}  // namespace weir::detail
