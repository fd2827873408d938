#pragma once

#include <absl/container/btree_map.h>
#include <absl/functional/function_ref.h>

#include <cstdint>
#include <optional>

#include "broker/core/context.h"
#include "broker/core/reference.h"

namespace weir::core {

class Backlog;

/// Which message of a backlog's ready lane is delivered next, and the reads that that takes.
class Lineup {
 public:
  Lineup(Context& context, Backlog& backlog) : context_(context), backlog_(backlog) {}

  /// A reference has come into memory, or is about to leave it.
  void index(Reference& reference);
  void unindex(const Reference& reference);
  void clear() { waiting_.clear(); }
  void change(Located message, Entry::State state);

  /// Offers up to `most` messages in order, leasing each that `accept` takes, until it refuses one.
  /// Returns false if it stopped for want of messages, or to wait for storage.
  bool offer(std::uint64_t most, absl::FunctionRef<bool(Located)> accept);
  /// Offers only the message in memory that has failed least, so that a few bad ones at the head
  /// cannot fail every probe. Returns whether it was taken.
  bool offer_least_failed(absl::FunctionRef<bool(Located)> accept);
  /// The one that it would offer, unless that takes a read to tell.
  [[nodiscard]] std::optional<Located> least_failed() const;
  /// Offers that message, unless it awaits a read, a commit or its expiry.
  bool offer_one(Located message, absl::FunctionRef<bool(Located)> accept);
  /// Leases a message out of its order, under that turn, unless its group forbids that.
  [[nodiscard]] bool lease(Located message, std::uint64_t turn);
  /// For when `head` is unknown.
  void read_on();

  /// Whether the next message to deliver is known. If that takes a read, it is started.
  bool find_head();
  /// The first waiting message, unless that takes a read to tell.
  [[nodiscard]] std::optional<Located> head() const;
  /// Messages that are neither leased nor known to wait for their group.
  [[nodiscard]] std::uint64_t waiting() const;
  [[nodiscard]] std::uint64_t waiting_bytes() const;
  /// When the oldest of those came, or if that takes a read to tell, the backlog's oldest.
  [[nodiscard]] Time waiting_since() const;
  [[nodiscard]] std::uint64_t leased() const { return leased_; }
  /// Whether offering may come to something with no help but the store's.
  [[nodiscard]] bool has_prospects() const;
  [[nodiscard]] bool next_is_suspect() const;
  [[nodiscard]] bool short_of_groups() const;

 private:
  using Index = absl::btree_map<std::uint64_t, Reference*>;

  /// Passes over the priorities that have only new messages, which await their commit. Or a trickle
  /// of those, one for each commit, would keep all lower ones from idle consumers.
  [[nodiscard]] Index::const_iterator front() const;
  [[nodiscard]] Reference* deliverable();
  /// Whether its messages are committed. If not, the queue is woken when they are.
  [[nodiscard]] bool is_visible(const Reference& reference) const;
  void read_ahead();

  Context& context_;
  Backlog& backlog_;
  /// The references in memory that have a waiting entry, by its position. Retries and groups make
  /// references overlap, so the lane's own order is not enough.
  Index waiting_;
  std::uint64_t leased_ = 0;
  std::uint64_t blocked_ = 0;
  /// Of the leased and the blocked.
  std::uint64_t passed_bytes_ = 0;
};

}  // namespace weir::core
