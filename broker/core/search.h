#pragma once

#include <optional>

#include "broker/core/backlog.h"
#include "broker/core/context.h"

namespace weir::core {

/// Finds one message in a backlog by its id, a page at a time, and brings it into memory.
class Search {
 public:
  struct Found {
    LaneKind lane;
    Located message;
  };
  /// Empty if the backlog has no such message.
  using Outcome = std::optional<Found>;

  Search(CallerId caller, QueueId queue, MessageId id) : caller_(caller), queue_(queue), id_(id) {}

  /// Takes the result of the read that `step` made.
  void take_page(const Backlog& backlog, const storage::ReadResult& page);
  /// Nothing while it waits for a read.
  [[nodiscard]] std::optional<Outcome> step(Context& context, Backlog& backlog);

  [[nodiscard]] QueueId queue() const { return queue_; }

 private:
  void look_in_memory(const Backlog& backlog, Commit written_from);
  /// Notes where the reference is, and returns false, if it has the message.
  bool pass_over(LaneKind lane, const Reference& reference);

  CallerId caller_;
  QueueId queue_;
  MessageId id_;
  /// Retries come first, since they move to the other lane by themselves.
  LaneKind lane_ = LaneKind::retrying;
  Place cursor_;
  bool reading_ = false;
  /// The latest commit that the read is sure to see.
  Commit read_sees_ = 0;
  std::optional<std::pair<LaneKind, Place>> sighting_;
  bool recalling_ = false;
};

}  // namespace weir::core
