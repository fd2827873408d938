#include "broker/core/consumers.h"

#include <algorithm>

namespace weir::core {

void Consumers::add(CallerId id, const Terms& terms) {
  Consumer& consumer = consumers_[id];
  consumer.id = id;
  consumer.terms = terms;
  subscribers_ += consumer.is_receive() ? 0 : 1;
  context_.consuming.emplace(id, backlog_.id());
  set_timer(consumer, terms.wait_until.value_or(never));
  join_line(consumer);
}

Consumer* Consumers::find(CallerId id) {
  const auto found = consumers_.find(id);
  return found == consumers_.end() ? nullptr : &found->second;
}

void Consumers::remove(Consumer& consumer) {
  leave_line(consumer);
  set_timer(consumer, never);
  subscribers_ -= consumer.is_receive() ? 0 : 1;
  const CallerId id = consumer.id;
  out_of_time_.erase(id);
  context_.consuming.erase(id);
  consumers_.erase(id);
}

void Consumers::dismiss(const v1::Error& error) {
  while (!consumers_.empty()) {
    Consumer& consumer = consumers_.begin()->second;
    if (!consumer.is_receive() || consumer.in_line) {
      context_.journal.answer(consumer.id, error);
    }
    remove(consumer);
  }
}

void Consumers::heard_from(Consumer& consumer) {
  consumer.silent = false;
  join_line(consumer);
}

void Consumers::set_prefetch(Consumer& consumer, std::uint32_t prefetch) {
  consumer.terms.prefetch = prefetch;
  leave_line(consumer);
  join_line(consumer);
}

void Consumers::dispatch(std::uint64_t& dropped) {
  if (!line_.empty()) {
    const std::uint64_t share = std::max<std::uint64_t>(1, backlog_.ready() / line_.size());
    while (!line_.empty() && serve(*line_.front(), share, dropped)) {
    }
  }
  give_up_waiting();
}

bool Consumers::serve(Consumer& consumer, std::uint64_t share, std::uint64_t& dropped) {
  const Terms& terms = consumer.terms;
  const std::size_t frame_bytes =
      consumer.is_receive() ? wire::stock_frame_bytes : context_.budgets.frame_bytes;
  const std::uint64_t most = std::min<std::uint64_t>(share, terms.prefetch - consumer.held);
  const Time lease_ends = context_.now.time + terms.lease;
  const std::uint64_t turn = ++last_turn_;
  bool out_of_bytes = false;
  Delivered frame;

  const bool more = backlog_.offer([&](Located message) {
    auto& [reference, entry] = message;
    out_of_bytes = consumer.held != 0 && consumer.held_bytes + entry.size > terms.prefetch_bytes;
    if (frame.deliveries.empty()) {
      frame.deliveries.reserve(std::min<std::uint64_t>(most, context_.budgets.chunk_messages));
    }
    if (out_of_bytes || frame.deliveries.size() == most ||
        !frame.add(reference.chunk(), entry.slot, entry.history, frame_bytes)) {
      return false;
    }
    frame.deliveries.back().receipt = {context_.epoch, backlog_.id(), reference.place,
                                       consumer.id,    turn,          reference.index_of(entry)};
    entry.turn = turn;
    entry.holder = &consumer;
    entry.lease_ends = lease_ends;
    ++consumer.held;
    consumer.held_bytes += entry.size;
    ++consumer.holds.try_emplace(reference.place, &reference, 0).first->second.second;
    return true;
  });

  if (frame.deliveries.empty() && !more) {
    return false;
  }
  leave_line(consumer);
  if (consumer.is_receive()) {
    consumer.terms.prefetch = 0;
    out_of_time_.erase(consumer.id);
    set_timer(consumer, lease_ends);
  } else if (!out_of_bytes) {
    join_line(consumer);
  }
  if (!frame.deliveries.empty()) {
    set_timer(consumer, std::min(consumer.timer, lease_ends));
    if (dropped != 0) {
      context_.journal.answer_now(consumer.id, Dropped{std::exchange(dropped, 0)});
    }
    context_.journal.answer_now(consumer.id, std::move(frame));
  }
  return more;
}

void Consumers::give_up_waiting() {
  while (!out_of_time_.empty() && backlog_.ready() == 0 && !backlog_.overdue()) {
    Consumer& consumer = consumers_.at(*out_of_time_.begin());
    context_.journal.answer_now(consumer.id, Delivered{});
    remove(consumer);
  }
}

void Consumers::extend(Entry& entry, Duration lease) {
  Consumer& holder = *entry.holder;
  entry.lease_ends = context_.now.time + lease;
  set_timer(holder, std::min(holder.timer, entry.lease_ends));
}

void Consumers::end_lease(Located message) {
  Consumer& holder = *std::exchange(message.entry.holder, nullptr);
  --holder.held;
  holder.held_bytes -= message.entry.size;
  if (const auto hold = holder.holds.find(message.reference.place); --hold->second.second == 0) {
    holder.holds.erase(hold);
  }
  if (holder.is_receive() && holder.held == 0) {
    remove(holder);
  } else {
    join_line(holder);
  }
}

std::vector<Located> Consumers::held_by(const Consumer& consumer) {
  std::vector<Located> messages;
  for (const auto& [place, hold] : consumer.holds) {
    for (Entry& entry : hold.first->entries) {
      if (entry.holder == &consumer) {
        messages.push_back({*hold.first, entry});
      }
    }
  }
  return messages;
}

std::optional<Consumers::Expired> Consumers::next_expired() {
  const Time now = context_.now.time;
  while (next_timer() <= now) {
    Consumer& consumer = consumers_.at(timers_.begin()->second);
    if (consumer.is_receive() && consumer.in_line) {
      out_of_time_.insert(consumer.id);
    }
    // One timer for each consumer costs nothing per message, and a look at all that it holds when
    // it fires. The least gap bounds how often that is.
    constexpr std::chrono::milliseconds least_gap{20};
    Expired expired;
    Time next = never;
    for (const Located& message : held_by(consumer)) {
      if (message.entry.lease_ends <= now) {
        expired.messages.push_back(message);
      } else {
        next = std::min(next, std::max(message.entry.lease_ends, now + least_gap));
      }
    }
    set_timer(consumer, next);
    if (!expired.messages.empty()) {
      expired.all_it_had = expired.messages.size() == consumer.held && !consumer.silent;
      consumer.silent = true;
      leave_line(consumer);
      return expired;
    }
  }
  return std::nullopt;
}

void Consumers::join_line(Consumer& consumer) {
  if (!consumer.in_line && !consumer.silent && consumer.held < consumer.terms.prefetch) {
    consumer.in_line = line_.insert(line_.end(), &consumer);
  }
}

void Consumers::leave_line(Consumer& consumer) {
  if (consumer.in_line) {
    line_.erase(*std::exchange(consumer.in_line, std::nullopt));
  }
}

void Consumers::set_timer(Consumer& consumer, Time time) {
  if (time == consumer.timer) {
    return;
  }
  timers_.erase({consumer.timer, consumer.id});
  consumer.timer = time;
  if (time != never) {
    timers_.emplace(time, consumer.id);
  }
}

}  // namespace weir::core
