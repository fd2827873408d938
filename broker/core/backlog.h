#pragma once

#include <absl/functional/function_ref.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "broker/core/arrivals.h"
#include "broker/core/context.h"
#include "broker/core/expiries.h"
#include "broker/core/groups.h"
#include "broker/core/lane.h"
#include "broker/core/lineup.h"
#include "broker/core/meter.h"
#include "broker/core/reference.h"
#include "broker/core/types.h"

namespace weir::core {

/// The messages of one queue, in their lanes, and the moves between those. It outlives a deleted
/// queue until it has been swept.
class Backlog {
 public:
  /// Is told of each reference that takes a new place.
  class Follower {
   public:
    virtual void placed(const Reference& reference) = 0;

   protected:
    ~Follower() = default;
  };

  Backlog(Context& context, QueueId id, Durability durability);

  void restore(const stored::Backlog& saved);
  void write_changes(storage::Batch& batch);

  /// New messages take the tail of their priority, now or when `due`.
  void append(Parcel parcel, std::uint32_t priority = 0, Time due = {});
  /// A new message takes the position that its group has kept for it.
  void append_at(Parcel parcel, std::uint64_t position);
  /// Keeps the messages aside until `due`, when they regain their positions.
  void retry(Parcel parcel, Time due);
  /// Makes ready the retries that are due, and a step's worth of delayed messages, of which it
  /// tells.
  void fall_due(absl::FunctionRef<void(MessageId)> delay_over);
  /// When `fall_due` will next have work that no read, commit or round will announce.
  [[nodiscard]] Time next_due() const;

  /// Has the ready reference in that place, if there is one, brought into memory to stay.
  void recall(Place place) { lane(LaneKind::ready).recall(place); }
  /// Whether that is done, so that its messages can be found and removed. Ask until it is.
  [[nodiscard]] bool recalled(Place where);
  /// The message that the receipt names, unless it has since been settled or leased again. If the
  /// receipt is from an earlier core, its reference must have been recalled.
  [[nodiscard]] std::optional<Located> find(const Receipt& receipt) const;
  /// The first to have entered of those at the heads of the lanes that nobody holds. If that takes
  /// a read to tell or to remove, it is started.
  [[nodiscard]] std::optional<Located> find_oldest();
  /// A leased message is ready again, in its old place.
  void put_back(Located message);
  void rewrite_history(Located message, HistoryPtr history);
  /// Takes a message out, which may destroy its reference. That must be `counted`.
  void remove(Located message, Exit exit);
  void note_ack(const Receipt& receipt) {
    latest_acked_ = std::max(latest_acked_, {receipt.epoch, receipt.turn});
  }

  void loaded(const ForLane& purpose, const storage::ReadResult& result);
  void loaded(const ForReference& purpose, const storage::ReadResult& result);
  void loaded(const ForGroup& purpose, const storage::ReadResult& result) {
    groups_.loaded(purpose, result);
  }
  void loaded(const ForExpiries& purpose, const storage::ReadResult& result) {
    expiries_.loaded(purpose, result);
  }
  /// Lets go of all but a window that weighs `window_bytes`. With `keep_head`, the next message of
  /// each lane stays whatever it weighs.
  void shrink(std::size_t window_bytes, bool keep_head);
  /// Erases a page's worth of a deleted queue's references. True once nothing is left to do.
  bool sweep();

  // For its own parts, and for scans.
  Reference& add(LaneKind kind, Place where, Parcel parcel);
  /// As `remove`, but its group is not told.
  void take_out(Located message);
  /// Gives a counted reference another chunk, which has its messages in the same slots.
  void swap_chunk(Reference& reference, Chunks::Pin chunk);
  /// Moves a reference to its positions in the ready lane.
  void make_ready(Reference& reference);
  /// Brings a reference that was just read into memory, unless memory knows better.
  void adopt(LaneKind kind, const storage::Record& record);
  void add_follower(Follower& follower) { followers_.push_back(&follower); }
  void remove_follower(Follower& follower) { std::erase(followers_, &follower); }

  [[nodiscard]] QueueId id() const { return id_; }
  [[nodiscard]] Durability durability() const { return durability_; }
  [[nodiscard]] Lane& lane(LaneKind kind) { return lanes_[static_cast<std::size_t>(kind)]; }
  [[nodiscard]] const Lane& lane(LaneKind kind) const {
    return lanes_[static_cast<std::size_t>(kind)];
  }
  [[nodiscard]] Lineup& lineup() { return lineup_; }
  [[nodiscard]] const Lineup& lineup() const { return lineup_; }
  [[nodiscard]] Groups& groups() { return groups_; }
  [[nodiscard]] const Groups& groups() const { return groups_; }
  [[nodiscard]] Expiries& expiries() { return expiries_; }

  [[nodiscard]] std::uint64_t ready() const {
    return lane(LaneKind::ready).messages() + lane(LaneKind::parked).messages() - leased();
  }
  [[nodiscard]] std::uint64_t leased() const { return lineup_.leased(); }
  [[nodiscard]] std::uint64_t retrying() const { return lane(LaneKind::retrying).messages(); }
  [[nodiscard]] std::uint64_t delayed() const { return lane(LaneKind::delayed).messages(); }
  [[nodiscard]] std::uint64_t messages() const {
    return ready() + leased() + retrying() + delayed();
  }
  [[nodiscard]] std::uint64_t bytes() const {
    return lanes_[0].bytes() + lanes_[1].bytes() + lanes_[2].bytes() + lanes_[3].bytes();
  }
  /// Its stored references, and the sum over them of their chunks' sizes.
  [[nodiscard]] std::uint64_t references() const { return references_; }
  [[nodiscard]] std::uint64_t chunk_bytes() const { return chunk_bytes_; }
  /// Messages with a group or a priority.
  [[nodiscard]] std::uint64_t ordered() const { return ordered_; }
  [[nodiscard]] std::uint64_t expiring_in_groups() const { return expiring_in_groups_; }
  [[nodiscard]] std::size_t memory() const;
  /// Every message that it has now entered before this, and no later one will.
  [[nodiscard]] std::uint64_t next_serial() const { return next_serial_; }
  [[nodiscard]] bool is_newest(const Reference& reference) const {
    return reference.entered == last_entered_;
  }
  /// Whether something that was delivered after that turn has been acked.
  [[nodiscard]] bool acked_since(const stored::Turn& turn) const {
    return latest_acked_ > TurnId{turn.epoch(), turn.number()};
  }
  [[nodiscard]] const Meter& appended() const { return appended_; }
  /// Of the messages that are not delayed. `never` if there is none.
  [[nodiscard]] Time oldest_arrival() const { return arrivals_.oldest(); }
  /// Whether messages of that lane that may be due have yet to be made ready. Retries would go
  /// first.
  [[nodiscard]] bool overdue(LaneKind kind = LaneKind::retrying) const {
    const Place head = lane(kind).head();
    return head.order != end_of_lane.order && time_at(head.order) <= context_.now.time;
  }
  [[nodiscard]] bool far_ahead_of_disk() const {
    return std::ranges::any_of(lanes_, &Lane::far_ahead_of_disk);
  }

 private:
  /// Returns the serial with which the messages enter.
  std::uint64_t enter(Parcel& parcel);
  /// `change` is 1 or -1.
  void count(const Entry& entry, std::int64_t change);
  void count(Chunks::Known& chunk, int change);
  void take_tail(Parcel& parcel, std::uint32_t priority);
  /// The first reference of a lane that is in order of time, if it is due and in memory.
  [[nodiscard]] Reference* first_due(LaneKind kind);
  Reference& place(LaneKind kind, std::unique_ptr<Reference> reference);
  void discard(Reference& reference);

  Context& context_;
  const QueueId id_;
  const Durability durability_;
  Expiries expiries_{context_, *this};
  std::array<Lane, all_lanes.size()> lanes_;
  Lineup lineup_{context_, *this};
  Groups groups_{context_, *this};
  Arrivals arrivals_;
  std::vector<Follower*> followers_;

  std::uint64_t references_ = 0;
  std::uint64_t chunk_bytes_ = 0;
  std::uint64_t ordered_ = 0;
  std::uint64_t expiring_in_groups_ = 0;
  std::uint64_t next_position_ = 0;
  std::uint64_t next_serial_ = 0;
  std::uint64_t last_entered_ = 0;
  TurnId latest_acked_;
  Meter appended_;
};

}  // namespace weir::core
