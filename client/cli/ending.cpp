#include "client/cli/ending.h"

#include <algorithm>

#include "client/cli/report.h"

namespace weir::cli {
namespace {

/// How long a drain waits for messages that are leased or retrying. It covers those on their way
/// to this process and a first backoff. A dead consumer keeps its own for the `reclaim_grace`.
constexpr std::chrono::milliseconds straggler_wait{1500};

bool stalled_by(const QueueInfo& queue, std::string_view reason) {
  return queue.stats.stall && queue.stats.stall->reason == reason;
}

/// Whether its ready messages wait behind others of their groups, which may take for ever.
bool blocked(const QueueInfo& queue) {
  return stalled_by(queue, "groups_blocked") || stalled_by(queue, "group_limit");
}

/// Whether its settings may keep ready messages from a subscriber that has room for them.
bool withholds(const QueueInfo& queue) {
  return queue.paused || stalled_by(queue, "rate_limited") ||
         (queue.settings.single_active == true && queue.subscribers > 1);
}

}  // namespace

Ending::Ending(Connection& connection, const Sub& command, bool is_topic)
    : connection_(connection), command_(command), idle_(command.idle) {
  // A listener's queue cannot be asked, and what waits there for its batch would go with it.
  if (idle_ && is_topic && command.in_batches()) {
    constexpr Duration default_batch_wait = std::chrono::seconds(1);
    *idle_ += command.options.batch.wait.value_or(default_batch_wait);
  }
}

Result<bool> Ending::reached(const Intake::Counts& counts, bool breaker_tripped) {
  const Clock::time_point now = Clock::now();
  if (counts.unfinished > 0 || counts.admitted != admitted_) {
    admitted_ = counts.admitted;
    quiet_since_ = now;
    absent_since_.reset();
    return false;
  }
  const Clock::duration quiet = now - quiet_since_;
  const bool idle = idle_ && quiet >= *idle_;
  if (!command_.drain && !idle) {
    return false;
  }
  if (idle && breaker_tripped) {
    return true;
  }

  const auto queue = find_queue_or_topic(connection_.impatient, command_.source);
  if (!queue) {
    absent_since_ = absent_since_.value_or(now);
    if (status_of(queue.error()) != Status::unreachable ||
        Clock::now() - *absent_since_ >= connection_.timeout) {
      return fail(queue.error());
    }
    return false;
  }
  // Quiet says nothing while deliveries are still to come, or while this process resubscribes.
  const std::optional<QueueInfo>& info = *queue;
  const bool more_to_come =
      info && info->ready > 0 && !blocked(*info) && !(idle_ && withholds(*info));
  if (absent_since_ || more_to_come || (info && info->subscribers == 0)) {
    absent_since_.reset();
    quiet_since_ = Clock::now();
    return false;
  }
  if (info && info->ready > 0 && !blocked(*info)) {
    return idle;
  }
  const Duration grace = info && info->leased != 0 ? *info->settings.reclaim_grace : Duration();
  return idle || (info && info->ready + info->leased + info->retrying == 0) ||
         quiet >= std::max(straggler_wait, grace + (straggler_wait / 3));
}

}  // namespace weir::cli
