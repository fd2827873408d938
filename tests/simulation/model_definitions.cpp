#include <algorithm>

#include "tests/simulation/model.h"

namespace weir::simulation {
namespace {

v1::QueueSettings default_settings(const std::string& name) {
  v1::QueueSettings settings;
  settings.set_transient(false);
  settings.mutable_lease()->set_seconds(30);
  settings.set_max_attempts(20);
  settings.mutable_backoff()->set_seconds(1);
  settings.mutable_max_backoff()->set_seconds(300);
  settings.set_dead_letter(name + ".dead");
  settings.set_max_message_bytes(wire::mib);
  settings.set_max_messages(0);
  settings.set_max_bytes(0);
  settings.mutable_reclaim_grace()->set_seconds(1);
  settings.mutable_delay();
  settings.mutable_ttl();
  settings.set_on_expiry(v1::QueueSettings::DEAD_LETTER);
  settings.set_when_full(v1::QueueSettings::REFUSE);
  settings.set_single_active(false);
  settings.mutable_rate_limit()->mutable_period()->set_seconds(1);
  settings.mutable_dedup_window()->set_seconds(600);
  settings.set_dedup_by_content(false);
  settings.set_on_dead_letter(v1::QueueSettings::MOVE_ON);
  return settings;
}

/// Clears what a merge would mix with the given value, rather than replace by it.
void make_way(google::protobuf::Message& settings, const google::protobuf::Message& given) {
  const auto* reflection = given.GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection->ListFields(given, &fields);
  for (const auto* field : fields) {
    if (field->message_type() == v1::BreakerSettings::descriptor()) {
      make_way(*reflection->MutableMessage(&settings, field), reflection->GetMessage(given, field));
    } else {
      reflection->ClearField(&settings, field);
    }
  }
}

v1::QueueSettings overlay(v1::QueueSettings settings, const v1::QueueSettings& given) {
  make_way(settings, given);
  settings.MergeFrom(given);
  return settings;
}

template <typename Settings>
Refusal agree(const Settings& wanted, const Settings& actual) {
  return wanted.SerializeAsString() == actual.SerializeAsString() ? Refusal() : v1::SETTINGS_DIFFER;
}

}  // namespace

Refusal Model::apply(const v1::CreateQueueRequest& request) {
  const std::string& name = request.name();
  if (state.topics.contains(name)) {
    return v1::WRONG_KIND;
  }
  if (state.queues.contains(name)) {
    const v1::QueueSettings& actual = state.queues.at(name).settings;
    // A breaker with a threshold of 0 is as good as none.
    const auto plainly = [](v1::QueueSettings settings) {
      if (settings.breaker().has_threshold() && settings.breaker().threshold() == 0) {
        settings.clear_breaker();
      }
      return settings;
    };
    return agree(plainly(overlay(plainly(actual), request.settings())), plainly(actual));
  }
  const v1::QueueSettings settings = overlay(default_settings(name), request.settings());
  std::string next = settings.dead_letter();
  if (state.topics.contains(next) || (state.queues.contains(next) && !settings.transient() &&
                                      !state.queues.at(next).persistent())) {
    return v1::INVALID_SETTING;
  }
  while (state.queues.contains(next)) {
    next = state.queues.at(next).settings.dead_letter();
  }
  if (next == name) {
    return v1::INVALID_SETTING;
  }
  if (settings.transient() && takes_dead_letters(name, false)) {
    return v1::WRONG_KIND;
  }
  add_queue(name, settings);
  redefine();
  return {};
}

Refusal Model::apply(const v1::DeleteQueueRequest& request) {
  if (const Refusal refusal = need_queue(request.name())) {
    return refusal;
  }
  if (!state.queues.at(request.name()).copies.empty()) {
    trace_.reach("backlog deleted");
  }
  remove_queue(request.name());
  redefine();
  return {};
}

Refusal Model::apply(const v1::CreateTopicRequest& request) {
  const std::string& name = request.name();
  v1::TopicSettings settings = request.settings();
  const bool given = settings.has_unrouted() || settings.has_unrouted_queue();
  settings.mutable_dedup_window()->set_seconds(600);
  settings.set_dedup_by_content(false);
  if (state.topics.contains(name)) {
    return given ? agree(settings, state.topics.at(name).settings) : Refusal();
  }
  if (state.queues.contains(name) || takes_dead_letters(name, true)) {
    return v1::WRONG_KIND;
  }
  if (settings.has_unrouted_queue() && need_queue(settings.unrouted_queue())) {
    return need_queue(settings.unrouted_queue());
  }
  if (!given) {
    settings.set_unrouted(v1::TopicSettings::REFUSE);
  }
  state.topics[name].settings = settings;
  redefine();
  return {};
}

Refusal Model::apply(const v1::DeleteTopicRequest& request) {
  if (const Refusal refusal = need_topic(request.name())) {
    return refusal;
  }
  const auto deleted = state.topics.extract(request.name());
  for (const Binding& listener : deleted.mapped().listeners) {
    remove_queue(listener.queue);
  }
  redefine();
  return {};
}

Refusal Model::apply(const v1::BindRequest& request) {
  for (const Refusal refusal :
       {need_topic(request.topic()), need_queue(request.binding().queue())}) {
    if (refusal) {
      return refusal;
    }
  }
  if (state.topics.at(request.topic()).bindings.insert(Binding::from(request.binding())).second) {
    redefine();
  }
  return {};
}

Refusal Model::apply(const v1::UnbindRequest& request) {
  for (const Refusal refusal :
       {need_topic(request.topic()), need_queue(request.binding().queue())}) {
    if (refusal) {
      return refusal;
    }
  }
  if (state.topics.at(request.topic()).bindings.erase(Binding::from(request.binding())) == 0) {
    return v1::BINDING_NOT_FOUND;
  }
  redefine();
  return {};
}

Refusal Model::need_queue(const std::string& name) const {
  if (state.queues.contains(name)) {
    return {};
  }
  return state.topics.contains(name) ? v1::WRONG_KIND : v1::NAME_NOT_FOUND;
}

Refusal Model::need_topic(const std::string& name) const {
  if (state.topics.contains(name)) {
    return {};
  }
  return state.queues.contains(name) ? v1::WRONG_KIND : v1::NAME_NOT_FOUND;
}

bool Model::takes_dead_letters(const std::string& name, bool of_transient_too) const {
  return std::ranges::any_of(state.queues, [&](const auto& named) {
    const Queue& source = named.second;
    return source.settings.dead_letter() == name && (source.persistent() || of_transient_too);
  });
}

Queue& Model::add_queue(const std::string& name, const v1::QueueSettings& given) {
  Queue& queue = state.queues[name] = {++counter_, overlay(default_settings(name), given)};
  const core::Budgets roomy;
  queue.paged = budgets_.window_bytes < roomy.window_bytes ||
                budgets_.reference_bytes < roomy.reference_bytes;
  return queue;
}

void Model::remove_queue(const std::string& name) {
  for (Copy& copy : state.queues.at(name).copies) {
    end_lease(copy);
  }
  for (auto next = consumers_.begin(); next != consumers_.end();) {
    const auto& [caller, consumer] = *next++;
    if (consumer.queue == name) {
      if (listens(caller)) {
        dismissed_.emplace_back(caller, v1::NAME_NOT_FOUND);
      }
      remove_consumer(caller);
    }
  }
  const auto leads_here = [&](const Binding& binding) { return binding.queue == name; };
  for (auto& [topic_name, topic] : state.topics) {
    std::erase_if(topic.bindings, leads_here);
    std::erase_if(topic.listeners, leads_here);
  }
  state.queues.erase(name);
}

}  // namespace weir::simulation
