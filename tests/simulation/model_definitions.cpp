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

template <typename Settings>
Settings overlay(Settings settings, const Settings& given) {
  make_way(settings, given);
  settings.MergeFrom(given);
  return settings;
}

bool conflicts(const v1::QueueSettings& settings) {
  return settings.on_dead_letter() == v1::QueueSettings::HOLD_GROUP &&
         wire::from_proto(settings.ttl()) != Duration(0);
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
    // A breaker with a threshold of 0, or a rate with a count of 0, is as good as none.
    const auto plainly = [](v1::QueueSettings settings) {
      if (settings.breaker().has_threshold() && settings.breaker().threshold() == 0) {
        settings.clear_breaker();
      }
      if (settings.rate_limit().count() == 0) {
        settings.clear_rate_limit();
      }
      return settings;
    };
    return agree(plainly(overlay(plainly(actual), request.settings())), plainly(actual));
  }
  const v1::QueueSettings settings = overlay(default_settings(name), request.settings());
  if (const Refusal refusal =
          conflicts(settings) ? v1::FEATURES_CONFLICT : check_dead_letter(name, settings)) {
    return refusal;
  }
  if (settings.transient() && takes_dead_letters(name, false)) {
    return v1::WRONG_KIND;
  }
  add_queue(name, settings);
  redefine();
  return {};
}

Refusal Model::apply(const v1::UpdateQueueRequest& request) {
  const std::string& name = request.name();
  if (const Refusal refusal = need_queue(name)) {
    return refusal;
  }
  Queue& queue = state.queues.at(name);
  v1::QueueSettings settings = queue.settings;
  if (request.settings().has_breaker()) {
    settings.clear_breaker();
  }
  settings = overlay(settings, request.settings());
  if (settings.transient() != queue.settings.transient()) {
    return v1::INVALID_SETTING;
  }
  const auto is_unsuited = [after = Queue{.settings = settings}](const Copy& copy) {
    return (after.drops_oldest() && (!copy.group.empty() || copy.priority != 0)) ||
           (after.holds_groups() && !copy.group.empty() && copy.expires != core::never);
  };
  if (conflicts(settings) || std::ranges::any_of(queue.copies, is_unsuited)) {
    return v1::FEATURES_CONFLICT;
  }
  if (settings.dead_letter() != queue.settings.dead_letter() && check_dead_letter(name, settings)) {
    return v1::INVALID_SETTING;
  }
  if (agree(settings.rate_limit(), queue.settings.rate_limit())) {
    queue.rate_changed = ++state.counter;
  }
  queue.settings = settings;
  if (!queue.holds_groups()) {
    resume_groups(queue);
  }
  refit_breakers(name);
  redefine();
  return {};
}

Refusal Model::check_dead_letter(const std::string& name, const v1::QueueSettings& settings) const {
  constexpr int longest_chain = 20;
  std::string next = settings.dead_letter();
  if (state.topics.contains(next) || (state.queues.contains(next) && !settings.transient() &&
                                      !state.queues.at(next).persistent())) {
    return v1::INVALID_SETTING;
  }
  for (int length = 0; length < longest_chain && next != name; ++length) {
    next = state.queues.contains(next) ? state.queues.at(next).settings.dead_letter()
                                       : fmt::format("{}.dead", next);
  }
  return next == name ? Refusal(v1::INVALID_SETTING) : Refusal();
}

Refusal Model::set_paused(const std::string& name, bool paused) {
  if (const Refusal refusal = need_queue(name)) {
    return refusal;
  }
  state.queues.at(name).paused = paused;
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
  if (state.topics.contains(name)) {
    const v1::TopicSettings& actual = state.topics.at(name).settings;
    return agree(overlay(actual, request.settings()), actual);
  }
  v1::TopicSettings settings;
  settings.set_unrouted(v1::TopicSettings::REFUSE);
  settings.mutable_dedup_window()->set_seconds(600);
  settings.set_dedup_by_content(false);
  settings = overlay(settings, request.settings());
  if (state.queues.contains(name) || takes_dead_letters(name, true)) {
    return v1::WRONG_KIND;
  }
  if (settings.has_unrouted_queue() && need_queue(settings.unrouted_queue())) {
    return need_queue(settings.unrouted_queue());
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

Refusal Model::apply(const v1::CreateBucketRequest& request) {
  if (state.buckets.contains(request.name())) {
    const v1::BucketSettings& actual = state.buckets.at(request.name()).settings;
    return agree(overlay(actual, request.settings()), actual);
  }
  v1::BucketSettings settings;
  settings.set_transient(false);
  settings.mutable_ttl();
  state.buckets[request.name()] = {++state.counter, overlay(settings, request.settings())};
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
  Queue& queue = state.queues[name] = {++state.counter, overlay(default_settings(name), given)};
  const core::Budgets roomy;
  queue.paged = budgets_.window_bytes < roomy.window_bytes ||
                budgets_.reference_bytes < roomy.reference_bytes;
  return queue;
}

void Model::remove_queue(const std::string& name) {
  for (auto& [caller, consumer] : consumers_) {
    if (consumer.queue == name) {
      consumer.results.clear();
    }
  }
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
  state.cancel_jobs(name);
  state.queues.erase(name);
}

}  // namespace weir::simulation
