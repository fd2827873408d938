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

v1::Message Stage::some_plain_message() {
  v1::Message message;
  while (!message.ParseFromString(some_message()) ||
         (message.priority() != 0 && !message.message_group().empty())) {
  }
  message.mutable_headers()->erase("");
  message.mutable_headers()->erase("weight");
  message.clear_dedup_id();
  message.clear_due_time();
  return message;
}

v1::Filter Stage::some_selection(const std::string& queue) {
  const auto found = world.state().queues.find(queue);
  return found == world.state().queues.end()
             ? v1::Filter()
             : simulation::some_selection(random, found->second, world.now());
}

std::string Stage::some_key() {
  return random.one_of({"w", "x", "x", "x/1", "x/2", "y"});
}

core::Write Stage::some_write(std::deque<std::string>& texts) {
  using enum core::Write::Action;
  const std::string& bucket = texts.emplace_back(some_bucket());
  const std::string& key = texts.emplace_back(some_key());
  core::Write write{bucket, key, random.one_of({put, put, put, put, erase, check})};
  if (write.action == put) {
    // Past 2 KiB a value has a record of its own.
    std::string& value = texts.emplace_back(fmt::format("v{}", ++labels));
    value.resize(random.one_of({0, 8, 8, 8, 100, 2048, 2049, 3000}), ' ');
    write.value = value;
    if (random.percent(30)) {
      write.ttl = tick * random.one_of({0, 1, 3, 40});
    }
  }
  if (const auto& buckets = world.state().buckets; buckets.contains(bucket) && random.percent(40)) {
    const Entry entry = buckets.at(bucket).find(key);
    const std::uint64_t right = entry.lives(world.now().time) ? entry.revision : 0;
    write.if_revision = random.one_of<std::uint64_t>({right, right, right, entry.revision, 0});
  }
  return write;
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
