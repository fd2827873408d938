#include <algorithm>

#include "tests/simulation/model.h"

namespace weir::simulation {
namespace {

constexpr std::uint64_t default_prefetch_bytes = 8 * wire::mib;

}  // namespace

Refusal Model::subscribe(CallerId caller, const core::Subscribe& command) {
  const v1::SubscribeStart& start = command.start;
  std::string name = start.source();
  if (state.topics.contains(name)) {
    name = fmt::format("listener {}", ++counter_);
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
  }
  add_consumer(caller,
               {name, command.prefetch.value_or(1),
                start.has_prefetch_bytes() ? start.prefetch_bytes() : default_prefetch_bytes,
                wire::from_proto(start.lease())});
  return {};
}

Refusal Model::receive(CallerId caller, const v1::ReceiveRequest& request) {
  if (const Refusal refusal = need_queue(request.queue())) {
    return refusal;
  }
  add_consumer(caller,
               {request.queue(), request.max_messages(), default_prefetch_bytes,
                wire::from_proto(request.lease()), now_.time + wire::from_proto(request.wait())});
  return {};
}

void Model::add_consumer(CallerId caller, Consumer consumer) {
  if (consumer.lease == Duration(0)) {
    consumer.lease = wire::from_proto(state.queues.at(consumer.queue).settings.lease());
  }
  consumers_.emplace(caller, std::move(consumer));
}

void Model::deliver(CallerId caller, const std::vector<Shown>& frame, Revision durable) {
  require(listens(caller), "a delivery goes to a caller that is not waiting for one");
  Consumer& consumer = consumers_.at(caller);
  require(!consumer.silent, "a delivery goes to a subscriber that has not been heard from");
  const std::uint64_t number = ++counter_;
  for (const Shown& shown : frame) {
    lease(caller, shown, durable);
    require(handouts_.try_emplace(shown.receipt, caller, number).second, "a receipt is reused");
  }

  const std::vector<const Copy*> held = held_by(caller);
  std::uint64_t bytes = 0;
  for (const Copy* copy : held) {
    bytes += copy->publication->size;
  }
  require(held.size() <= consumer.prefetch, "the prefetch of {} is exceeded", consumer.prefetch);
  require(held.size() == 1 || bytes <= consumer.prefetch_bytes, "prefetch_bytes is exceeded");

  if (frame.empty()) {
    trace_.reach("empty receive");
    require(consumer.wait_until.value_or(core::never) <= now_.time, "a receive gives up early");
    for (const Copy& copy : state.queues.at(consumer.queue).copies) {
      require(!copy.must_be_ready(now_.time) || copy.arrived == now_.time,
              "a receive is left empty while {} is ready", copy.publication->label);
    }
  }
  if (consumer.wait_until) {
    consumer.prefetch = 0;
  }
}

void Model::lease(CallerId caller, const Shown& shown, Revision durable) {
  const Consumer& consumer = consumers_.at(caller);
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
        require(each.history == shown.history, "{} should have {} attempts, '{}' and '{}'",
                shown.label, each.history.attempts, each.history.last_error,
                each.history.dead_letter);
        require(!each.lease, "{} is leased twice", shown.label);
        require(false, "{} is retried early", shown.label);
      }
    }
    require(false, "{} is delivered, but is not in {}", shown.label, consumer.queue);
  }
  check_order(queue, find()->position);

  Copy& copy = *find();
  require(
      std::max(copy.revision, copy.publication->lost ? 0 : copy.publication->revision) <= durable,
      "{} is delivered before its commit", shown.label);
  shown.prove(*copy.publication);
  if (copy.due) {
    trace_.reach("retry");
  }
  copy.due.reset();
  copy.lease = {caller, now_.time + consumer.lease};
  copy.receipt = shown.receipt;
  copy.version = ++counter_;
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
    const Queue& queue = state.queues.at(consumer.queue);
    const std::size_t held = held_by(caller).size();
    if (consumer.silent || held >= consumer.prefetch || may_drop(queue) ||
        (held != 0 && consumer.prefetch_bytes != default_prefetch_bytes)) {
      continue;
    }
    require(consumer.wait_until.value_or(core::never) > now_.time, "a receive outlasts its wait");
    for (const Copy& copy : queue.copies) {
      require(!copy.must_be_ready(now_.time), "{} waits in {} beside a consumer with credit",
              copy.publication->label, consumer.queue);
    }
  }
}

bool Model::listens(CallerId caller) const {
  const auto found = consumers_.find(caller);
  return found != consumers_.end() && (!found->second.wait_until || found->second.prefetch != 0);
}

std::uint32_t Model::subscribers(const std::string& queue) const {
  return static_cast<std::uint32_t>(std::ranges::count_if(consumers_, [&](const auto& each) {
    return each.second.queue == queue && !each.second.wait_until;
  }));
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
  state = durable.restarted();
  consumers_.clear();
  // The next process numbers its callers afresh.
  for (auto& [receipt, handout] : handouts_) {
    handout = {};
  }
}

}  // namespace weir::simulation
