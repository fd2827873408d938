#include <algorithm>

#include "tests/simulation/model.h"

namespace weir::simulation {
namespace {

/// A probe is the least failed message in memory, which has at least all that are before it.
void check_probe_choice(const Queue& queue, const Copy& probe, Time now) {
  for (const Copy& copy : queue.copies) {
    const bool better = copy.position < probe.position
                            ? copy.history.failures() <= probe.history.failures()
                            : copy.history.failures() < probe.history.failures() &&
                                  (!queue.paged || !queue.persistent());
    require(!better || !copy.must_be_ready(now), "{} would be a better probe than {}",
            copy.publication->label, probe.publication->label);
  }
}

}  // namespace

void Model::deliver(CallerId caller, const std::vector<Shown>& frame, Revision durable) {
  require(listens(caller), "a delivery goes to a caller that is not waiting for one");
  Consumer& consumer = consumers_.at(caller);
  if (frame.empty()) {
    check_empty_receive(consumer);
    remove_consumer(caller);
    return;
  }
  const Queue& queue = state.queues.at(consumer.queue);
  require(!consumer.silent, "a delivery goes to a subscriber that has not been heard from");
  require(queue.held_until <= now_.time, "a delivery comes within the grace after a load");
  require(!awaited.contains(queue.number), "a delivery overtakes a claim that waits for a read");
  const std::uint64_t number = ++counter_;
  const bool probe = pass_breaker(caller, number);
  require(!probe || frame.size() == 1, "a probe has {} messages", frame.size());
  for (const Shown& shown : frame) {
    Copy& copy = check_delivery(consumer, shown, probe, durable);
    grant(caller, copy, shown.receipt, number);
    require(handouts_.try_emplace(shown.receipt, caller, number, queue.number, copy.stay).second,
            "a receipt is reused");
  }

  const std::vector<const Copy*> held = held_by(caller);
  std::uint64_t bytes = 0;
  for (const Copy* copy : held) {
    bytes += copy->publication->size;
    if (copy->history.suspect()) {
      trace_.reach("suspect");
      require(held.size() == 1, "suspect {} is not alone", copy->publication->label);
    }
  }
  require(held.size() <= consumer.prefetch, "the prefetch of {} is exceeded", consumer.prefetch);
  require(held.size() == 1 || bytes <= consumer.prefetch_bytes, "prefetch_bytes is exceeded");
  if (consumer.wait_until) {
    consumer.prefetch = 0;
  }
}

void Model::check_empty_receive(const Consumer& consumer) const {
  trace_.reach("empty receive");
  require(consumer.wait_until.value_or(core::never) <= now_.time, "a receive gives up early");
  const Queue& queue = state.queues.at(consumer.queue);
  if (const Circuit* circuit = circuit_of(consumer);
      may_be_held(queue) || (circuit != nullptr && !circuit->closed())) {
    return;
  }
  for (const Copy& copy : queue.copies) {
    const bool just_dead = copy.arrived == now_.time && !copy.history.dead_letter.empty();
    require(!copy.must_be_ready(now_.time) || just_dead,
            "a receive is left empty while {} is ready", copy.publication->label);
  }
}

Copy& Model::check_delivery(const Consumer& consumer, const Shown& shown, bool probe,
                            Revision durable) {
  Queue& queue = state.queues.at(consumer.queue);
  const auto find = [&] {
    return std::ranges::find_if(queue.copies, [&](const Copy& each) {
      return shown.is(*each.publication) && each.history == shown.history &&
             each.may_be_ready(now_.time);
    });
  };
  if (find() == queue.copies.end()) {
    for (const Copy& each : queue.copies) {
      if (shown.is(*each.publication)) {
        require(each.history == shown.history,
                "{} should have {} attempts, {} excused, {} abandonments, '{}' and '{}'",
                shown.label, each.history.attempts, each.history.excused, each.history.abandonments,
                each.history.last_error, each.history.dead_letter);
        require(!each.lease, "{} is leased twice", shown.label);
        require(false, "{} is retried early", shown.label);
      }
    }
    require(false, "{} is delivered, but is not in {}", shown.label, consumer.queue);
  }
  if (probe) {
    check_probe_choice(queue, *find(), now_.time);
  } else {
    check_order(queue, find()->position);
  }

  Copy& copy = *find();
  require(
      std::max(copy.revision, copy.publication->lost ? 0 : copy.publication->revision) <= durable,
      "{} is delivered before its commit", shown.label);
  shown.prove(*copy.publication);
  if (copy.due) {
    trace_.reach("retry");
  }
  return copy;
}

void Model::check_order(Queue& queue, std::uint64_t position) {
  const auto passed_over = [&](const Copy& copy) {
    return copy.position < position && copy.must_be_ready(now_.time);
  };
  if (may_drop(queue)) {
    queue.drops_shown += std::erase_if(queue.copies, passed_over);
    require(queue.drops_shown <= queue.drops_told, "a listener is not told of all its drops");
    return;
  }
  for (const Copy& copy : queue.copies) {
    require(!passed_over(copy), "{} is passed over", copy.publication->label);
    if (copy.position < position && !copy.publication->stored()) {
      copy.publication->overtaken = true;
    }
  }
}

void Model::tell_dropped(CallerId caller, std::uint64_t count) {
  Queue& queue = state.queues.at(consumers_.at(caller).queue);
  require(may_drop(queue), "a queue that has room drops messages");
  queue.drops_told += count;
  require(queue.drops_told < queue.drops_shown + queue.drops_possible + queue.copies.size(),
          "a listener is told of more drops than there were messages");
  trace_.reach("drop");
}

void Model::check_nobody_starves() const {
  for (const auto& [caller, consumer] : consumers_) {
    require(!listens(caller) || consumer.wait_until.value_or(core::never) > now_.time,
            "a receive outlasts its wait");
    const Queue& queue = state.queues.at(consumer.queue);
    const Circuit* circuit = circuit_of(consumer);
    const bool probing = circuit != nullptr && !circuit->closed();
    const bool busy = !held_by(caller).empty();
    if (!has_credit(caller) || may_drop(queue) || may_be_held(queue) ||
        (probing && !circuit->wants_probe()) ||
        (busy && consumer.prefetch_bytes != wire::default_prefetch_bytes)) {
      continue;
    }
    const auto first = std::ranges::find_if(
        queue.copies, [&](const Copy& copy) { return copy.must_be_ready(now_.time); });
    if (first == queue.copies.end()) {
      continue;
    }
    const auto in_the_way = [&](const Copy& copy) {
      return copy.history.suspect() && copy.may_be_ready(now_.time) &&
             (probing || copy.position <= first->position);
    };
    require(busy && std::ranges::any_of(queue.copies, in_the_way),
            "{} waits in {} beside a consumer with credit{}", first->publication->label,
            consumer.queue, probing ? " whose breaker wants a probe" : "");
  }
}

bool Model::has_credit(CallerId caller) const {
  const Consumer& consumer = consumers_.at(caller);
  const std::size_t held = held_by(caller).size();
  return listens(caller) && !consumer.silent && held < consumer.prefetch &&
         (held == 0 || !consumer.had_suspect);
}

bool Model::may_be_held(const Queue& queue) const {
  // Any claim counts, since a queue that a crash took may have left its id to another.
  return now_.time < queue.may_be_held_until || !awaited.empty();
}

}  // namespace weir::simulation
