#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "weir/breaker.h"
#include "weir/message.h"

namespace weir {

struct Meter {
  /// Since the broker started, or the queue or stream did.
  std::uint64_t total = 0;
  /// Over about the last five seconds.
  double per_second = 0;
};

struct Traffic {
  Meter delivered;
  Meter acked;
  /// Nacks, rejects and abandonments.
  Meter failed;
};

/// Why a queue has messages that are not being delivered.
struct Stall {
  /// "no_consumers", "circuit_open", "out_of_credit", "consumers_silent", "reclaim_grace",
  /// "suspect", "backing_off", "paused", "rate_limited", "groups_blocked", "group_limit",
  /// "purging", "handover", "awaiting_disk" or "batch_filling".
  std::string reason;
  /// For people.
  std::string message;
};

/// A message that keeps failing under a breaker. It spends no attempts while its queue has no acks.
struct StuckMessage {
  std::string id;
  std::uint32_t failures = 0;
  Failure last_error;
};

struct SubscriberInfo {
  std::string name;
  std::string address;
  std::uint32_t prefetch = 0;
  std::uint32_t leased = 0;
  std::uint64_t bytes = 0;
  /// Whether it let a lease run out and has not been heard from since.
  bool silent = false;
  /// Whether its queue is `single_active`, and another subscriber is the active one.
  bool standby = false;
  Traffic traffic;
  std::optional<BreakerInfo> breaker;
};

struct QueueStats {
  /// How long its oldest message has been in it, if it has one.
  std::optional<Duration> oldest_age;
  Meter published;
  Traffic traffic;
  Meter dead_lettered;
  /// Messages whose TTL ended, whether they were dead-lettered or dropped.
  Meter expired;
  /// Messages that it dropped to make room.
  Meter dropped;
  /// Publishes to it that were answered with `duplicate`.
  Meter duplicates;
  /// Groups that wait for a redrive or an operator.
  std::uint64_t held_groups = 0;
  /// For autoscalers: how many messages workers could be working on now. Those that are leased, and
  /// those that are ready unless more workers would get none of them.
  std::uint64_t demand = 0;
  std::optional<Stall> stall;
  std::optional<StuckMessage> stuck;
  /// The first 1,000. Left out in a list.
  std::vector<SubscriberInfo> subscribers;
};

}  // namespace weir
