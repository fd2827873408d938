#include <algorithm>

#include "tests/simulation/model.h"

namespace weir::simulation {

void Model::deliver_batches(CallerId caller, const core::Delivered& frame, Revision durable) {
  Consumer& consumer = consumers_.at(caller);
  std::optional<OpenBatch>& open = consumer.open_batch;
  const std::vector<Shown> messages = Shown::from(frame);
  require(!messages.empty() || !frame.batches.empty(), "a subscriber is sent an empty frame");
  if (open) {
    trace_.reach(messages.empty() ? "batch cut short" : "batch of several frames");
  }
  auto next = messages.begin();
  for (const auto& [size, partial] : frame.batches) {
    while (next != messages.end() && (!open || open->size < size)) {
      add_to_batch(caller, *next++, durable);
    }
    require(open && open->size == size, "a batch of {} is announced, and not delivered", size);
    require(partial == (size < consumer.batch->size()),
            "a batch is wrongly called partial or full");
    trace_.reach(fmt::format("{} batch{}", partial ? "partial" : "full",
                             consumer.gathers() ? " by group" : ""));
    open.reset();
  }
  while (next != messages.end()) {
    add_to_batch(caller, *next++, durable);
  }
}

void Model::add_to_batch(CallerId caller, const Shown& shown, Revision durable) {
  Consumer& consumer = consumers_.at(caller);
  Copy& copy = find_shown(consumer.queue, shown);
  check_queue_may_deliver(caller);
  if (!consumer.open_batch) {
    begin_batch(caller, copy);
  }
  OpenBatch& open = *consumer.open_batch;
  const bool first = ++open.size == 1;
  open.bytes += copy.publication->size;
  require(open.size <= consumer.batch->size(), "a batch has too many messages");
  require(first || open.bytes <= consumer.batch->bytes(), "a batch has too many bytes");
  require(
      first || (consumer.gathers() ? !copy.group.empty() && copy.group == open.group : !open.probe),
      "{} is in a batch by group or a probe that is not its own", shown.label);
  // A group's batch stays together, whatever is in it.
  require(!copy.history.suspect() || (consumer.gathers() && !first) || held_by(caller).empty(),
          "suspect {} is not alone", shown.label);
  const Circuit* circuit = circuit_of(consumer);
  require(circuit == nullptr || circuit->closed() || opened_by_expiry_.contains(consumer.circuit) ||
              (circuit->probe && circuit->probe->frame == open.frame),
          "a batch goes on past a breaker that is open");
  if (!consumer.gathers() && state.queues.at(consumer.queue).group_is_busy(copy, now_.time)) {
    trace_.reach("several of a group in a plain batch");
  }
  hand_out(caller, copy, shown, open.frame, open.probe && !consumer.gathers(), durable);
}

void Model::begin_batch(CallerId caller, const Copy& first) {
  Consumer& consumer = consumers_.at(caller);
  require(has_credit(caller), "a batch goes to a subscriber that has no credit");
  const std::uint64_t number = ++state.counter;
  const bool probe = pass_breaker(caller, number);
  if (probe) {
    trace_.reach(consumer.gathers() ? "batch by group as a probe" : "batch of one as a probe");
  }
  const bool thinned = std::exchange(state.queues.at(consumer.queue).thinned, false);
  require(thinned || (probe && !consumer.gathers()) || may_be_ripe(consumer, first),
          "the batch of {} is released when it is neither full nor due", first.label());
  consumer.open_batch = {.frame = number, .group = first.group, .probe = probe};
}

bool Model::may_be_ripe(const Consumer& consumer, const Copy& first) const {
  const v1::BatchSettings& batch = *consumer.batch;
  const bool gathers = consumer.gathers();
  Amount ready;
  const Queue& queue = state.queues.at(consumer.queue);
  // If it takes a read to tell which ready message is the oldest, the queue's oldest_age counts.
  const bool by_oldest_age = !gathers && queue.paged && queue.persistent();
  for (const Copy& copy : queue.copies) {
    const bool waited = copy.arrived + wire::from_proto(batch.wait()) <= now_.time;
    if (by_oldest_age && !copy.delayed_until && (waited || !queue.has_exact_age())) {
      return true;
    }
    if (!copy.may_be_ready(now_.time) || (gathers && copy.group != first.group)) {
      continue;
    }
    if (waited || (gathers ? copy.group.empty() : copy.history.suspect())) {
      return true;
    }
    ready = ready + Amount::of(*copy.publication);
  }
  return ready.messages >= batch.size() ||
         (!gathers && std::cmp_greater_equal(ready.bytes, batch.bytes()));
}

bool Model::must_be_ripe(const Consumer& consumer) const {
  const v1::BatchSettings& batch = *consumer.batch;
  const Queue& queue = state.queues.at(consumer.queue);
  // Each line would make a batch of its own.
  std::map<std::string_view, std::vector<const Copy*>> lines;
  for (const Copy& copy : queue.copies) {
    if (copy.must_be_ready(now_.time) && queue.group_is_surely_free(copy, now_.time)) {
      lines[consumer.gathers() ? copy.group : std::string_view()].push_back(&copy);
    }
  }
  return std::ranges::any_of(lines, [&](const auto& each) {
    const auto& [group, line] = each;
    const Copy* first = std::ranges::min(line, {}, &Copy::rank);
    std::uint64_t bytes = 0;
    for (const Copy* copy : line) {
      // The broker counts the messages in the lines of free groups, but not their bytes.
      const bool in_line = !queue.leads_group(*copy) || (queue.paged && queue.may_lag(*copy));
      bytes += in_line ? 0 : copy->publication->size;
    }
    return line.size() >= batch.size() ||
           first->arrived + wire::from_proto(batch.wait()) <= now_.time ||
           (consumer.gathers() ? group.empty() : bytes >= batch.bytes());
  });
}

bool Model::leave_batch(const Copy& copy, bool tell_breaker) {
  Consumer& holder = consumers_.at(copy.lease->holder);
  const std::uint64_t frame = copy.lease->frame;
  const auto is_in_it = [&](const Copy* other) {
    return other != &copy && other->lease->frame == frame;
  };
  if (!holder.batch) {
    return false;
  }
  if (std::ranges::any_of(held_by(copy.lease->holder), is_in_it)) {
    return true;
  }
  if (const auto result = holder.results.extract(frame); result && tell_breaker) {
    trace_.reach(result.mapped() ? "batch succeeds" : "batch fails");
    give_result(holder.circuit, frame, result.mapped());
  }
  return false;
}

std::size_t Model::batches_of(CallerId caller) const {
  std::set<std::uint64_t> frames;
  for (const Copy* copy : held_by(caller)) {
    frames.insert(copy->lease->frame);
  }
  return frames.size();
}

bool Model::holds_one(CallerId caller) const {
  const Consumer& consumer = consumers_.at(caller);
  // A silent holder had others, whose leases ran out first.
  return (consumer.gathers() ? batches_of(caller) : held_by(caller).size()) == 1 &&
         !consumer.silent;
}

bool Model::has_batches(const std::string& queue) const {
  return std::ranges::any_of(consumers_, [&](const auto& each) {
    return each.second.queue == queue && each.second.batch;
  });
}

Refusal Model::check_company(const std::string& queue, bool gathers) const {
  const auto is_of_other_kind = [&](const auto& each) {
    return each.second.queue == queue && listens(each.first) && each.second.gathers() != gathers;
  };
  return std::ranges::any_of(consumers_, is_of_other_kind) ? v1::FEATURES_CONFLICT : Refusal();
}

}  // namespace weir::simulation
