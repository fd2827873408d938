#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <utility>

#include "client/src/clock.h"

namespace weir::detail {

/// How much a producer offers a broker that pushes back. A refusal cuts what may be in flight and
/// each answer raises it by one, so a full queue is probed with one message and the rate then
/// doubles with each round trip.
class Throttle {
 public:
  [[nodiscard]] bool allows_more(std::uint64_t in_flight, Time now) const {
    return now >= resume_at_ && in_flight < allowance_;
  }
  [[nodiscard]] std::uint64_t allowance() const { return allowance_; }
  [[nodiscard]] Time resume_at() const { return resume_at_; }

  void answered() {
    ++allowance_;
    ++answered_since_refusal_;
  }

  void refused(std::uint64_t in_flight, Time now) {
    if (answered_since_refusal_ > 0) {
      backoff_.reset();
    }
    resume_at_ = now + backoff_.next();
    allowance_ =
        std::max<std::uint64_t>(1, std::min(std::exchange(answered_since_refusal_, 0), in_flight));
  }

 private:
  Time resume_at_;
  Backoff backoff_{Duration(1)};
  std::uint64_t allowance_ = std::numeric_limits<std::uint32_t>::max();
  std::uint64_t answered_since_refusal_ = 0;
};

}  // namespace weir::detail
