#include "broker/core/catalog.h"

#include <algorithm>
#include <vector>

#include "broker/core/admission.h"
#include "broker/core/keys.h"
#include "broker/core/settings.h"
#include "proto/wire/text.h"

namespace weir::core {
namespace {

using wire::quote;

tl::unexpected<v1::Error> name_taken(std::string_view name, std::string_view kind) {
  return refuse(v1::WRONG_KIND,
                "{} is a {}, and queues and topics share their names; choose another", quote(name),
                kind);
}

Durability durability_of(const v1::QueueSettings& settings) {
  return settings.transient() ? Durability::transient : Durability::persistent;
}

}  // namespace

void Catalog::restore(const storage::Record& record) {
  const auto& [key, value] = record;
  switch (keys::kind_of(key)) {
    case keys::Kind::counters:
      next_id_ = keys::parse<stored::Counters>(key, value).next_id();
      return;
    case keys::Kind::queue: {
      const auto saved = keys::parse<stored::Queue>(key, value);
      if (saved.id() >= next_id_ || find_queue(QueueId{saved.id()}) != nullptr) {
        keys::throw_damage(key, "has an id that is not its own");
      }
      add_queue(saved.name(), QueueId{saved.id()}, saved.settings(),
                durability_of(saved.settings()))
          .set_paused(saved.paused());
      return;
    }
    case keys::Kind::topic: {
      const auto saved = keys::parse<stored::Topic>(key, value);
      topics_.try_emplace(saved.name(), saved.name(), saved.id(), saved.settings());
      return;
    }
    case keys::Kind::binding: {
      const auto saved = keys::parse<stored::Binding>(key, value);
      Topic* from = find_topic(saved.topic());
      Queue* to = find_queue(saved.binding().queue());
      auto route = Route::parse(saved.binding());
      if (from == nullptr || to == nullptr || !route) {
        keys::throw_damage(key, "is not a binding between a topic and a queue that exist");
      }
      from->bind(std::move(*route), {saved.id(), to, saved.binding()});
      return;
    }
    case keys::Kind::backlog: {
      const auto saved = keys::parse<stored::Backlog>(key, value);
      if (saved.id() >= next_id_) {
        keys::throw_damage(key, "has an id that is not its own");
      }
      add_backlog(QueueId{saved.id()}, Durability::persistent).restore(saved);
      if (Queue* queue = find_queue(QueueId{saved.id()})) {
        queue->await_reclaims();
      }
      context_.agenda.wake(QueueId{saved.id()});
      return;
    }
    case keys::Kind::group: {
      const auto saved = keys::parse<stored::Group>(key, value);
      Backlog* backlog = find_backlog(QueueId{saved.queue()});
      if (backlog == nullptr) {
        keys::throw_damage(key, "is a group of a queue that does not exist");
      }
      backlog->groups().restore(saved);
      return;
    }
    default:
      keys::throw_damage(key, "is of a kind that this version of Weir does not know");
  }
}

Result<Queue*> Catalog::create_queue(const std::string& name, const v1::QueueSettings& settings) {
  if (find_topic(name) != nullptr) {
    return name_taken(name, "topic");
  }
  if (find_queue(name) != nullptr) {
    return lasting_queue(name).and_then([&](Queue* existing) {
      return check_agreement("queue", name, settings, existing->settings()).map([&] {
        return existing;
      });
    });
  }
  const auto completed = check_name(name).and_then([&] { return complete(name, settings); });
  if (!completed) {
    return pass_on(completed);
  }
  return check_dead_letter(name, *completed)
      .and_then([&] { return completed->transient() ? check_not_needed(name, false) : Result<>(); })
      .map([&] { return &define_queue(name, *completed); });
}

Result<> Catalog::update_queue(Queue& queue, const v1::QueueSettings& changes) {
  const std::string& name = queue.name();
  const std::string old_target = queue.settings().dead_letter();
  auto settings = updated(name, queue.settings(), changes);
  if (!settings) {
    return pass_on(settings);
  }
  const Result<> fitting = check_suits_messages(queue, *settings).and_then([&] {
    return settings->dead_letter() == old_target ? Result<>() : check_dead_letter(name, *settings);
  });
  return fitting.map([&] {
    dead_letter_sources_.erase({old_target, name});
    dead_letter_sources_.emplace(settings->dead_letter(), name);
    queue.update(std::move(*settings));
    save(queue);
  });
}

void Catalog::set_paused(Queue& queue, bool paused) {
  queue.set_paused(paused);
  save(queue);
}

Result<> Catalog::check_dead_letter(const std::string& name, const v1::QueueSettings& settings) {
  const std::string& target = settings.dead_letter();
  if (const Queue* existing = find_queue(target);
      find_topic(target) != nullptr ||
      (existing != nullptr &&
       (existing->temporary() || (!existing->persistent() && !settings.transient())))) {
    return refuse(v1::INVALID_SETTING,
                  "dead letters of {} would go to {}, which is not a queue at least as durable; "
                  "set dead_letter to one that is",
                  quote(name), quote(target));
  }
  // Queues that do not exist yet will be made with the default. Past the longest name that a user
  // can give, the chain only grows.
  absl::btree_set<std::string> seen;
  for (std::string next = target; next.size() <= max_name_length && seen.insert(next).second;) {
    if (next == name) {
      return refuse(v1::INVALID_SETTING,
                    "dead letters of {} would come back to it by way of {}; set dead_letter to "
                    "another queue",
                    quote(name), quote(target));
    }
    const Queue* existing = find_queue(next);
    next = existing != nullptr ? existing->settings().dead_letter() : default_dead_letter(next);
  }
  return {};
}

Result<> Catalog::check_not_needed(const std::string& name, bool as_topic) {
  for (auto next = dead_letter_sources_.lower_bound({name, ""});
       next != dead_letter_sources_.end() && next->first == name; ++next) {
    if (as_topic || find_queue(next->second)->persistent()) {
      return refuse(v1::WRONG_KIND,
                    "{} is where the dead letters of queue {} go, so it cannot be a {}; choose "
                    "another name",
                    quote(name), quote(next->second), as_topic ? "topic" : "transient queue");
    }
  }
  return {};
}

Result<Queue*> Catalog::create_listener(Topic& topic, v1::Binding binding) {
  // The count is not stored, so a later core may repeat it. A receipt outlives its core, and must
  // not come to name a lasting queue.
  constexpr std::uint64_t above_lasting_ids = std::uint64_t{1} << 48;
  const std::uint64_t number = next_id_++;
  const QueueId id{above_lasting_ids + number};
  // No user can choose a name with a colon.
  binding.set_queue(fmt::format("listener:{:x}-{}", context_.epoch, number));
  auto route = Route::parse(binding);
  if (!route) {
    return pass_on(route);
  }
  v1::QueueSettings settings = complete(binding.queue(), v1::QueueSettings()).value();
  settings.set_transient(true);
  settings.set_max_message_bytes(wire::largest_message_bytes);
  settings.clear_dead_letter();
  Queue& queue = add_queue(binding.queue(), id, settings, Durability::temporary);
  topic.bind(std::move(*route), {0, &queue, std::move(binding)});
  return &queue;
}

void Catalog::delete_queue(Queue& queue) {
  const std::string name = queue.name();
  if (!queue.temporary()) {
    context_.journal.redefine().erase(keys::queue(name));
  }
  for (auto& [topic_name, topic] : topics_) {
    for (const Route& route : topic.routes_to(name)) {
      remove_route(topic, route);
    }
  }
  queue.consumers().dismiss(wire::make_error(
      v1::NAME_NOT_FOUND, queue.temporary() ? "the topic or its listener's queue was deleted"
                                            : fmt::format("queue {} was deleted", quote(name))));
  // Its backlog is swept on its next turns.
  context_.agenda.wake(queue.id());
  context_.agenda.wake_at(queue.id(), never);
  dead_letter_sources_.erase({queue.settings().dead_letter(), name});
  queue_of_.erase(queue.id());
  queues_.erase(name);
}

void Catalog::finish_moves(Queue& queue) {
  for (Parcel& parcel : queue.finish_moves()) {
    const Queue& target = dead_letter_queue(queue);
    if (target.persistent() && !parcel.stored) {
      parcel.stored = context_.chunks.store(std::move(parcel.in_memory));
      context_.spilled_bytes += context_.space_low ? parcel.stored->bytes : 0;
      // Nothing may stop a dead letter, so the queue that makes them is stopped instead.
      if (!has_room_to_spill() && !queue.awaits_disk()) {
        queue.await_disk(true);
        awaiting_disk_.push_back(queue.id());
      }
    }
    // Dead letters stand in order of arrival. Their own TTL and group act again after a redrive.
    for (Entry& entry : parcel.entries) {
      entry.expires = expiry_in(target, context_.now.time);
      entry.group = GroupId::none;
    }
    target.backlog().append(std::move(parcel));
  }
}

bool Catalog::has_room_to_spill() const {
  return context_.spilled_bytes <= context_.budgets.spill_bytes &&
         context_.chunks.uncommitted_bytes() <= context_.budgets.uncommitted_bytes;
}

void Catalog::resume_spills() {
  if (awaiting_disk_.empty() || !has_room_to_spill()) {
    return;
  }
  for (const QueueId id : std::exchange(awaiting_disk_, {})) {
    if (Queue* queue = find_queue(id)) {
      queue->await_disk(false);
    }
  }
}

Queue& Catalog::dead_letter_queue(const Queue& source) {
  // Creation refuses an unfit target, but cannot foresee every queue that is made here. Nothing may
  // stop a dead letter, so an unfit one is passed over.
  for (std::string name = source.settings().dead_letter();; name = default_dead_letter(name)) {
    Queue* existing = find_queue(name);
    if (existing != nullptr && (existing->persistent() || !source.persistent())) {
      return *existing;
    }
    if (existing == nullptr && find_topic(name) == nullptr) {
      v1::QueueSettings settings;
      settings.set_max_attempts(0);
      settings.set_max_message_bytes(source.settings().max_message_bytes());
      return define_queue(name, complete(name, settings).value());
    }
  }
}

Result<Topic*> Catalog::create_topic(const std::string& name, const v1::TopicSettings& settings) {
  if (find_queue(name) != nullptr) {
    return name_taken(name, "queue");
  }
  if (Topic* existing = find_topic(name)) {
    return check_agreement("topic", name, settings, existing->settings()).map([&] {
      return existing;
    });
  }
  const auto completed =
      check_name(name).and_then([&] { return check_not_needed(name, true); }).and_then([&] {
        return complete(settings);
      });
  if (!completed) {
    return pass_on(completed);
  }
  if (completed->has_unrouted_queue()) {
    if (const auto fallback = lasting_queue(completed->unrouted_queue()); !fallback) {
      return pass_on(fallback);
    }
  }
  stored::Topic saved;
  saved.set_name(name);
  saved.set_id(take_id());
  *saved.mutable_settings() = *completed;
  context_.journal.redefine().put(keys::topic(name), saved.SerializeAsString());
  return &topics_.try_emplace(name, name, saved.id(), *completed).first->second;
}

void Catalog::delete_topic(Topic& topic) {
  const std::string name = topic.name();
  context_.journal.redefine().erase(keys::topic(name));
  while (!topic.routes().empty()) {
    const auto& [route, bound] = *topic.routes().begin();
    if (bound.queue->temporary()) {
      delete_queue(*bound.queue);
    } else {
      remove_route(topic, Route(route));
    }
  }
  topics_.erase(name);
}

Result<> Catalog::bind(Topic& topic, const v1::Binding& binding) {
  const auto target = lasting_queue(binding.queue());
  auto route = target.and_then([&](Queue*) { return Route::parse(binding); });
  if (!route) {
    return pass_on(route);
  }
  if (topic.has(*route)) {
    return {};
  }
  return topic.check_room(binding).map([&] {
    stored::Binding saved;
    saved.set_id(take_id());
    saved.set_topic(topic.name());
    *saved.mutable_binding() = binding;
    context_.journal.redefine().put(keys::binding(saved.id()), saved.SerializeAsString());
    topic.bind(std::move(*route), {saved.id(), *target, binding});
  });
}

Result<> Catalog::unbind(Topic& topic, const v1::Binding& binding) {
  const auto route =
      lasting_queue(binding.queue()).and_then([&](Queue*) { return Route::parse(binding); });
  if (!route) {
    return pass_on(route);
  }
  if (!topic.has(*route)) {
    return refuse(v1::BINDING_NOT_FOUND,
                  "topic {} has no binding to {} with pattern {} and those conditions; give them "
                  "as the topic shows them",
                  quote(topic.name()), quote(route->queue), quote(route->pattern));
  }
  remove_route(topic, *route);
  return {};
}

void Catalog::remove_route(Topic& topic, const Route& route) {
  if (const Topic::Bound bound = topic.unbind(route); !bound.queue->temporary()) {
    context_.journal.redefine().erase(keys::binding(bound.id));
  }
}

Result<Queue*> Catalog::queue(std::string_view name) {
  if (Queue* found = find_queue(name)) {
    return found;
  }
  if (find_topic(name) != nullptr) {
    return refuse(v1::WRONG_KIND, "{} is a topic, and a queue is needed here", quote(name));
  }
  return not_found("queue", name);
}

Result<Queue*> Catalog::lasting_queue(std::string_view name) {
  auto found = queue(name);
  if (found && (*found)->temporary()) {
    return refuse(v1::WRONG_KIND, "{} is a temporary queue, which only its listener may use",
                  quote(name));
  }
  return found;
}

Result<Topic*> Catalog::topic(std::string_view name) {
  if (Topic* found = find_topic(name)) {
    return found;
  }
  if (find_queue(name) != nullptr) {
    return refuse(v1::WRONG_KIND, "{} is a queue, and a topic is needed here", quote(name));
  }
  return not_found("topic", name);
}

tl::unexpected<v1::Error> Catalog::not_found(std::string_view kind, std::string_view name) {
  return refuse(v1::NAME_NOT_FOUND, "there is no {} named {}; check the name, or create it first",
                kind, quote(name));
}

Queue* Catalog::find_queue(std::string_view name) {
  const auto found = queues_.find(name);
  return found == queues_.end() ? nullptr : &found->second;
}

Queue* Catalog::find_queue(QueueId id) const {
  const auto found = queue_of_.find(id);
  return found == queue_of_.end() ? nullptr : found->second;
}

Topic* Catalog::find_topic(std::string_view name) {
  const auto found = topics_.find(name);
  return found == topics_.end() ? nullptr : &found->second;
}

Destination Catalog::find_destination(std::string_view name) {
  const auto rule = [](std::uint64_t id, const auto& settings, bool persistent) {
    return DedupRule{id, wire::from_proto(settings.dedup_window()), settings.dedup_by_content(),
                     persistent};
  };
  if (Queue* queue = find_queue(name)) {
    return {queue, nullptr,
            rule(static_cast<std::uint64_t>(queue->id()), queue->settings(), queue->persistent())};
  }
  Topic* topic = find_topic(name);
  return {nullptr, topic,
          topic == nullptr ? DedupRule() : rule(topic->id(), topic->settings(), true)};
}

Backlog* Catalog::find_backlog(QueueId id) const {
  const auto found = backlogs_.find(id);
  return found == backlogs_.end() ? nullptr : found->second.get();
}

std::uint64_t Catalog::take_id() {
  stored::Counters counters;
  counters.set_next_id(next_id_ + 1);
  context_.journal.batch().put(keys::counters(), counters.SerializeAsString());
  return next_id_++;
}

Backlog& Catalog::add_backlog(QueueId id, Durability durability) {
  std::unique_ptr<Backlog>& backlog = backlogs_[id];
  if (!backlog) {
    backlog = std::make_unique<Backlog>(context_, id, durability);
  }
  return *backlog;
}

Queue& Catalog::add_queue(const std::string& name, QueueId id, const v1::QueueSettings& settings,
                          Durability durability) {
  Queue& queue =
      queues_.try_emplace(name, context_, breakers_, name, settings, add_backlog(id, durability))
          .first->second;
  queue_of_.emplace(id, &queue);
  dead_letter_sources_.emplace(settings.dead_letter(), name);
  return queue;
}

Queue& Catalog::define_queue(const std::string& name, const v1::QueueSettings& settings) {
  Queue& queue = add_queue(name, QueueId{take_id()}, settings, durability_of(settings));
  save(queue);
  return queue;
}

void Catalog::save(const Queue& queue) {
  stored::Queue saved;
  saved.set_name(queue.name());
  saved.set_id(static_cast<std::uint64_t>(queue.id()));
  *saved.mutable_settings() = queue.settings();
  saved.set_paused(queue.paused());
  context_.journal.redefine().put(keys::queue(queue.name()), saved.SerializeAsString());
}

}  // namespace weir::core
