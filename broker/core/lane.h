#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>
#include <absl/functional/function_ref.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <utility>
#include <vector>

#include "broker/core/arrivals.h"
#include "broker/core/context.h"
#include "broker/core/reference.h"
#include "broker/core/types.h"

namespace weir::core {

enum class Durability : std::uint8_t { persistent, transient, temporary };

/// One ordered run of a queue's references, of which memory holds a window.
///
/// Every reference before the frontier is in memory. So is every reference that was delivered from,
/// or whose last change a read might not see yet. A lane that is not persistent is all in memory
/// and writes nothing.
class Lane {
 public:
  using References = absl::btree_map<Place, std::unique_ptr<Reference>>;

  Lane(Context& context, QueueId queue, LaneKind kind, Durability durability);
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;

  void restore(const stored::Backlog::Lane& saved);
  void write_changes(storage::Batch& batch, stored::Backlog::Lane& saved);

  Reference& insert(std::unique_ptr<Reference> reference);
  std::unique_ptr<Reference> extract(Reference& reference);
  /// Has the reference written again.
  void change(Reference& reference);
  /// One of its entries has become gone.
  void count_out(Reference& reference);
  void mark_delivered_from(Reference& reference);

  /// Asks for the next page, unless there is none or it has been asked for.
  void load_more();
  /// Returns the references that were not in memory before.
  std::vector<Reference*> loaded(Place from, const storage::ReadResult& result);
  /// Has the reference in that place, if there is one, read and then kept in memory.
  void recall(Place place);
  [[nodiscard]] bool is_recalling(Place place) const { return recalling_.contains(place); }
  /// Returns the reference, if it was not in memory before.
  Reference* recalled(Place place, const storage::ReadResult& result);
  /// Shrinks the window from its far end until it weighs at most `window_bytes`. It keeps whatever
  /// is before `keep_before`, and tells `leaving` of each reference that it lets go.
  void shrink(std::size_t window_bytes, Place keep_before,
              absl::FunctionRef<void(Reference&)> leaving);
  /// Forgets the erased references that no read can return any more.
  void forget_erased();

  /// For reading the lane without changing its window: a page that starts at `from`...
  [[nodiscard]] storage::Read page_from(Place from) const;
  /// ...and then the references that it covers as they are now, in order, until `visit` returns
  /// false. Returns where the next page starts, or `end_of_lane` if there is no need of one.
  Place visit_page(Place from, const storage::ReadResult& result,
                   absl::FunctionRef<bool(const Reference&)> visit) const;

  [[nodiscard]] const References& in_memory() const { return references_; }
  [[nodiscard]] Place frontier() const { return frontier_; }
  /// No reference is before this.
  [[nodiscard]] Place head() const;
  [[nodiscard]] std::uint64_t messages() const { return messages_; }
  /// When its oldest reference came into the queue, or a little before. `never` if it is empty.
  [[nodiscard]] Time oldest_arrival() const;
  [[nodiscard]] std::size_t memory() const { return own_.bytes(); }
  /// Whether so much has left it, in commits that are not yet durable, that more should wait.
  [[nodiscard]] bool far_ahead_of_disk() const;

 private:
  struct Erasure {
    Commit commit;
    Place place;
    std::uint64_t memory_before;
  };

  Reference& hold(std::unique_ptr<Reference> reference);
  std::unique_ptr<Reference> let_go(Reference& reference);
  [[nodiscard]] bool superseded(Place place) const;

  Context& context_;
  const QueueId queue_;
  const LaneKind kind_;
  const bool persistent_;
  Account& all_lanes_;

  References references_;
  Place frontier_ = end_of_lane;
  bool loading_ = false;
  absl::btree_set<Place> recalling_;
  std::uint64_t messages_ = 0;
  /// The ready lane is in order of arrival, so it need only remember its head's.
  Time head_arrived_;
  Arrivals retry_arrivals_;
  Account own_;
  /// Memory and payload bytes of the references that could be let go.
  std::size_t weight_ = 0;

  /// To be put, or erased if no longer in memory, by the open commit.
  absl::btree_set<Place> changed_;
  /// Erased references that a read may still return, and the same in order of commit.
  absl::btree_set<Place> erased_;
  std::deque<Erasure> erasures_;
  /// Of all that it has ever erased.
  std::uint64_t erased_memory_ = 0;
};

}  // namespace weir::core
