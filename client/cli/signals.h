#pragma once

#include <memory>

#include "weir/message.h"

namespace weir::cli {

/// Catches the first SIGINT or SIGTERM. Once that has been noticed, another ends the process.
class StopSignal {
 public:
  StopSignal();
  StopSignal(const StopSignal&) = delete;
  StopSignal& operator=(const StopSignal&) = delete;
  ~StopSignal();

  /// Sleeps for `time`, or until the signal comes. Returns whether it came since the last call.
  [[nodiscard]] bool comes_within(Duration time);

 private:
  struct Waiter;
  std::unique_ptr<Waiter> waiter_;
};

}  // namespace weir::cli
