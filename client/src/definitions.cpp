#include "client/src/definitions.h"

#include "client/src/durations.h"
#include "client/src/stats.h"

namespace weir::detail {

v1::QueueSettings to_proto(const QueueSettings& settings) {
  v1::QueueSettings proto;
  if (settings.transient) {
    proto.set_transient(*settings.transient);
  }
  if (settings.lease) {
    *proto.mutable_lease() = to_proto(*settings.lease);
  }
  if (settings.max_attempts) {
    proto.set_max_attempts(*settings.max_attempts);
  }
  if (settings.backoff) {
    *proto.mutable_backoff() = to_proto(*settings.backoff);
  }
  if (settings.max_backoff) {
    *proto.mutable_max_backoff() = to_proto(*settings.max_backoff);
  }
  if (settings.dead_letter) {
    proto.set_dead_letter(*settings.dead_letter);
  }
  if (settings.max_message_bytes) {
    proto.set_max_message_bytes(*settings.max_message_bytes);
  }
  if (settings.max_messages) {
    proto.set_max_messages(*settings.max_messages);
  }
  if (settings.max_bytes) {
    proto.set_max_bytes(*settings.max_bytes);
  }
  if (settings.breaker != BreakerSettings()) {
    *proto.mutable_breaker() = to_proto(settings.breaker);
  }
  if (settings.reclaim_grace) {
    *proto.mutable_reclaim_grace() = to_proto(*settings.reclaim_grace);
  }
  return proto;
}

v1::TopicSettings to_proto(const TopicSettings& settings) {
  v1::TopicSettings proto;
  if (settings.unrouted) {
    proto.set_unrouted(*settings.unrouted == Unrouted::drop ? v1::TopicSettings::DROP
                                                            : v1::TopicSettings::REFUSE);
  } else if (settings.unrouted_queue) {
    proto.set_unrouted_queue(*settings.unrouted_queue);
  }
  return proto;
}

v1::Binding to_proto(const Binding& binding) {
  v1::Binding proto;
  proto.set_queue(binding.queue);
  proto.set_routing_key(binding.routing_key);
  proto.mutable_where()->Add(binding.where.begin(), binding.where.end());
  return proto;
}

v1::State to_proto(State state) {
  switch (state) {
    case State::leased:
      return v1::LEASED;
    case State::retrying:
      return v1::RETRYING;
    default:
      return v1::READY;
  }
}

QueueInfo from_proto(const v1::Queue& queue) {
  const v1::QueueSettings& settings = queue.settings();
  return {.name = queue.name(),
          .settings = {.transient = settings.transient(),
                       .lease = from_proto(settings.lease()),
                       .max_attempts = settings.max_attempts(),
                       .backoff = from_proto(settings.backoff()),
                       .max_backoff = from_proto(settings.max_backoff()),
                       .dead_letter = settings.dead_letter(),
                       .max_message_bytes = settings.max_message_bytes(),
                       .max_messages = settings.max_messages(),
                       .max_bytes = settings.max_bytes(),
                       .breaker = from_proto(settings.breaker()),
                       .reclaim_grace = from_proto(settings.reclaim_grace())},
          .temporary = queue.temporary(),
          .ready = queue.ready(),
          .leased = queue.leased(),
          .retrying = queue.retrying(),
          .bytes = queue.bytes(),
          .subscribers = queue.subscribers(),
          .stats = from_proto(queue.stats())};
}

TopicInfo from_proto(const v1::Topic& topic) {
  TopicInfo info{
      .name = topic.name(), .binding_count = topic.binding_count(), .listeners = topic.listeners()};
  if (topic.settings().has_unrouted_queue()) {
    info.settings.unrouted_queue = topic.settings().unrouted_queue();
  } else {
    const bool drops = topic.settings().unrouted() == v1::TopicSettings::DROP;
    info.settings.unrouted = drops ? Unrouted::drop : Unrouted::refuse;
  }
  for (const v1::Binding& binding : topic.bindings()) {
    info.bindings.push_back({binding.queue(),
                             binding.has_routing_key() ? binding.routing_key() : "#",
                             {binding.where().begin(), binding.where().end()}});
  }
  return info;
}

}  // namespace weir::detail
