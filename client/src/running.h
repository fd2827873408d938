#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <vector>

#include "client/src/clock.h"
#include "client/src/parcel.h"

namespace weir::detail {

/// The messages that user code has begun and not yet finished with, and when each is overdue. Each
/// must stay alive until it is removed.
class Running {
 public:
  explicit Running(Duration timeout) : timeout_(timeout) {}

  void add(Held& held, Time now) {
    held.deadline = now + timeout_;
    held.running_index = messages_.size();
    messages_.push_back(&held);
  }

  void remove(const Held& held) {
    messages_.back()->running_index = held.running_index;
    messages_[held.running_index] = messages_.back();
    messages_.pop_back();
  }

  /// Each is given once. `more_may_start` says whether `add` may come before the next call.
  [[nodiscard]] std::vector<std::shared_ptr<Held>> take_overdue(Time now, bool more_may_start) {
    std::vector<std::shared_ptr<Held>> overdue;
    if (next_due_ <= now) {
      next_due_ = never;
      for (Held* held : messages_) {
        if (held->deadline <= now) {
          held->deadline = never;
          overdue.push_back(held->share());
        }
        next_due_ = std::min(next_due_, held->deadline);
      }
    }
    if (more_may_start) {
      next_due_ = std::min(next_due_, now + timeout_);
    }
    return overdue;
  }

  [[nodiscard]] Duration timeout() const { return timeout_; }
  [[nodiscard]] Time next_due() const { return next_due_; }
  [[nodiscard]] const std::vector<Held*>& messages() const { return messages_; }

 private:
  Duration timeout_;
  std::vector<Held*> messages_;
  Time next_due_ = never;
};

}  // namespace weir::detail
