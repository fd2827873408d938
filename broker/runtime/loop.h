#pragma once

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "broker/runtime/clock.h"
#include "broker/runtime/namespace.h"

namespace weir::runtime {

class Resident;

/// The work of one thread: tasks that others post, and the namespaces that live there. It polls
/// only those that were submitted to, were woken or are due, so an idle one costs nothing. Whoever
/// runs it does the waiting.
class Loop {
 public:
  using Task = std::function<void()>;
  /// Hears of each change of a namespace's state.
  using Watcher = std::function<void(const Namespace&)>;

  /// Any thread calls `ring` to ask for a `turn`.
  Loop(const Clock& clock, std::function<void()> ring);

  /// Any thread may call these two. Tasks run in order.
  void post(Task task);
  /// Runs the namespace from now until it is stopped or erased.
  void admit(std::shared_ptr<Resident> resident, Watcher watcher);

  /// Call it after each event, and when the time that it last returned has passed with none, which
  /// is what `idle` says. It returns zero during a long job: look for an event, but do not wait.
  [[nodiscard]] core::Duration turn(bool idle);

 private:
  friend class Resident;
  enum class Id : std::uint64_t {};

  struct Seat {
    std::shared_ptr<Resident> resident;
    Watcher watcher;
    Namespace::State state = Namespace::State::loading;
    /// Its place in `timers_`.
    core::Time timer = core::never;
    /// Whether it is in `touched_` or `unfinished_`.
    bool in_line = false;
  };

  /// Has it polled in the next turn, unless it is in line for the next step of a long job.
  void touch(Id id);
  void run_tasks();
  void touch_due(core::Time now);
  void poll(Id id, core::Now now);
  void step_long_job();

  const Clock& clock_;
  const std::function<void()> ring_;
  std::atomic<std::uint64_t> last_id_ = 0;

  absl::flat_hash_map<Id, Seat> seats_;
  std::vector<Id> touched_;
  absl::btree_set<std::pair<core::Time, Id>> timers_;
  /// Those in the middle of a long job, which take turns.
  std::deque<Id> unfinished_;
  /// Until then events go before the next step of a long job.
  core::Time events_first_until_;

  std::mutex mutex_;
  std::vector<Task> tasks_;
  /// Spares a turn the lock.
  std::atomic<bool> has_tasks_ = false;
};

/// A namespace on its loop. Apart from `loop` and `name`, call it on that loop's thread only. A
/// caller may keep it after it has stopped or been erased, and is then refused.
class Resident {
 public:
  Resident(Loop& loop, std::string name, storage::Store& store, const core::Budgets& budgets,
           Pool& pool);

  [[nodiscard]] Loop& loop() const { return loop_; }
  [[nodiscard]] const std::string& name() const { return space_.name(); }

  /// As for `Namespace`. The loop does the polling.
  [[nodiscard]] core::CallerId attach(Caller& caller) { return space_.attach(caller); }
  void detach(core::CallerId caller) { space_.detach(caller); }
  [[nodiscard]] core::Result<> submit(core::CallerId caller, const core::Command& command);
  void stop();
  void erase();

 private:
  friend class Loop;

  Loop& loop_;
  const Loop::Id id_;
  Namespace space_;
};

}  // namespace weir::runtime
