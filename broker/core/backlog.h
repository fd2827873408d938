#pragma once

#include <absl/container/btree_map.h>
#include <absl/functional/function_ref.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "broker/core/context.h"
#include "broker/core/lane.h"
#include "broker/core/meter.h"
#include "broker/core/reference.h"
#include "broker/core/types.h"

namespace weir::core {

/// One message in a backlog.
struct Located {
  Reference& reference;
  Entry& entry;
};

/// The messages of one queue, in order: a lane of ready and leased ones by position, and a lane of
/// retries by due time. It outlives a deleted queue until it has been swept.
class Backlog {
 public:
  Backlog(Context& context, QueueId id, Durability durability);

  void restore(const stored::Backlog& saved);
  void write_changes(storage::Batch& batch);

  /// Puts the messages at the tail.
  void append(Parcel parcel);
  /// Keeps the messages aside until `due`, when they regain their positions.
  void retry(Parcel parcel, Time due);
  /// Makes ready the retries that are due.
  void fall_due();
  /// When `fall_due` will next have work that no read or commit will announce.
  [[nodiscard]] Time next_due() const;

  /// Offers ready messages in order, leasing each that `accept` takes, until it refuses one.
  /// Returns false if it stopped for want of messages, or to wait for storage.
  bool offer(absl::FunctionRef<bool(Located)> accept);
  /// Offers only the message in memory that has failed least, so that a few bad ones at the head
  /// cannot fail every probe. Returns whether it was taken.
  bool offer_least_failed(absl::FunctionRef<bool(Located)> accept);
  /// The one that it would offer, unless that takes a read to tell.
  [[nodiscard]] std::optional<Located> least_failed() const;
  /// Leases a ready message out of its turn.
  void lease(Located message);

  /// Has the reference in that place, if there is one, brought into memory to stay.
  void recall(LaneKind kind, Place place) { lane_of(kind).recall(place); }
  /// Whether that is done, so that its messages can be found and removed. Ask until it is.
  [[nodiscard]] bool recalled(LaneKind kind, Place place);
  /// The message that the receipt names, unless it has since been settled or leased again. If the
  /// receipt is from an earlier core, its reference must have been recalled.
  [[nodiscard]] std::optional<Located> find(const Receipt& receipt) const;
  /// A leased message is ready again, in its old place.
  void put_back(Located message);
  void rewrite_history(Located message, HistoryPtr history);
  /// Takes a message out, which may destroy its reference.
  void remove(Located message, LaneKind kind = LaneKind::ready);
  void note_ack(const Receipt& receipt) {
    latest_acked_ = std::max(latest_acked_, {receipt.epoch, receipt.turn});
  }
  /// Drops the oldest messages that nobody holds until it takes at most `memory_bytes`, but never
  /// the newest. Returns how many.
  std::uint64_t drop_oldest(std::size_t memory_bytes);

  void loaded(const ForLane& purpose, const storage::ReadResult& result);
  void loaded(const ForReference& purpose, const storage::ReadResult& result);
  /// Lets go of all but a window that weighs `window_bytes`. With `keep_head`, the next message to
  /// deliver stays whatever it weighs.
  void shrink(std::size_t window_bytes, bool keep_head);
  /// Erases a page's worth of a deleted queue's references. True once nothing is left to do.
  bool sweep();

  [[nodiscard]] QueueId id() const { return id_; }
  [[nodiscard]] Durability durability() const { return durability_; }
  [[nodiscard]] const Lane& lane(LaneKind kind) const {
    return kind == LaneKind::ready ? ready_ : retrying_;
  }
  [[nodiscard]] std::uint64_t ready() const { return ready_.messages() - leased_; }
  [[nodiscard]] std::uint64_t leased() const { return leased_; }
  [[nodiscard]] std::uint64_t retrying() const { return retrying_.messages(); }
  [[nodiscard]] std::uint64_t messages() const { return ready_.messages() + retrying(); }
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }
  /// Whether something that was delivered after that turn has been acked.
  [[nodiscard]] bool acked_since(const stored::Turn& turn) const {
    return latest_acked_ > TurnId{turn.epoch(), turn.number()};
  }
  [[nodiscard]] const Meter& appended() const { return appended_; }
  [[nodiscard]] Time oldest_arrival() const {
    return std::min(ready_.oldest_arrival(), retrying_.oldest_arrival());
  }
  [[nodiscard]] bool next_is_suspect() const;
  /// Whether retries that may be due have yet to be read. They would go first.
  [[nodiscard]] bool overdue() const {
    return retrying_.head().order <= order_of(context_.now.time);
  }

 private:
  static std::uint64_t order_of(Time time) { return time.time_since_epoch().count(); }

  Lane& lane_of(LaneKind kind) { return kind == LaneKind::ready ? ready_ : retrying_; }
  Reference& add(Lane& lane, std::uint64_t order, Parcel parcel);
  void discard(Lane& lane, Reference& reference);
  /// Call the first before, and the second after, changing which entry of a reference waits first.
  void unindex(const Reference& reference);
  void index(Reference& reference);
  [[nodiscard]] bool head_in_memory() const;
  /// Whether the next message to deliver is known. If that takes a read, it is started.
  [[nodiscard]] bool find_head();
  [[nodiscard]] Reference* deliverable();
  /// Whether its messages are committed. If not, the queue is woken when they are.
  [[nodiscard]] bool is_visible(const Reference& reference);
  void read_ahead();

  Context& context_;
  const QueueId id_;
  const Durability durability_;
  Lane ready_;
  Lane retrying_;
  /// The ready lane's references in memory that have a waiting entry, by its position. Retries make
  /// references overlap, so the lane's own order is not enough.
  absl::btree_map<std::uint64_t, Reference*> waiting_;

  std::uint64_t leased_ = 0;
  std::uint64_t bytes_ = 0;
  std::uint64_t next_position_ = 0;
  std::uint64_t next_serial_ = 0;
  TurnId latest_acked_;
  Meter appended_;
};

}  // namespace weir::core
