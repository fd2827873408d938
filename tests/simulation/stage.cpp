#include "tests/simulation/actors.h"
#include "tests/simulation/routing.h"

namespace weir::simulation {

std::string Stage::some_queue() {
  if (!world.state().queues.empty() && random.percent(60)) {
    if (const auto& [name, queue] = random.pick(world.state().queues); !queue.temporary) {
      return name;
    }
  }
  return random.pick(random.percent(97) ? queues : topics);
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

}  // namespace weir::simulation
