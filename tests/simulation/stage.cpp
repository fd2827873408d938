#include "tests/simulation/actors.h"
#include "tests/simulation/routing.h"

namespace weir::simulation {

std::string Stage::some_queue() {
  if (!world.state().queues.empty() && random.percent(any_queue_percent)) {
    if (const auto& [name, queue] = random.pick(world.state().queues); !queue.temporary) {
      return name;
    }
  }
  return random.pick(random.percent(97) ? queues : topics);
}

std::string Stage::some_busy_queue() {
  std::string name = some_queue();
  for (int tries = 0; tries < 4 && (!world.state().queues.contains(name) ||
                                    world.state().queues.at(name).copies.empty());
       ++tries) {
    name = some_queue();
  }
  return name;
}

const std::string& Stage::some_destination() {
  return random.pick(random.percent(55) ? queues : topics);
}

std::string Stage::some_message() {
  return mix.some_message(++labels, world.now().wall);
}

v1::Filter Stage::some_selection(const std::string& queue) {
  const auto found = world.state().queues.find(queue);
  return found == world.state().queues.end()
             ? v1::Filter()
             : simulation::some_selection(random, found->second, world.now());
}

v1::Binding Stage::some_filter() {
  v1::Binding binding;
  if (random.percent(60)) {
    binding.set_routing_key(random.one_of({"#", "x.#", "*.y", "#.y", "x.*.#", "x", "#.x.#", "*"}));
  }
  while (binding.where_size() < 2 && random.percent(30)) {
    binding.add_where(random.pick(conditions()).first);
  }
  return binding;
}

google::protobuf::Duration Stage::some_lease() {
  return wire::to_proto(tick * random.one_of({2, 5, 20, 200}));
}

v1::BreakerSettings Stage::some_breaker() {
  v1::BreakerSettings settings;
  if (random.percent(65)) {
    settings.set_circuit(random.percent(80) ? circuits.front() : random.pick(circuits));
    if (random.percent(25)) {
      return settings;
    }
  }
  settings.set_threshold(random.one_of({0, 1, 1, 2, 2, 3, 6}));
  if (settings.threshold() == 0) {
    settings.clear_circuit();
    return settings;
  }
  settings.set_probes(random.one_of({1, 1, 2, 3}));
  *settings.mutable_trip_timeout() = wire::to_proto(tick * random.one_of({1, 1, 3, 20}));
  if (random.percent(30)) {
    *settings.mutable_window() = wire::to_proto(tick * random.one_of({1, 5, 100}));
  }
  if (random.percent(30)) {
    settings.add_error_types("down");
  }
  if (random.percent(30)) {
    *settings.mutable_probe_timeout() = wire::to_proto(tick * random.one_of({1, 4, 30}));
  }
  return settings;
}

}  // namespace weir::simulation
