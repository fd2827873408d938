#include <algorithm>

#include "tests/simulation/model.h"

namespace weir::simulation {

std::pair<std::uint64_t, std::uint64_t> Model::demand_bounds(const std::string& name) const {
  const Queue& queue = state.queues.at(name);
  std::uint64_t leased = 0;
  std::uint64_t least = 0;
  std::uint64_t most = 0;
  for (const Copy& copy : queue.copies) {
    leased += copy.lease ? 1 : 0;
    least += copy.may_be_ready(now_.time) && !copy.due && copy.group.empty() ? 1 : 0;
    most += copy.may_be_ready(now_.time) ? 1 : 0;
  }
  if (const std::uint64_t rate = queue.settings.rate_limit().count(); rate != 0) {
    least = std::min(least, rate - std::min<std::uint64_t>(rate, recent_deliveries(queue, 0)));
    most = std::min(most, rate - recent_deliveries(queue, queue.rate_changed));
  }
  if (queue.paused || state.purging(name)) {
    return {leased, leased};
  }
  if (may_await_disk(queue, false) || may_lack_groups(queue)) {
    least = 0;
  }
  // With no consumer, the circuit that the queue names stands for them.
  std::vector<const Circuit*> circuits;
  for (const auto& [caller, consumer] : consumers_) {
    if (consumer.queue == name && !consumer.broke_alone) {
      circuits.push_back(circuit_of(consumer));
    }
  }
  if (circuits.empty()) {
    const auto named = circuits_.find(queue.settings.breaker().circuit());
    circuits.push_back(named == circuits_.end() ? nullptr : &named->second);
  }
  const auto is_closed = [](const Circuit* each) { return each == nullptr || each->closed(); };
  const bool closed = std::ranges::any_of(circuits, is_closed);
  if (closed && !queue.settings.single_active()) {
    return {leased + least, leased + most};
  }
  if (!closed && std::ranges::all_of(circuits, &Circuit::forced)) {
    return {leased, leased};
  }
  const auto one_worker = [leased](std::uint64_t ready) {
    return std::max<std::uint64_t>(leased, ready == 0 ? 0 : 1);
  };
  return {one_worker(least), one_worker(most)};
}

void Model::tell_demand(CallerId caller, std::uint64_t demand) {
  constexpr std::chrono::milliseconds least_gap{100};
  require(listens(caller) && consumers_.at(caller).demand, "demand goes to one that did not ask");
  Consumer& consumer = consumers_.at(caller);
  const auto [last, last_time] = *std::exchange(consumer.demand, {{demand, now_.time}});
  require(demand != last && now_.time >= last_time + least_gap, "demand is told too often");
  const Queue& queue = state.queues.at(consumer.queue);
  const std::uint64_t held = consumer.batch ? batches_of(caller) : held_by(caller).size();
  // By group, each message may make a batch of its own.
  const std::uint64_t size = consumer.batch && !consumer.gathers() ? consumer.batch->size() : 1;
  const std::uint64_t ready =
      queue.paused ? 0 : std::ranges::count_if(queue.copies, [&](const Copy& copy) {
        return copy.may_be_ready(now_.time);
      });
  const std::uint64_t most = held + ((ready + size - 1) / size);
  require(held <= demand && demand <= most, "a subscriber's demand is {}, not {} to {}", demand,
          held, most);
  trace_.reach("demand told");
}

}  // namespace weir::simulation
