#pragma once

#include <cstdint>

#include "client/src/clock.h"

namespace weir::detail {

inline constexpr Duration pace_window{100};
inline constexpr std::uint32_t max_self_sized_prefetch = 1000;

/// Sizes the prefetch to the work that the handlers finish in one window. Only time spent holding
/// messages counts, so an empty queue does not look like slow handlers.
class Pace {
 public:
  /// Equal bounds fix the prefetch.
  Pace(std::uint32_t least, std::uint32_t most) : least_(least), most_(most), prefetch_(least) {}

  void set_least(std::uint32_t least) { least_ = least; }
  void count_finished() { ++this_window_; }

  /// Must be called whenever `holding` changes, and by `next_due`.
  void observe(Time now, bool holding);

  /// Moves only when it is out by a quarter, or to a bound.
  [[nodiscard]] std::uint32_t prefetch() const { return prefetch_; }

  /// When the prefetch may shrink without a handler finishing.
  [[nodiscard]] Time next_due() const;

 private:
  std::uint32_t least_;
  std::uint32_t most_;
  std::uint32_t prefetch_;
  std::uint32_t this_window_ = 0;
  std::uint32_t last_window_ = 0;
  Clock::duration window_spent_{};
  Time observed_at_;
  bool holding_ = false;
};

}  // namespace weir::detail
