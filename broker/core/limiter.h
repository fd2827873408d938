#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <limits>

#include "broker/core/types.h"

namespace weir::core {

/// Allows so many in any stretch of time of one length. What is spent close together counts as
/// spent at the latest of those times, which bounds its memory and only errs on the safe side.
class Limiter {
 public:
  /// A count of zero is unlimited.
  void set_rate(std::uint64_t count, Duration period) {
    count_ = count;
    period_ = period;
  }

  [[nodiscard]] std::uint64_t allowance(Time now) const {
    if (count_ == 0) {
      return std::numeric_limits<std::uint64_t>::max();
    }
    const auto first = first_counted(now);
    return count_ - std::min(count_, first == spent_.end() ? 0 : total_ - first->total_before);
  }

  /// When the allowance may next rise, if it is below `wanted` and can rise. Otherwise `never`.
  [[nodiscard]] Time next_allowance(Time now, std::uint64_t wanted = 1) const {
    return allowance(now) < std::min(wanted, count_) ? first_counted(now)->last + period_ : never;
  }

  void spend(Time now, std::uint64_t count) {
    constexpr int most_entries = 256;
    if (count_ == 0 || count == 0) {
      return;
    }
    spent_.erase(spent_.begin(), first_counted(now));
    if (spent_.empty() || now - spent_.back().first > period_ / most_entries) {
      spent_.push_back({now, now, total_});
    }
    spent_.back().last = now;
    total_ += count;
  }

 private:
  struct Spent {
    Time first;
    Time last;
    std::uint64_t total_before = 0;
  };

  [[nodiscard]] std::deque<Spent>::const_iterator first_counted(Time now) const {
    return std::ranges::upper_bound(spent_, now - period_, {}, &Spent::last);
  }

  std::uint64_t count_ = 0;
  Duration period_{};
  std::deque<Spent> spent_;
  std::uint64_t total_ = 0;
};

}  // namespace weir::core
