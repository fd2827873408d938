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
  Queue(Context& context, std::string name, v1::QueueSettings settings, Backlog& backlog);

  /// Refuses if the queue could not take one more message of this size on top of those that are
  /// about to be appended.
  [[nodiscard]] Result<> check_room(std::uint64_t size, std::uint64_t coming_messages,
                                    std::uint64_t coming_bytes) const;

  [[nodiscard]] Result<> settle(const Receipt& receipt, const Settlement& settlement);
  void leave(Consumer& consumer, bool abandoning);

  /// Ends the leases that have run out.
  void expire();
  /// Does all else that time or a change has made possible, and sets the queue's timer.
  void take_turn();
  /// Stores the retries that settling and expiry have gathered, and returns their dead letters.
  [[nodiscard]] std::vector<Parcel> finish_moves();

  [[nodiscard]] v1::Queue describe() const;
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const v1::QueueSettings& settings() const { return settings_; }
  [[nodiscard]] Backlog& backlog() const { return backlog_; }
  [[nodiscard]] Consumers& consumers() { return consumers_; }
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

  [[nodiscard]] Result<> nack(Located message, const v1::Settlement& details);
  [[nodiscard]] Result<> extend(Entry& entry, const v1::Settlement& details);
  void release(Located message);
  void abandon(const std::vector<Located>& messages, bool all_it_had, std::string_view cause);
  /// Spends an attempt.
  [[nodiscard]] static stored::History after_failure(const Entry& entry, const v1::Failure& error);
  [[nodiscard]] bool used_up(const stored::History& history) const;
  void dead_letter(Located message, stored::History history, v1::DeadLetter::Cause cause);
  void move(Located message, stored::History history, std::optional<Time> due);

  Context& context_;
  const std::string name_;
  const v1::QueueSettings settings_;
  Backlog& backlog_;
  Consumers consumers_;
  std::vector<Move> moves_;
  /// By a temporary queue, and not yet reported.
  std::uint64_t dropped_ = 0;
};

[[nodiscard]] tl::unexpected<v1::Error> lease_lost();

}  // namespace weir::core
