#include <algorithm>

#include "broker/core/id_text.h"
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

void Operator::dead_letter() {
  Random& random = stage_.random;
  const State& state = stage_.world.state();
  v1::DeadLetterMessageRequest request;
  request.set_queue(stage_.some_queue());
  std::optional<core::MessageId> id;
  if (const auto queue = state.queues.find(request.queue());
      queue != state.queues.end() && !queue->second.copies.empty() && random.percent(60)) {
    id = random.pick(queue->second.copies).publication->id;
  } else if (!stage_.ids.empty()) {
    id =
        stage_
            .ids[stage_.ids.size() - 1 - random.below(std::min<std::size_t>(stage_.ids.size(), 8))];
  }
  // The copies of a fan-out may meet in a dead-letter queue, and then either could be taken.
  std::ptrdiff_t copies = 0;
  for (const auto& [name, queue] : state.queues) {
    const auto here = std::ranges::count_if(
        queue.copies, [&](const Copy& copy) { return copy.publication->id == id; });
    copies += here;
    if (here != 0 && !queue.temporary && random.percent(90)) {
      request.set_queue(name);
    }
  }
  if (id && copies <= 1) {
    request.set_id(std::string(core::IdText().of(*id)));
    stage_.world.open_and_send(request);
  }
}

void Operator::force_circuit() {
  using Request = v1::ForceCircuitRequest;
  Request request;
  request.set_name(stage_.random.pick(stage_.circuits));
  request.set_force(stage_.random.one_of(
      {Request::OPEN, Request::CLOSED, Request::RESET, Request::RESET, Request::RESET}));
  stage_.world.open_and_send(request);
}

void Operator::update() {
  v1::UpdateQueueRequest request;
  request.set_name(stage_.some_queue());
  *request.mutable_settings() = some_settings(true);
  stage_.world.open_and_send(request);
}

void Operator::pause() {
  Random& random = stage_.random;
  v1::ResumeQueueRequest resume;
  resume.set_name(stage_.some_queue());
  for (const auto& [name, queue] : stage_.world.state().queues) {
    if (queue.paused) {
      resume.set_name(name);
    }
  }
  v1::PauseQueueRequest pause;
  pause.set_name(stage_.some_queue());
  stage_.world.open_and_send(random.percent(30) ? core::Command(pause) : core::Command(resume));
}

void Operator::resume_group() {
  Random& random = stage_.random;
  v1::ResumeGroupRequest request;
  request.set_queue(stage_.some_queue());
  if (random.percent(30)) {
    request.set_all(true);
  } else {
    request.set_message_group(fmt::format("g{}", random.below(stage_.mix.group_names)));
  }
  stage_.world.open_and_send(request);
}

void Operator::unblock() {
  for (const auto& [name, queue] : stage_.world.state().queues) {
    if (queue.paused) {
      v1::ResumeQueueRequest request;
      request.set_name(name);
      stage_.world.open_and_send(request);
    }
    if (!queue.held_groups.empty()) {
      v1::ResumeGroupRequest request;
      request.set_queue(name);
      request.set_all(true);
      stage_.world.open_and_send(request);
    }
  }
  for (const auto& [name, open] : std::map(stage_.world.state().forced)) {
    v1::ForceCircuitRequest request;
    request.set_name(name);
    request.set_force(v1::ForceCircuitRequest::RESET);
    stage_.world.open_and_send(request);
  }
}

v1::QueueSettings Operator::some_settings(bool update) {
  Random& random = stage_.random;
  v1::QueueSettings settings;
  if (random.percent(update ? 3 : 25)) {
    settings.set_transient(true);
  }
  if (random.percent(70)) {
    *settings.mutable_lease() = stage_.some_lease();
    settings.set_max_attempts(random.one_of({0, 1, 2, 3, 5}));
    const Duration backoff = tick * random.one_of({0, 1, 10});
    *settings.mutable_backoff() = wire::to_proto(backoff);
    *settings.mutable_max_backoff() = wire::to_proto(backoff * random.one_of({1, 3, 100}));
  }
  if (random.percent(80)) {
    *settings.mutable_reclaim_grace() = wire::to_proto(tick * random.one_of({0, 0, 1, 4}));
  }
  if (random.percent(stage_.breaker_percent)) {
    *settings.mutable_breaker() = stage_.some_breaker();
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
  stage_.mix.add_settings(settings, update);
  return settings;
}

void Operator::create_queue(const std::string& name) {
  v1::CreateQueueRequest request;
  request.set_name(name);
  *request.mutable_settings() = some_settings(false);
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
  stage_.mix.add_settings(*request.mutable_settings());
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
