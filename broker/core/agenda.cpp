#include "broker/core/agenda.h"

namespace weir::core {

void Agenda::wake_at(QueueId queue, Time time) {
  if (const auto old = timer_of_.find(queue); old != timer_of_.end()) {
    if (old->second == time) {
      return;
    }
    timers_.erase({old->second, queue});
    timer_of_.erase(old);
  }
  if (time != never) {
    timers_.emplace(time, queue);
    timer_of_.emplace(queue, time);
  }
}

void Agenda::catch_up(Time now, const Journal& journal) {
  while (next_timer() <= now) {
    const QueueId queue = timers_.begin()->second;
    wake(queue);
    wake_at(queue, never);
  }
  while (!undurable_.empty() && undurable_.begin()->first <= journal.durable()) {
    wake(undurable_.begin()->second);
    unreadable_.insert(undurable_.extract(undurable_.begin()));
  }
  while (!unreadable_.empty() && unreadable_.begin()->first <= journal.readable()) {
    wake(unreadable_.extract(unreadable_.begin()).value().second);
  }
}

std::optional<QueueId> Agenda::next() {
  last_woken_.reset();
  if (awake_.empty()) {
    return std::nullopt;
  }
  return awake_.extract(awake_.begin()).value();
}

}  // namespace weir::core
