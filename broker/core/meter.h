#pragma once

#include <chrono>
#include <cstdint>
#include <utility>

#include "broker/core/types.h"
#include "weir/v1/stats.pb.h"

namespace weir::core {

/// Counts something, and tells its recent rate from the counts of this period and the last.
class Meter {
 public:
  void add(Time now, std::uint64_t count = 1) {
    if (now >= period_ends_) {
      roll(now);
    }
    current_ += count;
  }

  [[nodiscard]] v1::Meter describe(Time now) const {
    using Seconds = std::chrono::duration<double>;
    Meter rolled = *this;
    rolled.add(now, 0);
    const double share_of_last = Seconds(rolled.period_ends_ - now) / period;
    v1::Meter meter;
    meter.set_total(earlier_ + current_);
    meter.set_per_second((static_cast<double>(rolled.current_) +
                          (static_cast<double>(rolled.last_) * share_of_last)) /
                         Seconds(period).count());
    return meter;
  }

 private:
  static constexpr std::chrono::seconds period{5};

  void roll(Time now) {
    const bool adjacent = now < period_ends_ + period;
    period_ends_ = (adjacent ? period_ends_ : now) + period;
    last_ = adjacent ? current_ : 0;
    earlier_ += std::exchange(current_, 0);
  }

  Time period_ends_;
  std::uint64_t current_ = 0;
  std::uint64_t last_ = 0;
  std::uint64_t earlier_ = 0;
};

struct Traffic {
  Meter delivered;
  Meter acked;
  Meter failed;

  [[nodiscard]] v1::Traffic describe(Time now) const {
    v1::Traffic traffic;
    *traffic.mutable_delivered() = delivered.describe(now);
    *traffic.mutable_acked() = acked.describe(now);
    *traffic.mutable_failed() = failed.describe(now);
    return traffic;
  }
};

}  // namespace weir::core
