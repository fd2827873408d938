#include "broker/core/stats.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "broker/core/id_text.h"
#include "proto/wire/text.h"

namespace weir::core {
namespace {

v1::Stall stall(v1::Stall::Cause reason, std::string message) {
  v1::Stall stalled;
  stalled.set_reason(reason);
  stalled.set_message(std::move(message));
  return stalled;
}

v1::Stall stall_behind(const Breaker& breaker, Time now) {
  const std::string& circuit = breaker.settings().circuit();
  const v1::Breaker state = breaker.describe();
  std::string how = "half open, and waits for a probe to succeed";
  if (state.forced()) {
    how = "forced open; reset it to go on";
  } else if (state.state() == v1::Breaker::OPEN) {
    how = fmt::format("open, and will be probed in {} s",
                      std::chrono::ceil<std::chrono::seconds>(breaker.timer() - now).count());
  }
  return stall(
      v1::Stall::CIRCUIT_OPEN,
      fmt::format("{} is {}",
                  circuit.empty() ? "a consumer's breaker" : "circuit " + wire::quote(circuit),
                  how));
}

/// For a queue that has ready messages, and consumers that would take them.
std::optional<v1::Stall> stall_of_supply(const Queue& queue) {
  const Consumers& consumers = queue.consumers();
  const Lineup& lineup = queue.backlog().lineup();
  if (consumers.rate_limited()) {
    return stall(v1::Stall::RATE_LIMITED,
                 "it has delivered all that its rate_limit allows for now");
  }
  if (consumers.on_hold()) {
    return stall(v1::Stall::RECLAIM_GRACE,
                 "the broker has just started, and consumers may reclaim what they were running");
  }
  if (consumers.handing_over()) {
    return stall(v1::Stall::HANDOVER,
                 "the active subscriber waits for another consumer to let go of its messages");
  }
  if (lineup.short_of_groups()) {
    return stall(v1::Stall::GROUP_LIMIT,
                 "the namespace has as many groups under way as it may, so no other starts until "
                 "one ends; look for groups that are retrying or held");
  }
  if (consumers.next_batch() != never) {
    return stall(v1::Stall::BATCH_FILLING, "its subscribers wait for a batch to be full or due");
  }
  if (!lineup.has_prospects()) {
    const std::uint64_t held = queue.backlog().groups().held();
    return stall(v1::Stall::GROUPS_BLOCKED,
                 held == 0
                     ? "every ready message waits behind an earlier one of its group"
                     : fmt::format("every ready message waits for its group; {} held for a "
                                   "redrive or an operator",
                                   held == 1 ? "1 group is" : fmt::format("{} groups are", held)));
  }
  if (lineup.next_is_suspect()) {
    return stall(v1::Stall::SUSPECT,
                 "the next message may have crashed consumers, and waits for one that holds "
                 "nothing else");
  }
  return std::nullopt;
}

std::optional<v1::Stall> stall_of(const Queue& queue, Time now) {
  const Backlog& backlog = queue.backlog();
  if (queue.purging()) {
    return stall(v1::Stall::PURGING, "it is being purged");
  }
  if (queue.paused()) {
    return stall(v1::Stall::PAUSED, "it is paused; resume it to go on");
  }
  if (queue.awaits_disk() && backlog.ready() != 0) {
    return stall(v1::Stall::AWAITING_DISK,
                 "its dead letters go to a disk that is nearly full or far behind; consume from "
                 "persistent queues, or free space");
  }
  if (backlog.ready() == 0) {
    if (backlog.leased() != 0 || backlog.retrying() == 0) {
      return std::nullopt;
    }
    return stall(v1::Stall::BACKING_OFF, "every message has failed, and waits to be retried");
  }
  bool any = false;
  bool in_line = false;
  bool working = false;
  const Breaker* tripped = nullptr;
  for (const auto& [id, consumer] : queue.consumers().all()) {
    if (consumer.broken()) {
      continue;
    }
    any = true;
    if (queue.consumers().on_standby(consumer)) {
      continue;
    }
    in_line = in_line || consumer.in_line;
    if (const Breaker* breaker = consumer.breaker; breaker != nullptr && !breaker->closed()) {
      tripped = tripped == nullptr || breaker->timer() < tripped->timer() ? breaker : tripped;
    } else {
      working = working || !consumer.silent;
    }
  }
  if (!any) {
    return stall(v1::Stall::NO_CONSUMERS, "it has no consumers");
  }
  if (!working && tripped != nullptr) {
    return stall_behind(*tripped, now);
  }
  if (!working) {
    return stall(v1::Stall::CONSUMERS_SILENT,
                 "its consumers let their leases run out, and may be frozen");
  }
  if (!in_line) {
    return stall(v1::Stall::OUT_OF_CREDIT, "its consumers are busy, and take no more for now");
  }
  return stall_of_supply(queue);
}

v1::Subscriber describe(const Consumer& consumer, Time now) {
  v1::Subscriber subscriber;
  subscriber.set_subscriber_id(consumer.terms.subscriber_id);
  subscriber.set_name(consumer.terms.name);
  subscriber.set_address(consumer.terms.address);
  subscriber.set_prefetch(consumer.terms.prefetch);
  subscriber.set_leased(consumer.held);
  subscriber.set_bytes(consumer.held_bytes);
  subscriber.set_silent(consumer.silent);
  subscriber.set_standby(consumer.peers->on_standby(consumer));
  *subscriber.mutable_traffic() = consumer.traffic.describe(now);
  if (consumer.breaker != nullptr) {
    *subscriber.mutable_breaker() = consumer.breaker->describe();
  }
  return subscriber;
}

v1::QueueStats stats_of(const Queue& queue, Time now) {
  const Backlog& backlog = queue.backlog();
  v1::QueueStats stats;
  if (backlog.oldest_arrival() != never) {
    *stats.mutable_oldest_age() = wire::to_proto(now - std::min(now, backlog.oldest_arrival()));
  }
  *stats.mutable_published() = backlog.appended().describe(now);
  *stats.mutable_traffic() = queue.consumers().traffic().describe(now);
  *stats.mutable_dead_lettered() = queue.meters().dead_lettered.describe(now);
  *stats.mutable_expired() = queue.meters().expired.describe(now);
  *stats.mutable_dropped() = queue.meters().dropped.describe(now);
  *stats.mutable_duplicates() = queue.meters().duplicates.describe(now);
  stats.set_held_groups(backlog.groups().held());
  stats.set_demand(demand_of(queue));
  if (auto stalled = stall_of(queue, now)) {
    *stats.mutable_stall() = std::move(*stalled);
  }
  if (const auto& stuck = queue.stuck()) {
    v1::StuckMessage& message = *stats.mutable_stuck();
    message.set_id(std::string(IdText().of(stuck->id)));
    message.set_failures(stuck->failures);
    *message.mutable_last_error() = stuck->last_error;
  }
  return stats;
}

}  // namespace

v1::Queue describe(const Queue& queue, Time now, bool with_subscribers) {
  const Backlog& backlog = queue.backlog();
  v1::Queue described;
  described.set_name(queue.name());
  *described.mutable_settings() = queue.settings();
  described.set_temporary(queue.temporary());
  described.set_ready(backlog.ready());
  described.set_leased(backlog.leased());
  described.set_retrying(backlog.retrying());
  described.set_delayed(backlog.delayed());
  described.set_paused(queue.paused());
  described.set_bytes(backlog.bytes());
  described.set_subscribers(queue.consumers().subscribers());
  v1::QueueStats& stats = *described.mutable_stats() = stats_of(queue, now);
  std::size_t bytes = 0;
  for (const auto& [id, consumer] : queue.consumers().all()) {
    if (!with_subscribers || std::cmp_equal(stats.subscribers_size(), wire::max_page_size) ||
        bytes > wire::stock_frame_bytes) {
      break;
    }
    if (consumer.is_subscribed()) {
      bytes += (*stats.add_subscribers() = describe(consumer, now)).ByteSizeLong();
    }
  }
  return described;
}

}  // namespace weir::core
