#include <algorithm>

#include "tests/simulation/model.h"

namespace weir::simulation {

Refusal Model::apply(const v1::ForceCircuitRequest& request) {
  const std::string& name = request.name();
  std::optional<bool> open;
  if (request.force() != v1::ForceCircuitRequest::RESET) {
    open = state.forced[name] = request.force() == v1::ForceCircuitRequest::OPEN;
  } else if (circuits_.contains(name)) {
    state.forced.erase(name);
  } else {
    return v1::CIRCUIT_NOT_FOUND;
  }
  ++state.revision;
  add_circuit(name, name);
  change_circuit(name,
                 [&](Circuit& circuit) { circuit.force(open, {now_.time, ++state.counter}); });
  review_circuit(name);
  return {};
}

bool Model::fit_breaker(CallerId caller) {
  Consumer& consumer = consumers_.at(caller);
  const v1::QueueSettings& settings = state.queues.at(consumer.queue).settings;
  std::optional<v1::BreakerSettings> wanted = consumer.own_breaker;
  if (settings.has_breaker() && (!wanted || (!wanted->has_threshold() &&
                                             wanted->circuit() == settings.breaker().circuit()))) {
    wanted = settings.breaker();
  }
  const auto text = [](const auto& breaker) {
    return breaker ? breaker->SerializeAsString() : "none";
  };
  if (text(wanted) == text(consumer.breaker)) {
    return false;
  }
  for (const Copy* copy : held_by(caller)) {
    change_circuit(consumer.circuit,
                   [&](Circuit& circuit) { circuit.end_lease(copy->lease->frame); });
  }
  leave_circuit(consumer);
  consumer.breaker = wanted;
  if (wanted) {
    join_circuit(caller, *wanted);
  }
  return true;
}

void Model::refit_breakers(const std::string& queue) {
  v1::Breaker none;
  none.set_state(v1::Breaker::CLOSED);
  none.mutable_settings()->set_threshold(0);
  for (auto& [caller, consumer] : consumers_) {
    if (consumer.queue == queue && listens(caller) && fit_breaker(caller) &&
        consumer.subscribed()) {
      trace_.reach("breaker updated");
      const Circuit* circuit = circuit_of(consumer);
      consumer.notices.push_back(news_of(circuit != nullptr ? circuit->describe(now_, 0) : none));
    }
  }
}

void Model::join_circuit(CallerId caller, const v1::BreakerSettings& settings) {
  // The workload gives a threshold with any setting but the circuit's name.
  if (settings.has_threshold() && settings.threshold() == 0) {
    return;
  }
  Consumer& consumer = consumers_.at(caller);
  std::string key = settings.circuit();
  if (key.empty()) {
    const bool stranger = consumer.subscriber_id.empty() && consumer.subscribed();
    key = fmt::format("queue {}, caller {}, id {}", state.queues.at(consumer.queue).number,
                      stranger ? static_cast<std::uint64_t>(caller) : 0, consumer.subscriber_id);
  }
  if (!add_circuit(key, settings.circuit()).closed() && settings.circuit().empty()) {
    trace_.reach("own breaker kept");
  }
  if (settings.has_threshold()) {
    change_circuit(key, [&](Circuit& circuit) { circuit.settings = settings; });
  }
  consumer.circuit = key;
  consumer.probed = consumer.wait_until ? ++state.counter : 0;
  review_circuit(key);
}

void Model::leave_circuit(Consumer& consumer) {
  const std::string key = std::exchange(consumer.circuit, {});
  if (key.empty()) {
    return;
  }
  review_circuit(key);
  // An unnamed one is kept only if it has something to remember, and its consumer can be known
  // again.
  const Circuit& circuit = circuits_.at(key);
  const bool stranger = consumer.subscriber_id.empty() && !consumer.wait_until;
  if (circuit.settings.circuit().empty() && members(key) == 0 &&
      (stranger || (circuit.closed() && circuit.failures.empty()))) {
    circuits_.erase(key);
  }
}

Circuit& Model::add_circuit(const std::string& key, const std::string& name) {
  const auto [place, added] = circuits_.try_emplace(key);
  if (v1::BreakerSettings& settings = place->second.settings; added) {
    settings.set_threshold(5);
    settings.mutable_trip_timeout()->set_seconds(30);
    settings.set_probes(1);
    settings.set_circuit(name);
  }
  return place->second;
}

void Model::review_circuit(const std::string& key) {
  Circuit& circuit = circuits_.at(key);
  const Time quiet_from = circuit.timer() == core::never ? now_.time : circuit.timer();
  circuit.forgotten =
      circuit.forced || members(key) != 0 ? core::never : quiet_from + budgets_.breaker_expiry;
}

void Model::change_circuit(const std::string& key, const std::function<void(Circuit&)>& how) {
  if (key.empty()) {
    return;
  }
  Circuit& circuit = circuits_.at(key);
  const auto mark = [&] {
    return std::pair(circuit.moved.number, circuit.settings.SerializeAsString());
  };
  const auto before = mark();
  const v1::Breaker::Position from = circuit.position;
  how(circuit);
  if (mark() == before) {
    return;
  }
  trace_.reach(fmt::format("{} to {}", v1::Breaker::Position_Name(from),
                           v1::Breaker::Position_Name(circuit.position)));
  for (auto& [caller, consumer] : consumers_) {
    if (consumer.circuit == key && consumer.subscribed()) {
      consumer.notices.push_back(news_of(circuit.describe(now_, 0)));
    }
  }
}

void Model::run_circuit_timers() {
  for (const auto& [key, circuit] : circuits_) {
    if (circuit.timer() <= now_.time) {
      trace_.reach(circuit.probe ? "probe_timeout" : "trip_timeout");
      change_circuit(key, [&](Circuit& due) { due.time_out({now_.time, ++state.counter}); });
    }
  }
  std::erase_if(circuits_, [&](const auto& each) { return each.second.forgotten <= now_.time; });
}

void Model::report(const Copy& copy, bool success) {
  Consumer& holder = consumers_.at(copy.lease->holder);
  if (!holder.batch) {
    give_result(holder.circuit, copy.lease->frame, success);
  } else if (!holder.circuit.empty()) {
    holder.results[copy.lease->frame] |= success;
  }
}

void Model::give_result(const std::string& key, std::uint64_t frame, bool success) {
  change_circuit(key, [&](Circuit& circuit) {
    // A success wipes out the failures before it, and not those after.
    const bool counts = circuit.closed() && !circuit.forced && frame > circuit.moved.number &&
                        !circuit.settings.has_window();
    if ((counts || simultaneous_.contains(key)) &&
        simultaneous_.try_emplace(key, success).first->second != success) {
      throw Undecidable();
    }
    if (circuit.closed() && frame < circuit.moved.number) {
      trace_.reach("late result");
    }
    const Circuit::Moment now{now_.time, ++state.counter};
    success ? circuit.succeed(frame, now) : circuit.fail(frame, now);
  });
}

bool Model::pass_breaker(CallerId caller, std::uint64_t frame) {
  Consumer& consumer = consumers_.at(caller);
  if (opened_by_expiry_.contains(consumer.circuit)) {
    require(!consumer.subscribed() || !consumer.notices.empty(),
            "a delivery follows the notice that its breaker is open");
    return false;
  }
  if (consumer.circuit.empty()) {
    return false;
  }
  require(consumer.notices.empty(), "a delivery overtakes a notice of its breaker");
  Circuit& circuit = circuits_.at(consumer.circuit);
  if (circuit.closed()) {
    return false;
  }
  require(circuit.wants_probe(), "a delivery passes a breaker that is open or has a probe out");
  check_prober(consumer);
  consumer.probed = frame;
  circuit.probe = {frame, now_.time + (circuit.settings.has_probe_timeout()
                                           ? wire::from_proto(circuit.settings.probe_timeout())
                                           : consumer.handler_timeout)};
  return true;
}

void Model::check_prober(const Consumer& prober) const {
  for (const auto& [caller, rival] : consumers_) {
    // A batch by group may not be ripe, and one that is being read keeps its queue to itself.
    if (rival.circuit != prober.circuit || &rival == &prober || rival.gathers() ||
        (rival.queue != prober.queue && has_batches(rival.queue))) {
      continue;
    }
    const bool same_queue = rival.queue == prober.queue;
    trace_.reach(same_queue ? "probe among several" : "probe across queues");
    // A receive counts as probed when it came, which may have been before any delivery.
    const bool earlier = rival.probed < prober.probed && (rival.probed != 0 || prober.subscribed());
    const Queue& queue = state.queues.at(rival.queue);
    const auto is_ready = [&](const Copy& copy) { return is_on_offer(queue, copy) && !copy.due; };
    // A queue chooses its active subscriber in its own turn, which may be yet to come.
    const bool could_be_served =
        (same_queue && !stands_by(caller)) ||
        (!expiring_ && !may_be_held(caller) && !may_await_disk(queue, false) &&
         !queue.settings.single_active() && std::ranges::any_of(queue.copies, is_ready));
    require(!earlier || !could_be_served || !has_credit(caller) || !held_by(caller).empty(),
            "a probe passes over caller {}, which was probed less recently",
            static_cast<std::uint64_t>(caller));
  }
}

void Model::tell_breaker(CallerId caller, const v1::Breaker& notice) {
  if (leavers_.contains(caller)) {
    return;
  }
  require(listens(caller) && !consumers_.at(caller).notices.empty(), "a notice has no cause");
  std::deque<std::string>& notices = consumers_.at(caller).notices;
  require(news_of(notice) == notices.front(), "the notice should be {}", notices.front());
  notices.pop_front();
}

void Model::end_turn() {
  for (const auto& [caller, consumer] : consumers_) {
    if (!consumer.notices.empty()) {
      require(false, "caller {} is not told that its breaker is {}",
              static_cast<std::uint64_t>(caller), consumer.notices.front());
    }
  }
  wave_ = ++state.counter;
  expiring_ = false;
  opened_by_expiry_.clear();
  leavers_.clear();
}

std::string Model::breaker_of(CallerId caller) const {
  const Consumer& consumer = consumers_.at(caller);
  const Circuit* circuit = circuit_of(consumer);
  return circuit == nullptr ? "" : to_text(circuit->describe(now_, members(consumer.circuit)));
}

std::map<std::string, std::string> Model::named_circuits() const {
  std::map<std::string, std::string> named;
  for (const auto& [key, circuit] : circuits_) {
    if (!circuit.settings.circuit().empty()) {
      named[key] = to_text(circuit.describe(now_, members(key)));
    }
  }
  return named;
}

const Circuit* Model::circuit_of(const Consumer& consumer) const {
  return consumer.circuit.empty() ? nullptr : &circuits_.at(consumer.circuit);
}

std::size_t Model::members(const std::string& key) const {
  return std::ranges::count_if(consumers_,
                               [&](const auto& each) { return each.second.circuit == key; });
}

}  // namespace weir::simulation
