#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <list>
#include <optional>
#include <string>
#include <utility>

#include "broker/core/commands.h"
#include "broker/core/meter.h"
#include "broker/core/reference.h"
#include "broker/core/types.h"

namespace weir::core {

class Breaker;
class Consumers;

struct BatchTerms {
  std::uint32_t size = wire::default_batch_size;
  std::uint64_t bytes = wire::default_prefetch_bytes;
  Duration wait = wire::default_batch_wait;
  bool by_group = false;
};

/// What a subscriber or a receive asks for.
struct Terms {
  /// In batches, if it takes those.
  std::uint32_t prefetch = 1;
  std::uint64_t prefetch_bytes = wire::default_prefetch_bytes;
  /// Until the queue is known, it may be zero, for the queue's own.
  Duration lease{};
  /// What it asked for, and what that comes to in its queue.
  std::optional<v1::BreakerSettings> own_breaker;
  std::optional<v1::BreakerSettings> breaker;
  Duration handler_timeout = wire::default_handler_timeout;
  /// Set for a receive, which is answered once, at this time if not before.
  std::optional<Time> wait_until;
  std::string subscriber_id;
  std::string name;
  std::string address;
  std::optional<BatchTerms> batch;
  bool follows_demand = false;

  [[nodiscard]] bool gathers() const { return batch && batch->by_group; }
};

[[nodiscard]] Result<Terms> terms_of(const Subscribe& command);
[[nodiscard]] Result<Terms> terms_of(const v1::ReceiveRequest& request, Time now);
[[nodiscard]] std::optional<v1::BreakerSettings> breaker_for(const Terms& terms,
                                                             const v1::QueueSettings& settings);
[[nodiscard]] Result<> check_prefetch(std::uint32_t prefetch);

struct Consumer {
  /// What has become of a batch that it holds some of.
  struct Batch {
    std::uint32_t held = 0;
    bool acked = false;
    /// The type of a failure that its breaker counts.
    std::optional<std::string> failure;
  };

  CallerId id{};
  Terms terms;
  Consumers* peers = nullptr;
  /// Null if it has none.
  Breaker* breaker = nullptr;

  std::uint32_t held = 0;
  std::uint64_t held_bytes = 0;
  /// The references in which it holds messages, and how many in each.
  absl::btree_map<Place, std::pair<Reference*, std::uint32_t>> holds;
  /// By turn.
  absl::flat_hash_map<std::uint64_t, Batch> batches;
  /// It gets nothing else meanwhile.
  bool holds_suspect = false;
  /// It let a lease run out and has not been heard from since.
  bool silent = false;
  /// Set once its stream has broken, to whether it held just one. It then only
  /// keeps its messages for a new stream to reclaim.
  std::optional<bool> broke_holding_one;

  /// When it was last sent a frame, and how many it then held.
  Time served;
  std::uint32_t held_when_served = 0;
  /// How many messages it has shown that it gets through in a moment.
  std::uint32_t mouthful = 1;

  /// It has shown no receipt of this turn or a later one.
  std::uint64_t unseen_turn = 0;
  /// The turn of its latest probe.
  std::uint64_t probed = 0;
  /// No lease of its, nor its wait, ends before this.
  Time timer = never;
  std::optional<std::list<Consumer*>::iterator> in_line;
  Traffic traffic;

  /// It has acked all that it held.
  void note_pace(Time now);

  [[nodiscard]] bool is_receive() const { return terms.wait_until.has_value(); }
  [[nodiscard]] bool broken() const { return broke_holding_one.has_value(); }
  [[nodiscard]] bool is_subscribed() const { return !is_receive() && !broken(); }
  /// Whether its call awaits replies.
  [[nodiscard]] bool listens() const { return is_receive() ? terms.prefetch != 0 : !broken(); }
  [[nodiscard]] bool has_credit() const {
    const bool room = terms.batch ? batches.size() < terms.prefetch && held < wire::max_prefetch &&
                                        held_bytes < terms.prefetch_bytes
                                  : held < terms.prefetch;
    return room && !silent && !holds_suspect && !broken();
  }
  /// Whether what it holds could be blamed for what happens to it. A group's batch stays together.
  [[nodiscard]] bool holds_one() const {
    return (terms.gathers() ? batches.size() : held) == 1 && !silent;
  }
  [[nodiscard]] bool lacks_bytes_for(const Entry& entry) const {
    return held != 0 && held_bytes + entry.size > terms.prefetch_bytes;
  }
  [[nodiscard]] bool must_be_idle_for(const Entry& entry) const {
    return held != 0 && entry.suspect();
  }
};

}  // namespace weir::core
