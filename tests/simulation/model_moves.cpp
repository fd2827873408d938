#include <algorithm>
#include <array>
#include <tuple>

#include "tests/simulation/model.h"

namespace weir::simulation {

namespace {

using Cause = core::Moved::Cause;

std::string_view to_text(Cause cause) {
  constexpr std::array words{"made ready", "expired", "dropped", "purged", "redriven"};
  return words.at(static_cast<std::size_t>(cause));
}

}  // namespace

void Model::follow(const core::Moved& moved) {
  require(state.queues.contains(moved.queue), "messages move in a queue that does not exist");
  for (std::uint64_t i = 0; i < moved.count; ++i) {
    const core::MessageId id = moved.first + i;
    if (moved.cause == Cause::delay_over) {
      end_delay(moved, id);
    } else if (moved.cause == Cause::expired) {
      expire(moved, id);
    } else if (moved.cause == Cause::dropped) {
      drop(moved, id);
    } else {
      take_for_job(moved, id);
    }
  }
}

Copy& Model::find_moved(const core::Moved& moved, core::MessageId id,
                        const std::function<bool(const Copy&)>& permitted) {
  const History history = History::from(moved.history);
  // The end of a delay comes with no history, though a request has one.
  const bool by_id_alone = moved.cause == Cause::delay_over;
  const auto order = [&](const Copy& copy) {
    return std::tuple(!copy.delayed_until, copy.may_be_ready(now_.time), copy.rank());
  };
  Copy* first = nullptr;
  std::string label = "a message that is not there";
  for (Copy& copy : state.queues.at(moved.queue).copies) {
    if (copy.publication->id != id || (!by_id_alone && copy.history != history)) {
      continue;
    }
    label = copy.label();
    if (!copy.lease && permitted(copy) && (first == nullptr || order(copy) < order(*first))) {
      first = &copy;
    }
  }
  trace_.note("{} is {} in {}", label, to_text(moved.cause), moved.queue);
  require(first != nullptr, "{} is wrongly {} in {}", label, to_text(moved.cause), moved.queue);
  const char* was = first->may_be_ready(now_.time) ? "ready" : "retrying";
  trace_.reach(fmt::format("{} {}", first->delayed_until ? "delayed" : was, to_text(moved.cause)));
  return *first;
}

void Model::end_delay(const core::Moved& moved, core::MessageId id) {
  Queue& queue = state.queues.at(moved.queue);
  Copy& copy = find_moved(moved, id, [&](const Copy& each) {
    return each.delayed_until.value_or(core::never) <= now_.time;
  });
  for (const Copy& other : queue.copies) {
    require(!other.delayed_until || other.priority != copy.priority ||
                std::pair(other.delayed_until, other.position) >=
                    std::pair(copy.delayed_until, copy.position),
            "the delay of {} ends before that of {}", copy.label(), other.label());
  }
  copy.delayed_until.reset();
  copy.revision = std::max(copy.revision, change(queue));
  take_tail(queue, copy);
}

void Model::expire(const core::Moved& moved, core::MessageId id) {
  Queue& queue = state.queues.at(moved.queue);
  Copy& copy = find_moved(moved, id, [&](const Copy& each) {
    return each.expires <= now_.time && !each.delayed_until;
  });
  ++queue.meters.expired;
  if (copy.history.request) {
    trace_.reach("request expired");
  }
  if (queue.settings.on_expiry() == v1::QueueSettings::DROP || copy.history.request) {
    remove(moved.queue, copy);
  } else {
    dead_letter(moved.queue, copy, v1::DeadLetter::EXPIRED);
  }
}

void Model::drop(const core::Moved& moved, core::MessageId id) {
  Queue& queue = state.queues.at(moved.queue);
  Copy& copy = find_moved(moved, id, [&](const Copy&) {
    return queue.temporary ? budgets_.temporary_bytes < core::Budgets().temporary_bytes
                           : overflows(queue);
  });
  for (const Copy& other : queue.copies) {
    require(!other.surely_ahead_of(copy) || !other.must_be_ready(now_.time) || other.due ||
                copy.due || copy.delayed_until,
            "{} is dropped, and the older {} is kept", copy.label(), other.label());
  }
  trace_.reach(queue.temporary ? "listener drops" : "drop_oldest");
  ++queue.meters.dropped;
  remove(moved.queue, copy);
}

bool Model::overflows(const Queue& queue) {
  return queue.drops_oldest() && queue.is_too_much(queue.amount()) &&
         std::ranges::count_if(queue.copies, [](const Copy& copy) { return !copy.lease; }) > 1;
}

bool Model::may_await_disk(const Queue& queue, bool idle) const {
  return !queue.persistent() && !queue.temporary &&
         (budgets_.spill_bytes < core::Budgets().spill_bytes ||
          (!idle && budgets_.uncommitted_bytes < core::Budgets().uncommitted_bytes));
}

void Model::check_nothing_overdue(bool space_low) const {
  for (const auto& [name, queue] : state.queues) {
    const bool stands_still = space_low && may_await_disk(queue, true);
    for (const Copy& copy : queue.copies) {
      require(copy.delayed_until.value_or(core::never) > now_.time, "{} outstays its delay in {}",
              copy.label(), name);
      require(stands_still || copy.lease || copy.delayed_until || copy.expires > now_.time,
              "{} outstays its TTL in {}", copy.label(), name);
    }
    require(!overflows(queue), "{} stays past its bound", name);
  }
  for (const auto& [name, schedule] : state.schedules) {
    require(!schedule.is_due(now_) || now_.time < schedule.excused_until, "{} misses a tick", name);
  }
  for (const auto& [id, job] : state.jobs) {
    require(job.status != v1::Job::RUNNING || job.asked->kind() == v1::Job::REDRIVE,
            "purge {} never ends", id);
  }
}

}  // namespace weir::simulation
