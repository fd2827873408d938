#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "broker/core/backlog.h"
#include "broker/core/commands.h"
#include "broker/core/consumers.h"
#include "broker/core/context.h"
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

  Queue(Context& context, Breakers& breakers, std::string name, v1::QueueSettings settings,
        Backlog& backlog);

  /// Refuses if the queue could not take one more message of this size on top of those that are
  /// about to be appended.
  [[nodiscard]] Result<> check_room(std::uint64_t size, std::uint64_t coming_messages,
                                    std::uint64_t coming_bytes) const;

  /// `subscriber` is the one whose stream the settlement came on, if it is of this queue.
  [[nodiscard]] Result<> settle(const Receipt& receipt, const Settlement& settlement,
                                Consumer* subscriber);
  /// Dead-letters a message that nobody holds.
  [[nodiscard]] Result<> eject(Located message, LaneKind lane);
  /// The broker has started, and consumers may be running some of the queue's messages.
  void await_reclaims();
  void leave(Consumer& consumer, bool abandoning);

  /// Ends the leases that have run out.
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
  [[nodiscard]] const Meter& dead_lettered() const { return dead_lettered_; }
  [[nodiscard]] const std::optional<Stuck>& stuck() const { return stuck_; }
  [[nodiscard]] QueueId id() const { return backlog_.id(); }
  [[nodiscard]] bool persistent() const { return backlog_.durability() == Durability::persistent; }
  [[nodiscard]] bool temporary() const { return backlog_.durability() == Durability::temporary; }

 private:
  /// Messages of one reference that are going the same way.
  struct Move {
    Place from;
    /// When they are retried, or nothing for dead letters.
    std::optional<Time> due;
    Parcel parcel;
    std::size_t history_bytes = 0;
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
  void dead_letter(Located message, stored::History history, v1::DeadLetter::Cause cause,
                   LaneKind lane = LaneKind::ready);
  void move(Located message, stored::History history, std::optional<Time> due,
            LaneKind lane = LaneKind::ready);

  Context& context_;
  const std::string name_;
  const v1::QueueSettings settings_;
  Backlog& backlog_;
  Consumers consumers_;
  std::vector<Move> moves_;
  Meter dead_lettered_;
  std::optional<Stuck> stuck_;
  /// By a temporary queue, and not yet reported.
  std::uint64_t dropped_ = 0;
};

[[nodiscard]] tl::unexpected<v1::Error> lease_lost();

}  // namespace weir::core
