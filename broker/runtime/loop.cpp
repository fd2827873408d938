#include "broker/runtime/loop.h"

#include <algorithm>
#include <chrono>

namespace weir::runtime {

Loop::Loop(const Clock& clock, std::function<void()> ring)
    : clock_(clock), ring_(std::move(ring)) {}

void Loop::post(Task task) {
  bool first = false;
  {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
    first = !has_tasks_.exchange(true);
  }
  if (first) {
    ring_();
  }
}

void Loop::admit(std::shared_ptr<Resident> resident, Watcher watcher) {
  post([this, seat = Seat{std::move(resident), std::move(watcher)}] {
    seats_.emplace(seat.resident->id_, seat);
    touch(seat.resident->id_);
  });
}

core::Duration Loop::turn(bool idle) {
  run_tasks();
  const core::Now now = clock_.now();
  touch_due(now.time);
  while (!touched_.empty()) {
    const Id id = touched_.back();
    touched_.pop_back();
    poll(id, now);
  }
  if (!unfinished_.empty() && (idle || events_first_until_ <= now.time)) {
    step_long_job();
  }
  if (!unfinished_.empty()) {
    return core::Duration::zero();
  }
  const core::Time next = timers_.empty() ? core::never : timers_.begin()->first;
  return std::clamp<core::Duration>(next - now.time, {}, std::chrono::hours(1));
}

void Loop::touch(Id id) {
  const auto found = seats_.find(id);
  if (found != seats_.end() && !std::exchange(found->second.in_line, true)) {
    touched_.push_back(id);
  }
}

void Loop::run_tasks() {
  if (!has_tasks_) {
    return;
  }
  std::vector<Task> tasks;
  {
    const std::lock_guard lock(mutex_);
    tasks.swap(tasks_);
    has_tasks_ = false;
  }
  for (const Task& task : tasks) {
    task();
  }
}

void Loop::touch_due(core::Time now) {
  while (!timers_.empty() && timers_.begin()->first <= now) {
    const Id id = timers_.begin()->second;
    timers_.erase(timers_.begin());
    seats_.at(id).timer = core::never;
    touch(id);
  }
}

void Loop::poll(Id id, core::Now now) {
  Seat& seat = seats_.at(id);
  Namespace& space = seat.resident->space_;
  // It stays in line meanwhile, since the poll deals with what its callers submit during it.
  const core::Time next = space.poll(now);
  seat.in_line = false;

  if (std::exchange(seat.state, space.state()) != space.state()) {
    seat.watcher(space);
  }
  if (seat.state == Namespace::State::stopped || seat.state == Namespace::State::erased) {
    timers_.erase({seat.timer, id});
    seats_.erase(id);
  } else if (next <= now.time) {
    // Every poll takes a step of the job, so its events gather for the next and get none of their
    // own.
    seat.in_line = true;
    unfinished_.push_back(id);
  } else if (next < seat.timer) {
    // A busy namespace's timer moves later with every frame. Leaving it costs one needless poll.
    timers_.erase({seat.timer, id});
    seat.timer = next;
    timers_.emplace(next, id);
  }
}

void Loop::step_long_job() {
  const Id id = unfinished_.front();
  unfinished_.pop_front();
  const core::Now start = clock_.now();
  poll(id, start);
  // Events get as much time as the step took. One event a step would leave them next to none.
  const core::Time end = clock_.now().time;
  events_first_until_ = end + (end - start.time);
}

Resident::Resident(Loop& loop, std::string name, storage::Store& store,
                   const core::Budgets& budgets, Pool& pool)
    : loop_(loop),
      id_(Loop::Id{++loop.last_id_}),
      space_(
          std::move(name), store, budgets,
          [&loop, id = id_] { loop.post([&loop, id] { loop.touch(id); }); }, &pool) {}

core::Result<> Resident::submit(core::CallerId caller, const core::Command& command) {
  loop_.touch(id_);
  return space_.submit(caller, command, loop_.clock_.now());
}

void Resident::stop() {
  // Commands that were taken need one commit, or a few if they wait for reads. A job goes on at the
  // next start.
  constexpr std::size_t most_commits = 16;
  loop_.touch(id_);
  space_.stop(most_commits);
}

void Resident::erase() {
  loop_.touch(id_);
  space_.erase();
}

}  // namespace weir::runtime
