#include <algorithm>

#include "tests/simulation/model.h"
#include "tests/simulation/routing.h"

namespace weir::simulation {
namespace {

/// How a destination knows one message again.
struct Dedup {
  Originals* originals = nullptr;
  std::size_t key = 0;
  Duration window{};
  bool persistent = false;
};

std::optional<Dedup> dedup_at(State& state, const std::string& destination,
                              const Publication& publication) {
  if (publication.kind != core::Publish::Kind::plain) {
    return std::nullopt;
  }
  const v1::Message& message = *publication.message;
  const auto at = [&](auto& place, bool persistent) -> std::optional<Dedup> {
    const std::string& id = message.dedup_id();
    if (id.empty() && !place.settings.dedup_by_content()) {
      return std::nullopt;
    }
    return Dedup{&place.originals,
                 std::hash<std::string>()(id.empty() ? "body " + message.body() : "id " + id),
                 wire::from_proto(place.settings.dedup_window()), persistent};
  };
  if (const auto queue = state.queues.find(destination); queue != state.queues.end()) {
    return at(queue->second, queue->second.persistent());
  }
  const auto topic = state.topics.find(destination);
  return topic == state.topics.end() ? std::nullopt : at(topic->second, true);
}

std::set<v1::Reason> faults_of(const std::optional<v1::Message>& message) {
  std::set<v1::Reason> faults;
  if (!message || message->headers().contains("")) {
    faults.insert(v1::INVALID_MESSAGE);
  }
  if (message && ((message->has_delay() && message->has_due_time()) ||
                  (message->priority() != 0 && !message->message_group().empty()))) {
    faults.insert(v1::FEATURES_CONFLICT);
  }
  return faults;
}

}  // namespace

Model::Prospect Model::consider(const std::string& destination, const Publication& publication,
                                const std::map<std::string, Amount>& coming) {
  Prospect prospect{faults_of(publication.message)};
  if (!prospect.refusals.empty()) {
    return prospect;
  }
  if (const auto dedup = dedup_at(state, destination, publication)) {
    if (const auto found = dedup->originals->find(dedup->key);
        found != dedup->originals->end() && found->second.expires > now_.time) {
      prospect.original = found->second;
      return prospect;
    }
    prospect.persistent = dedup->persistent;
  }
  auto names = route(state, destination, *publication.message);
  if (!names) {
    return {{names.error()}};
  }
  prospect.queues = std::move(*names);
  for (const std::string& name : prospect.queues) {
    const Queue& queue = state.queues.at(name);
    prospect.refusals.merge(
        objections(queue, publication, coming.contains(name) ? coming.at(name) : Amount()));
    prospect.persistent |= queue.persistent();
    prospect.transient |= !queue.persistent() && !queue.temporary;
  }
  return prospect;
}

std::set<v1::Reason> Model::objections(const Queue& queue, const Publication& publication,
                                       Amount coming) {
  const v1::Message& message = *publication.message;
  const bool grouped = !message.message_group().empty();
  std::set<v1::Reason> reasons;
  if (queue.is_too_much(Amount::of(publication))) {
    reasons.insert(v1::MESSAGE_TOO_LARGE);
  }
  if ((queue.drops_oldest() && (grouped || message.priority() != 0)) ||
      (queue.holds_groups() && grouped && message.has_ttl())) {
    reasons.insert(v1::FEATURES_CONFLICT);
  }
  const Amount growth = coming + Amount::of(publication);
  const Amount after = queue.amount() + growth;
  if (!queue.drops_oldest() && queue.is_too_much({growth.messages > 0 ? after.messages : 0,
                                                  growth.bytes > 0 ? after.bytes : 0})) {
    reasons.insert(v1::QUEUE_FULL);
  }
  return reasons;
}

void Model::store(const std::string& destination, const PublicationPtr& publication,
                  const Prospect& prospect, Revision revision) {
  const v1::Message& message = *publication->message;
  if (const auto dedup = dedup_at(state, destination, *publication)) {
    const Original original{publication->id, now_.time + dedup->window, revision};
    if (!dedup->originals->insert_or_assign(dedup->key, original).second) {
      trace_.reach("dedup window over");
    }
  }
  for (const std::string& name : prospect.queues) {
    Queue& queue = state.queues.at(name);
    const Time ready =
        message.has_due_time()
            ? std::max(now_.time, now_.from_wall(wire::from_proto(message.due_time())))
            : now_.time +
                  wire::from_proto(message.has_delay() ? message.delay() : queue.settings.delay());
    Copy copy{.publication = publication, .revision = revision};
    if (ready > now_.time) {
      copy.delayed_until = ready;
    }
    place(queue, copy, ready);
    if (publication->kind == core::Publish::Kind::request) {
      copy.history.request = true;
      copy.expires = std::min(copy.expires, now_.time + wire::from_proto(message.ttl()));
    }
    enter(queue, std::move(copy));
  }
  if (prospect.queues.size() > 1) {
    trace_.reach("fan-out");
  }
}

void Model::place(const Queue& queue, Copy& copy, Time ready) {
  const v1::Message& message = *copy.publication->message;
  if (const Duration ttl = wire::from_proto(queue.settings.ttl()); ttl != Duration(0)) {
    copy.expires = ready + ttl;
  }
  if (copy.is_dead_letter()) {
    return;
  }
  if (message.has_ttl()) {
    copy.expires = std::min(copy.expires, ready + wire::from_proto(message.ttl()));
  }
  if (!queue.temporary) {
    copy.priority = message.priority();
    copy.group = message.message_group();
  }
}

Copy& Model::enter(Queue& queue, Copy copy) {
  take_tail(queue, copy);
  copy.entered = copy.stay = copy.position;
  queue.entrants->push_back(copy.publication->id);
  queue.entrant_count = queue.entrants->size();
  return queue.copies.emplace_back(std::move(copy));
}

void Model::take_tail(Queue& queue, Copy& copy) {
  copy.position = copy.version = ++state.counter;
  copy.wave = wave_;
  copy.arrived = now_.time;
  queue.arrival_times += std::exchange(queue.last_arrival, now_.time) != now_.time ? 1 : 0;
}

}  // namespace weir::simulation
