#include "client/src/definitions.h"

#include "client/src/durations.h"
#include "client/src/enums.h"
#include "client/src/jobs.h"
#include "client/src/stats.h"

namespace weir::detail {
namespace {

/// Of a queue or a topic.
template <typename Settings, typename Proto>
void set_dedup(const Settings& settings, Proto& proto) {
  if (settings.dedup_window) {
    *proto.mutable_dedup_window() = to_proto(*settings.dedup_window);
  }
  if (settings.dedup_by_content) {
    proto.set_dedup_by_content(*settings.dedup_by_content);
  }
}

}  // namespace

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
  if (settings.delay) {
    *proto.mutable_delay() = to_proto(*settings.delay);
  }
  if (settings.ttl) {
    *proto.mutable_ttl() = to_proto(*settings.ttl);
  }
  if (settings.on_expiry) {
    proto.set_on_expiry(enum_to_proto<v1::QueueSettings::OnExpiry>(*settings.on_expiry));
  }
  if (settings.when_full) {
    proto.set_when_full(enum_to_proto<v1::QueueSettings::WhenFull>(*settings.when_full));
  }
  if (settings.single_active) {
    proto.set_single_active(*settings.single_active);
  }
  if (settings.rate_limit) {
    *proto.mutable_rate_limit() = to_proto(*settings.rate_limit);
  }
  if (settings.on_dead_letter) {
    proto.set_on_dead_letter(
        enum_to_proto<v1::QueueSettings::OnDeadLetter>(*settings.on_dead_letter));
  }
  set_dedup(settings, proto);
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
  set_dedup(settings, proto);
  return proto;
}

v1::Binding to_proto(const Binding& binding) {
  v1::Binding proto;
  proto.set_queue(binding.queue);
  proto.set_routing_key(binding.routing_key);
  proto.mutable_where()->Add(binding.where.begin(), binding.where.end());
  return proto;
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
                       .reclaim_grace = from_proto(settings.reclaim_grace()),
                       .delay = from_proto(settings.delay()),
                       .ttl = from_proto(settings.ttl()),
                       .on_expiry = enum_from_proto<OnExpiry>(settings.on_expiry()),
                       .when_full = enum_from_proto<WhenFull>(settings.when_full()),
                       .single_active = settings.single_active(),
                       .rate_limit = from_proto(settings.rate_limit()),
                       .dedup_window = from_proto(settings.dedup_window()),
                       .dedup_by_content = settings.dedup_by_content(),
                       .on_dead_letter = enum_from_proto<OnDeadLetter>(settings.on_dead_letter())},
          .temporary = queue.temporary(),
          .paused = queue.paused(),
          .ready = queue.ready(),
          .leased = queue.leased(),
          .delayed = queue.delayed(),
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
  info.settings.dedup_window = from_proto(topic.settings().dedup_window());
  info.settings.dedup_by_content = topic.settings().dedup_by_content();
  for (const v1::Binding& binding : topic.bindings()) {
    info.bindings.push_back({binding.queue(),
                             binding.has_routing_key() ? binding.routing_key() : "#",
                             {binding.where().begin(), binding.where().end()}});
  }
  return info;
}

}  // namespace weir::detail
