#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "broker/core/backlog.h"
#include "broker/core/commands.h"
#include "broker/core/consumers.h"
#include "broker/core/context.h"
#include "broker/core/demand.h"
#include "broker/core/types.h"

namespace weir::core {

/// A backlog and its consumers, and the rules for what becomes of a message after a delivery.
class Queue {
 public:
  /// The message that has failed most since the queue's last ack, under a breaker.
  struct Stuck {
    MessageId id;
    std::uint32_t failures = 0;
    v1::Failure last_error;
  };

  struct Meters {
    Meter dead_lettered;
    Meter expired;
    Meter dropped;
    Meter duplicates;
  };

  Queue(Context& context, Breakers& breakers, std::string name, v1::QueueSettings settings,
        Backlog& backlog);

  void update(v1::QueueSettings settings);
  void set_paused(bool paused);
  /// While it awaits the disk, it neither delivers nor expires messages.
  void await_disk(bool awaits);
  /// While a purge of everything goes on, there are no leases, and nothing else takes messages out.
  void begin_purge();
  void end_purge();

  /// The message that the receipt is good for, if any.
  [[nodiscard]] std::optional<Located> find(const Receipt& receipt) const {
    return purging() || receipt.epoch > context_.epoch ? std::nullopt : backlog_.find(receipt);
  }
  /// `subscriber` is the one whose stream the settlement came on, if it is of this queue.
  [[nodiscard]] Result<> settle(const Receipt& receipt, const Settlement& settlement,
                                Consumer* subscriber);
  /// Dead-letters a message that nobody holds.
  [[nodiscard]] Result<> eject(Located message);
  /// Takes out a message that nobody holds.
  void discard(Located message, Moved::Cause cause);
  /// The broker has started, and consumers may be running some of the queue's messages.
  void await_reclaims();
  void leave(Consumer& consumer, bool abandoning);

  /// Ends the leases, waits and TTLs that have run out.
  void expire();
  /// Does all else that time or a change has made possible, and sets the queue's timer.
  void take_turn();
  /// Stores the retries that settling and expiry have gathered, and returns their dead letters.
  [[nodiscard]] std::vector<Parcel> finish_moves();

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const v1::QueueSettings& settings() const { return settings_; }
  [[nodiscard]] Backlog& backlog() const { return backlog_; }
  [[nodiscard]] Consumers& consumers() { return consumers_; }
  [[nodiscard]] const Consumers& consumers() const { return consumers_; }
  [[nodiscard]] Meters& meters() { return meters_; }
  [[nodiscard]] const Meters& meters() const { return meters_; }
  /// Whether it has a use for its next messages, and would only read them again if they left
  /// memory.
  [[nodiscard]] bool needs_head() const { return consumers_.anybody_waits() || overflows(); }
  [[nodiscard]] bool paused() const { return paused_; }
  [[nodiscard]] bool awaits_disk() const { return awaits_disk_; }
  [[nodiscard]] bool purging() const { return purges_ != 0; }
  [[nodiscard]] const std::optional<Stuck>& stuck() const { return stuck_; }
  [[nodiscard]] QueueId id() const { return backlog_.id(); }
  [[nodiscard]] bool persistent() const { return backlog_.durability() == Durability::persistent; }
  [[nodiscard]] bool temporary() const { return backlog_.durability() == Durability::temporary; }

 private:
  /// Messages of one reference that are going the same way.
  struct Move {
    std::pair<LaneKind, Place> from;
    /// When they are retried, or nothing for dead letters.
    std::optional<Time> due;
    Parcel parcel;
    std::size_t history_bytes = 0;
    /// That of its last message, encoded.
    std::string last_history;
  };

  void ack(Located message);
  [[nodiscard]] Result<> nack(Located message, const v1::Settlement& details);
  [[nodiscard]] Result<> extend(Entry& entry, const v1::Settlement& details);
  void release(Located message);
  void abandon(const Consumers::Expired& expired);
  /// Counts a failure of a leased message, and tells its holder's breaker if `against_breaker`.
  void count_failure(const Entry& entry, const v1::Failure& error, bool against_breaker);
  /// Spends an attempt, unless the failure is `against_breaker` and may be part of an outage.
  [[nodiscard]] stored::History after_failure(Located message, const v1::Failure& error,
                                              bool against_breaker);
  [[nodiscard]] bool used_up(const stored::History& history) const;
  void dead_letter(Located message, stored::History history, v1::DeadLetter::Cause cause);
  void move(Located message, stored::History history, std::optional<Time> due, Exit exit);
  void end_ttl(Located message);
  [[nodiscard]] bool overflows() const;
  void drop_overflow();
  void forget_if_stuck(Located message);

  Context& context_;
  const std::string name_;
  v1::QueueSettings settings_;
  Backlog& backlog_;
  Consumers consumers_;
  DemandReports demand_;
  std::vector<Move> moves_;
  Meters meters_;
  bool paused_ = false;
  bool awaits_disk_ = false;
  std::size_t purges_ = 0;
  std::optional<Stuck> stuck_;
  /// By a temporary queue, and not yet reported.
  std::uint64_t dropped_ = 0;
};

[[nodiscard]] tl::unexpected<v1::Error> lease_lost();
[[nodiscard]] tl::unexpected<v1::Error> not_a_receipt();

}  // namespace weir::core
