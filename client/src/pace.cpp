#include "client/src/pace.h"

#include <algorithm>

namespace weir::detail {

void Pace::observe(Time now, bool holding) {
  if (holding_) {
    window_spent_ += now - observed_at_;
  }
  observed_at_ = now;
  holding_ = holding;
  if (window_spent_ >= pace_window) {
    last_window_ = window_spent_ < 2 * pace_window ? this_window_ : 0;
    this_window_ = 0;
    window_spent_ %= pace_window;
  }

  const std::uint32_t ideal = std::clamp(std::max(this_window_, last_window_), least_, most_);
  const std::uint32_t gap = std::max(ideal, prefetch_) - std::min(ideal, prefetch_);
  if (ideal == least_ || ideal == most_ || 4 * gap >= prefetch_) {
    prefetch_ = ideal;
  }
}

Time Pace::next_due() const {
  return holding_ && prefetch_ > least_ ? observed_at_ + (pace_window - window_spent_) : never;
}

}  // namespace weir::detail
