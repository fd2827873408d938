#pragma once

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include <optional>
#include <utility>

#include "broker/core/journal.h"
#include "broker/core/types.h"

namespace weir::core {

/// Which queues need a turn, now or later. A core's work follows what happens, not how many queues
/// it has.
class Agenda {
 public:
  void wake(QueueId queue) {
    if (queue != last_woken_) {
      awake_.insert(queue);
      last_woken_ = queue;
    }
  }

  /// For a queue that has more of a long piece of work to do, once all else has had a turn.
  void wake_next_round(QueueId queue) { next_round_.insert(queue); }
  void start_round() { awake_.merge(std::exchange(next_round_, {})); }
  [[nodiscard]] bool needs_another_round() const { return !next_round_.empty() || !awake_.empty(); }

  /// Replaces the queue's timer. `never` clears it.
  void wake_at(QueueId queue, Time time);
  /// Wakes it when the commit is durable, and again when it is readable.
  void wake_after(QueueId queue, Commit commit) { undurable_.emplace(commit, queue); }

  /// Wakes the queues whose time or commit has come.
  void catch_up(Time now, const Journal& journal);
  [[nodiscard]] std::optional<QueueId> next();
  [[nodiscard]] Time next_timer() const { return timers_.empty() ? never : timers_.begin()->first; }

 private:
  absl::btree_set<QueueId> awake_;
  absl::btree_set<QueueId> next_round_;
  std::optional<QueueId> last_woken_;
  absl::btree_set<std::pair<Time, QueueId>> timers_;
  absl::flat_hash_map<QueueId, Time> timer_of_;
  absl::btree_set<std::pair<Commit, QueueId>> undurable_;
  absl::btree_set<std::pair<Commit, QueueId>> unreadable_;
};

}  // namespace weir::core
