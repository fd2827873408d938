#include <algorithm>
#include <tuple>

#include "tests/simulation/model.h"

namespace weir::simulation {

void Model::deliver(CallerId caller, const core::Delivered& frame, Revision durable) {
  if (frame.deliveries.empty() && !frame.batches.empty() && leavers_.contains(caller)) {
    return;
  }
  require(listens(caller), "a delivery goes to a caller that is not waiting for one");
  if (consumers_.at(caller).batch) {
    deliver_batches(caller, frame, durable);
    return;
  }
  require(frame.batches.empty(), "a batch goes to a consumer that takes none");
  if (frame.deliveries.empty()) {
    check_empty_receive(caller);
    remove_consumer(caller);
  } else {
    deliver_singly(caller, Shown::from(frame), durable);
  }
}

void Model::check_queue_may_deliver(CallerId caller) const {
  const std::string& name = consumers_.at(caller).queue;
  const Queue& queue = state.queues.at(name);
  require(queue.held_until <= now_.time, "a delivery comes within the grace after a load");
  require(!awaited.contains(queue.number), "a delivery overtakes a claim that waits for a read");
  require(!queue.paused, "a paused queue delivers");
  require(!state.purging(name), "a queue delivers while it is purged of everything");
  require(!stands_by(caller), "a single active queue serves two consumers");
  require(!queue.temporary || queue.meters.drops_told == queue.meters.dropped,
          "a listener is not told of all its drops");
}

void Model::deliver_singly(CallerId caller, const std::vector<Shown>& frame, Revision durable) {
  Consumer& consumer = consumers_.at(caller);
  require(!consumer.silent, "a delivery goes to a subscriber that has not been heard from");
  check_queue_may_deliver(caller);
  const std::uint64_t number = ++state.counter;
  const bool probe = pass_breaker(caller, number);
  require(!probe || frame.size() == 1, "a probe has {} messages", frame.size());
  for (const Shown& shown : frame) {
    hand_out(caller, find_shown(consumer.queue, shown), shown, number, probe, durable);
  }

  const std::vector<const Copy*> held = held_by(caller);
  std::uint64_t bytes = 0;
  for (const Copy* copy : held) {
    bytes += copy->publication->size;
    if (copy->history.suspect()) {
      trace_.reach("suspect");
      require(held.size() == 1, "suspect {} is not alone", copy->label());
    }
  }
  require(held.size() <= consumer.prefetch, "the prefetch of {} is exceeded", consumer.prefetch);
  require(held.size() == 1 || bytes <= consumer.prefetch_bytes, "prefetch_bytes is exceeded");
  if (consumer.wait_until) {
    consumer.prefetch = 0;
  }
}

void Model::check_empty_receive(CallerId caller) const {
  trace_.reach("empty receive");
  const Consumer& consumer = consumers_.at(caller);
  require(consumer.wait_until.value_or(core::never) <= now_.time, "a receive gives up early");
  const Queue& queue = state.queues.at(consumer.queue);
  if (const Circuit* circuit = circuit_of(consumer); may_be_held(caller) ||
                                                     may_await_disk(queue, false) ||
                                                     (circuit != nullptr && !circuit->closed())) {
    return;
  }
  for (const Copy& copy : queue.copies) {
    require(!is_on_offer(queue, copy), "a receive is left empty while {} is ready", copy.label());
  }
}

Copy& Model::find_shown(const std::string& name, const Shown& shown) {
  Queue& queue = state.queues.at(name);
  Copy* copy = nullptr;
  const auto unlikeness = [&](const Copy& each) {
    return std::tuple(each.history != shown.history, !each.may_be_ready(now_.time), each.rank());
  };
  for (Copy& each : queue.copies) {
    if (shown.is(*each.publication) && (copy == nullptr || unlikeness(each) < unlikeness(*copy))) {
      copy = &each;
    }
  }
  require(copy != nullptr, "{} is delivered, but is not in {}", shown.label, name);
  return *copy;
}

void Model::hand_out(CallerId caller, Copy& copy, const Shown& shown, std::uint64_t frame,
                     bool probe, Revision durable) {
  const Consumer& consumer = consumers_.at(caller);
  const Queue& queue = state.queues.at(consumer.queue);
  const History& history = copy.history;
  require(history == shown.history,
          "{} should have {} attempts, {} excused, {} abandonments, '{}' and '{}'", shown.label,
          history.attempts, history.excused, history.abandonments, history.last_error,
          history.dead_letter);
  require(!copy.lease, "{} is leased twice", shown.label);
  require(copy.may_be_ready(now_.time), "{} is delivered early", shown.label);
  require(copy.expires > now_.time, "{} is delivered after its TTL", shown.label);
  require(copy.revision <= durable, "{} is delivered before its commit", shown.label);
  check_order(consumer, copy, probe, durable);
  if (!copy.group.empty()) {
    check_group(queue, copy, consumer.batch ? frame : 0);
  }
  if (copy.due) {
    trace_.reach(copy.group.empty() ? "retry" : "retry in a group");
  }
  grant(caller, copy, shown.receipt, frame);
  require(handouts_.try_emplace(shown.receipt, caller, frame, queue.number, copy.stay).second,
          "a receipt is reused");
  deliveries_[queue.number].push_back({now_.time, ++state.counter});
  if (const std::uint32_t most = queue.settings.rate_limit().count(); most != 0) {
    const std::size_t recent = recent_deliveries(queue, queue.rate_changed);
    require(recent <= most, "the rate limit of {} is exceeded", consumer.queue);
    trace_.reach(recent == most ? "rate limit reached" : "within rate limit");
  }
}

void Model::check_order(const Consumer& consumer, const Copy& next, bool probe,
                        Revision durable) const {
  const Queue& queue = state.queues.at(consumer.queue);
  for (const Copy& copy : queue.copies) {
    // Batches by group go as they ripen.
    if (consumer.gathers() && (!copy.group.empty() || !next.group.empty())) {
      continue;
    }
    // A transient message may wait for a commit that others in its frame need.
    if (copy.priority > next.priority &&
        (queue.persistent() ? copy.revision : state.revision) > durable) {
      continue;
    }
    bool better = copy.surely_ahead_of(next);
    // A probe is the least failed message in memory, which has at least all that are before it.
    if (probe) {
      better = better ? copy.history.failures() <= next.history.failures()
                      : copy.history.failures() < next.history.failures() &&
                            (!queue.paged || !queue.persistent());
    }
    require(!better || !is_on_offer(queue, copy) || (probe && may_lack_groups(queue)),
            "{} is passed over for {}", copy.label(), next.label());
    if (copy.priority < next.priority && copy.position < next.position) {
      trace_.reach("priority goes first");
    }
  }
}

void Model::check_group(const Queue& queue, const Copy& next, std::uint64_t frame) const {
  require(!queue.group_is_busy(next, now_.time, frame), "{} is delivered while its group is busy",
          next.label());
  require(queue.leads_group(next), "{} overtakes another of its group", next.label());
  // A group that is named after its one message cannot have been under way before.
  if (queue.gathered || next.group != next.label() || next.last_held != 0 ||
      !next.history.last_error.empty()) {
    return;
  }
  const std::size_t under_way =
      count_groups([&](const Queue&, const Copy& copy) { return copy.occupies_group(now_.time); });
  require(under_way < budgets_.groups, "{} starts a group past the limit", next.label());
}

std::size_t Model::recent_deliveries(const Queue& queue, std::uint64_t from_frame) const {
  const auto all = deliveries_.find(queue.number);
  if (all == deliveries_.end()) {
    return 0;
  }
  const Time from = now_.time - wire::from_proto(queue.settings.rate_limit().period());
  return std::ranges::count_if(all->second, [&](const Circuit::Moment& delivery) {
    return delivery.time > from && delivery.number > from_frame;
  });
}

bool Model::is_on_offer(const Queue& queue, const Copy& copy) const {
  // The broker may not have come to the queue that this turn's dead letters are from.
  return copy.must_be_ready(now_.time) && copy.expires > now_.time && !queue.may_lag(copy) &&
         (copy.wave != wave_ || !copy.is_dead_letter()) && queue.is_next_of_group(copy, now_.time);
}

void Model::tell_dropped(CallerId caller, std::uint64_t count) {
  Queue::Meters& meters = state.queues.at(consumers_.at(caller).queue).meters;
  meters.drops_told += count;
  require(meters.drops_told == meters.dropped, "a listener is told of other drops than there were");
  trace_.reach("drop");
}

void Model::check_nobody_starves(bool space_low) const {
  for (const auto& [caller, consumer] : consumers_) {
    require(!listens(caller) || consumer.wait_until.value_or(core::never) > now_.time,
            "a receive outlasts its wait");
    const Queue& queue = state.queues.at(consumer.queue);
    const Circuit* circuit = circuit_of(consumer);
    const bool probing = circuit != nullptr && !circuit->closed();
    const bool busy = !held_by(caller).empty();
    // Only a group's batch stays open through a pause.
    const bool may_stay_open =
        (!queue.paused || consumer.gathers()) &&
        (may_be_held(caller, true) || (space_low && may_await_disk(queue, true)));
    require(!consumer.open_batch || !listens(caller) || may_stay_open,
            "a batch of {} is never announced", consumer.queue);
    if (!has_credit(caller) || may_be_held(caller, true) || (probing && !circuit->wants_probe()) ||
        (space_low && may_await_disk(queue, true)) ||
        (busy && consumer.prefetch_bytes != wire::default_prefetch_bytes)) {
      continue;
    }
    // But for a batch by group, a probe is one message and waits for no other.
    if (consumer.gathers() ? (probing && busy) || !must_be_ripe(consumer)
                           : consumer.batch && !probing && !must_be_ripe(consumer)) {
      continue;
    }
    for (const Copy& waiting : queue.copies) {
      if (!waiting.must_be_ready(now_.time) || !queue.is_next_of_group(waiting, now_.time)) {
        continue;
      }
      const auto in_the_way = [&](const Copy& copy) {
        return copy.history.suspect() && copy.may_be_ready(now_.time) &&
               (probing || consumer.batch || queue.may_lag(waiting) ||
                !waiting.surely_ahead_of(copy));
      };
      require(busy && std::ranges::any_of(queue.copies, in_the_way),
              "{} waits in {} beside a consumer with credit{}", waiting.label(), consumer.queue,
              probing ? " whose breaker wants a probe" : "");
    }
  }
}

bool Model::has_credit(CallerId caller) const {
  const Consumer& consumer = consumers_.at(caller);
  const std::vector<const Copy*> held = held_by(caller);
  std::uint64_t bytes = 0;
  for (const Copy* copy : held) {
    bytes += copy->publication->size;
  }
  const bool room = consumer.batch
                        ? batches_of(caller) < consumer.prefetch && bytes < consumer.prefetch_bytes
                        : held.size() < consumer.prefetch;
  return listens(caller) && !consumer.silent && room && (held.empty() || !consumer.had_suspect);
}

bool Model::may_be_held(CallerId caller, bool idle) const {
  const Consumer& consumer = consumers_.at(caller);
  const std::string& name = consumer.queue;
  const Queue& queue = state.queues.at(name);
  const std::uint32_t rate = queue.settings.rate_limit().count();
  const std::uint32_t wanted = consumer.batch ? std::min(consumer.batch->size(), rate) : 1;
  // Any claim counts, since a queue that a crash took may have left its id to another.
  return now_.time < queue.may_be_held_until || !awaited.empty() || queue.paused ||
         state.purging(name) || stands_by(caller) || may_lack_groups(queue, idle) ||
         (rate != 0 && recent_deliveries(queue, 0) + wanted > rate);
}

bool Model::may_lack_groups(const Queue& queue, bool idle) const {
  const auto would_start_one = [](const Copy& copy) {
    return !copy.group.empty() && !copy.delayed_until && !copy.lease;
  };
  if (budgets_.groups == core::Budgets().groups ||
      std::ranges::none_of(queue.copies, would_start_one)) {
    return false;
  }
  // While commits are in flight, or leases are still ending, so are groups that have no messages.
  return !idle || count_groups([](const Queue& each, const Copy& copy) {
                    return each.gathered || copy.last_held != 0 || copy.group != copy.label();
                  }) >= budgets_.groups;
}

std::size_t Model::count_groups(
    const std::function<bool(const Queue&, const Copy&)>& is_under_way) const {
  std::set<std::pair<std::uint64_t, std::string_view>> groups;
  for (const auto& [name, queue] : state.queues) {
    for (const Copy& copy : queue.copies) {
      if (!copy.group.empty() && is_under_way(queue, copy)) {
        groups.emplace(queue.number, copy.group);
      }
    }
    for (const auto& [group, hold] : queue.held_groups) {
      groups.emplace(queue.number, group);
    }
  }
  return groups.size();
}

bool Model::stands_by(CallerId caller) const {
  const Consumer& consumer = consumers_.at(caller);
  const Queue& queue = state.queues.at(consumer.queue);
  const auto is_anothers = [&](const Copy& copy) {
    return copy.lease && copy.lease->holder != caller;
  };
  return queue.settings.single_active() &&
         (!consumer.active || std::ranges::any_of(queue.copies, is_anothers));
}

}  // namespace weir::simulation
