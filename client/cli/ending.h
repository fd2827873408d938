#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "client/cli/commands.h"
#include "client/cli/intake.h"

namespace weir::cli {

/// Decides when `sub --drain` or `sub --idle` has done its job.
class Ending {
 public:
  Ending(Connection& connection, const Sub& command, bool is_topic);

  /// To be asked often. Fails once it has needed the broker for the whole timeout in vain, so an
  /// absent broker is never taken for an empty queue.
  Result<bool> reached(const Intake::Counts& counts, bool breaker_tripped);

 private:
  using Clock = std::chrono::steady_clock;

  Connection& connection_;
  const Sub& command_;
  std::optional<Duration> idle_;
  std::uint64_t admitted_ = 0;
  Clock::time_point quiet_since_ = Clock::now();
  std::optional<Clock::time_point> absent_since_;
};

}  // namespace weir::cli
