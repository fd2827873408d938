#include "tests/simulation/actors.h"

namespace weir::simulation {

void Operator::set_up() {
  for (const std::string& name : stage_.queues) {
    create_queue(name);
  }
  for (const std::string& name : stage_.topics) {
    create_topic(name);
    bind();
    bind();
    bind();
  }
}

void Operator::act() {
  Random& random = stage_.random;
  const std::uint64_t move = random.below(100);
  if (move < 40) {
    create_queue(random.pick(random.percent(97) ? stage_.queues : stage_.topics));
  } else if (move < 55) {
    create_topic(random.pick(random.percent(97) ? stage_.topics : stage_.queues));
  } else if (move < 75) {
    bind();
  } else if (move < 83) {
    unbind();
  } else if (move < 96) {
    v1::DeleteQueueRequest request;
    request.set_name(stage_.some_queue());
    stage_.world.open_and_send(request);
  } else {
    v1::DeleteTopicRequest request;
    request.set_name(random.pick(random.percent(70) ? stage_.topics : stage_.queues));
    stage_.world.open_and_send(request);
  }
}

void Operator::create_queue(const std::string& name) {
  Random& random = stage_.random;
  v1::CreateQueueRequest request;
  request.set_name(name);
  v1::QueueSettings& settings = *request.mutable_settings();
  if (random.percent(25)) {
    settings.set_transient(true);
  }
  if (random.percent(70)) {
    *settings.mutable_lease() = stage_.some_lease();
    settings.set_max_attempts(random.one_of({0, 1, 2, 3, 5}));
    const Duration backoff = tick * random.one_of({0, 1, 10});
    *settings.mutable_backoff() = wire::to_proto(backoff);
    *settings.mutable_max_backoff() = wire::to_proto(backoff * random.one_of({1, 3, 100}));
  }
  if (random.percent(40)) {
    settings.set_dead_letter(random.percent(60) ? random.pick(stage_.queues) : "dead");
  }
  if (random.percent(15)) {
    settings.set_max_messages(random.between(1, 30));
  }
  if (random.percent(15)) {
    settings.set_max_bytes(random.between(200, 3000));
  }
  stage_.world.open_and_send(request);
}

void Operator::create_topic(const std::string& name) {
  v1::CreateTopicRequest request;
  request.set_name(name);
  if (stage_.random.percent(30)) {
    request.mutable_settings()->set_unrouted(v1::TopicSettings::DROP);
  } else if (stage_.random.percent(40)) {
    request.mutable_settings()->set_unrouted_queue(stage_.some_queue());
  }
  stage_.world.open_and_send(request);
}

void Operator::bind() {
  v1::BindRequest request;
  request.set_topic(stage_.random.pick(stage_.topics));
  *request.mutable_binding() = stage_.some_filter();
  request.mutable_binding()->set_queue(stage_.some_queue());
  stage_.world.open_and_send(request);
}

void Operator::unbind() {
  v1::UnbindRequest request;
  request.set_topic(stage_.random.pick(stage_.topics));
  v1::Binding& binding = *request.mutable_binding();
  binding.set_queue(stage_.some_queue());
  const auto& topics = stage_.world.state().topics;
  if (const auto topic = topics.find(request.topic());
      topic != topics.end() && !topic->second.bindings.empty() && stage_.random.percent(80)) {
    const Binding& existing = stage_.random.pick(topic->second.bindings);
    binding.set_queue(existing.queue);
    binding.set_routing_key(existing.pattern);
    binding.mutable_where()->Add(existing.where.begin(), existing.where.end());
  }
  stage_.world.open_and_send(request);
}

}  // namespace weir::simulation
