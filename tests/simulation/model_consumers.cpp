#include <algorithm>

#include "tests/simulation/model.h"
#include "tests/simulation/views.h"

namespace weir::simulation {

template <typename Request>
void Model::add_consumer(CallerId caller, Consumer consumer, const Request& request) {
  const v1::QueueSettings& settings = state.queues.at(consumer.queue).settings;
  consumer.lease = wire::from_proto(request.has_lease() ? request.lease() : settings.lease());
  consumer.subscriber_id = request.subscriber_id();
  if (request.has_breaker()) {
    consumer.own_breaker = request.breaker();
  }
  consumers_.emplace(caller, std::move(consumer));
  fit_breaker(caller);
}

Refusal Model::subscribe(CallerId caller, const core::Subscribe& command,
                         const std::string& listener) {
  const v1::SubscribeStart& start = command.start;
  std::string name = start.source();
  const bool gathers = start.batch().by_group();
  if (state.topics.contains(name)) {
    if (gathers) {
      return v1::FEATURES_CONFLICT;
    }
    name = listener;
    state.topics.at(start.source())
        .listeners.insert({name,
                           start.has_routing_key() ? start.routing_key() : "#",
                           {start.where().begin(), start.where().end()}});
    Queue& queue = add_queue(name, {});
    queue.temporary = true;
    queue.settings.set_transient(true);
  } else if (!state.queues.contains(name)) {
    return v1::NAME_NOT_FOUND;
  } else if (start.has_routing_key() || !start.where().empty()) {
    return v1::WRONG_KIND;
  } else if (const Refusal refusal = check_company(name, gathers)) {
    return refusal;
  }
  state.queues.at(name).gathered |= gathers;
  const auto earlier = std::ranges::find_if(consumers_, [&](const auto& each) {
    const Consumer& other = each.second;
    return other.queue == name && other.subscribed() &&
           other.subscriber_id == start.subscriber_id();
  });
  if (earlier != consumers_.end() && !start.subscriber_id().empty()) {
    dismissed_.emplace_back(earlier->first, v1::SUBSCRIBER_REPLACED);
    leave(earlier->first, true);
  }
  Consumer consumer{
      name, command.prefetch.value_or(1),
      start.has_prefetch_bytes() ? start.prefetch_bytes() : wire::default_prefetch_bytes};
  if (start.has_handler_timeout()) {
    consumer.handler_timeout = wire::from_proto(start.handler_timeout());
  }
  if (start.follow_demand()) {
    consumer.demand.emplace();
  }
  if (start.has_batch()) {
    consumer.batch = start.batch();
  }
  add_consumer(caller, std::move(consumer), start);
  return {};
}

Refusal Model::receive(CallerId caller, const v1::ReceiveRequest& request) {
  if (const Refusal refusal = need_queue(request.queue())) {
    return refusal;
  }
  if (state.queues.at(request.queue()).settings.single_active() ||
      check_company(request.queue(), false)) {
    return v1::FEATURES_CONFLICT;
  }
  add_consumer(caller,
               {.queue = request.queue(),
                .prefetch = request.max_messages(),
                .prefetch_bytes = wire::default_prefetch_bytes,
                .wait_until = now_.time + wire::from_proto(request.wait())},
               request);
  return {};
}

void Model::leave(CallerId caller, bool abandoning) {
  if (watchers.contains(caller)) {
    watchers.at(caller).ended = true;
  }
  if (!consumers_.contains(caller) || consumers_.at(caller).broke_alone) {
    return;
  }
  Consumer& consumer = consumers_.at(caller);
  const std::string name = consumer.queue;
  Queue& queue = state.queues.at(name);
  consumer.active = false;
  const bool breaks = abandoning && consumer.subscribed();
  if (!breaks && consumer.batch) {
    leavers_.insert(caller);
  }
  for (Copy& copy : queue.copies) {
    if (!copy.lease || copy.lease->holder != caller) {
      continue;
    }
    if (breaks) {
      copy.lease->ends = now_.time + wire::from_proto(queue.settings.reclaim_grace());
    } else {
      release(copy);
    }
  }
  if (!held_by(caller).empty()) {
    consumer.broke_alone = holds_one(caller);
  } else {
    remove_consumer(caller);
  }
  if (queue.temporary) {
    remove_queue(name);
  }
}

void Model::remove_consumer(CallerId caller) {
  leave_circuit(consumers_.at(caller));
  consumers_.erase(caller);
}

void Model::retire_consumers() {
  for (auto next = consumers_.begin(); next != consumers_.end();) {
    if (const CallerId caller = next++->first; !listens(caller) && held_by(caller).empty()) {
      remove_consumer(caller);
    }
  }
}

void Model::catch_up() {
  simultaneous_.clear();
  run_circuit_timers();
  for (const auto& [caller, consumer] : consumers_) {
    abandon(caller);
  }
  simultaneous_.clear();
  retire_consumers();
  choose_active();
}

void Model::choose_active() {
  for (auto& [caller, consumer] : consumers_) {
    const auto is_in_charge = [&queue = consumer.queue](const auto& each) {
      return each.second.active && each.second.queue == queue;
    };
    consumer.active = state.queues.at(consumer.queue).settings.single_active() &&
                      (consumer.active || (consumer.subscribed() && !consumer.silent &&
                                           std::ranges::none_of(consumers_, is_in_charge)));
  }
}

void Model::abandon(CallerId holder) {
  Consumer& consumer = consumers_.at(holder);
  Queue& queue = state.queues.at(consumer.queue);
  const std::vector<const Copy*> held = held_by(holder);
  const auto has_run_out = [&](const Copy* copy) { return copy->lease->ends <= now_.time; };
  if (std::ranges::none_of(held, has_run_out)) {
    return;
  }
  const bool loses_all = std::exchange(consumer.active, false);
  if (loses_all) {
    trace_.reach("active subscriber deposed");
  }
  const bool alone = consumer.broke_alone.value_or(holds_one(holder));
  // A broken stream says nothing about what its consumer depends on.
  const Circuit* circuit = consumer.broke_alone ? nullptr : circuit_of(consumer);
  const auto is_lost = [&](const Copy& copy) {
    return copy.lease && copy.lease->holder == holder && (loses_all || has_run_out(&copy));
  };
  while (std::ranges::any_of(queue.copies, is_lost)) {
    Copy& copy = *std::ranges::find_if(queue.copies, is_lost);
    trace_.note("{} is abandoned in {}", copy.label(), consumer.queue);
    trace_.reach(alone ? "abandoned alone" : "abandoned with others");
    consumer.silent = true;
    expiring_ = true;
    const bool was_closed = circuit_of(consumer) != nullptr && circuit_of(consumer)->closed();
    if (alone) {
      v1::Failure error;
      error.set_type("abandoned");
      fail(consumer.queue, copy, error, circuit != nullptr);
    } else {
      if (circuit != nullptr) {
        report(copy, false);
      }
      ++copy.history.abandonments;
      copy.revision = change(queue);
    }
    end_lease(copy);
    if (was_closed && !circuit_of(consumer)->closed()) {
      opened_by_expiry_.insert(consumer.circuit);
    }
    if (alone && used_up(consumer.queue, copy)) {
      dead_letter(consumer.queue, copy, v1::DeadLetter::ATTEMPTS_EXHAUSTED);
    }
  }
}

void Model::grant(CallerId caller, Copy& copy, std::string_view receipt, std::uint64_t frame) {
  Consumer& consumer = consumers_.at(caller);
  if (copy.lease) {
    leave_batch(copy, false);
  }
  copy.lease.reset();
  consumer.had_suspect =
      copy.history.suspect() || (consumer.had_suspect && !held_by(caller).empty());
  copy.due.reset();
  copy.lease = {caller, now_.time + consumer.lease, frame};
  copy.receipt = receipt;
  copy.unclaimed = false;
  copy.displaced = false;
  copy.version = copy.last_held = ++state.counter;
}

bool Model::listens(CallerId caller) const {
  const auto found = consumers_.find(caller);
  return found != consumers_.end() &&
         (found->second.wait_until ? found->second.prefetch != 0 : found->second.subscribed());
}

std::vector<std::string> Model::subscribers(const std::string& queue) const {
  std::vector<std::string> lines;
  for (const auto& [caller, consumer] : consumers_) {
    if (consumer.queue == queue && consumer.subscribed()) {
      lines.push_back(subscriber_line(
          consumer.subscriber_id, consumer.prefetch, held_by(caller).size(), consumer.silent,
          state.queues.at(queue).settings.single_active() && !consumer.active, breaker_of(caller)));
    }
  }
  return lines;
}

std::vector<const Copy*> Model::held_by(CallerId caller) const {
  std::vector<const Copy*> held;
  for (const Copy& copy : state.queues.at(consumers_.at(caller).queue).copies) {
    if (copy.lease && copy.lease->holder == caller) {
      held.push_back(&copy);
    }
  }
  return held;
}

void Model::restart_from(const State& durable) {
  // What is numbered from now on must come after all that was, whether that survived or not.
  restarted_ = wave_ = std::max(state.counter, durable.counter) + 1;
  state = durable.restarted();
  state.counter = restarted_;
  deliveries_.clear();
  redrives_.clear();
  consumers_.clear();
  watchers.clear();
  awaited.clear();
  circuits_.clear();
  for (const auto& [name, open] : state.forced) {
    add_circuit(name, name).force(open, {now_.time, ++state.counter});
  }
  // The next process numbers its callers afresh.
  for (auto& [receipt, handout] : handouts_) {
    handout.holder = {};
  }
}

void Model::loaded() {
  for (auto& [name, queue] : state.queues) {
    const Time end = now_.time + wire::from_proto(queue.settings.reclaim_grace());
    const bool ready = std::ranges::any_of(
        queue.copies, [&](const Copy& copy) { return copy.must_be_ready(now_.time); });
    queue.held_until = ready ? end : Time();
    // Until it has read them, the broker may not know that no retry is due.
    queue.may_be_held_until = queue.copies.empty() ? Time() : end;
  }
}

}  // namespace weir::simulation
