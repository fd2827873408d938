#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <utility>

#include "client/src/clock.h"
#include "weir/executor.h"

namespace weir::detail {

/// Threads that run tasks in the order posted. Unlike a plain pool it can be stopped from one of
/// its own tasks, and while a task is stuck. Any thread may call.
class Workers {
 public:
  /// Threads start as they are needed. With an `executor`, each hands its task to that and waits
  /// for it, so the user's executor is never called under a lock or on a network thread.
  explicit Workers(std::size_t max_threads, Executor executor = {});
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers();

  /// Does nothing once stopped.
  void post(std::function<void()> task);

  /// Threads beyond that end as they become idle.
  void set_max_threads(std::size_t max_threads);

  /// Whether the caller is one of the tasks.
  [[nodiscard]] bool is_current_thread() const;
  [[nodiscard]] bool has_executor() const;

  /// Waits until `deadline` for the tasks that were posted, unless one of them is the caller, and
  /// says whether they all ended. Those still running are left to run, and the rest never start.
  bool stop(Time deadline);
  /// The same, except that tasks which an executor has not begun are not waited for. The caller may
  /// be the very thread that would run them.
  bool stop_from_user(Time deadline);

 private:
  friend class Timer;
  struct Pool;

  std::shared_ptr<Pool> pool_;
};

/// Runs `wait` on a thread of its own, and then what it returns, on `executor` if there is one.
/// `wait` is destroyed in between.
void finish_in_background(std::function<std::function<void()>()> wait, Executor executor);

/// The same for a `wait` whose result goes to `done`, which may be empty.
template <typename Wait, typename Told>
void close_in_background(Wait wait, std::function<void(const Told&)> done, Executor executor) {
  if (!done) {
    done = [](const Told&) {};
    executor = nullptr;
  }
  finish_in_background(
      [first = std::move(wait), tell = std::move(done)] {
        return [tell, result = first()] { tell(result); };
      },
      std::move(executor));
}

/// Calls back on a thread of `Workers`, which it may outlive. One thread at a time may call.
class Timer {
 public:
  explicit Timer(Workers& workers);
  ~Timer();

  /// Replaces the previous call, unless that is already due.
  void call_at(Time time, std::function<void()> callback);
  void cancel();

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace weir::detail
