#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>
#include <absl/functional/function_ref.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "broker/core/context.h"
#include "broker/core/expiries.h"
#include "broker/core/reference.h"
#include "broker/core/types.h"

namespace weir::core {

enum class Durability : std::uint8_t { persistent, transient, temporary };

/// One ordered run of a queue's references, of which memory holds a window.
///
/// Every reference before the frontier is in memory. So is every reference that is pinned or kept,
/// or whose last change a read might not see yet. A lane that is not persistent is all in memory
/// and writes nothing.
class Lane {
 public:
  using References = absl::btree_map<Place, std::unique_ptr<Reference>>;

  Lane(Context& context, QueueId queue, LaneKind kind, Durability durability, Expiries& expiries);
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;

  void restore(const stored::Backlog::Lane& saved);
  void write_changes(storage::Batch& batch, stored::Backlog::Lane& saved);

  Reference& insert(std::unique_ptr<Reference> reference);
  std::unique_ptr<Reference> extract(Reference& reference);
  /// Has the reference written again.
  void change(Reference& reference);
  /// One of its entries has become gone.
  void count_out(Located message);
  /// Keeps it in memory for as long as it is in the lane.
  void pin(Reference& reference);
  /// Keeps whichever reference is in that place in memory, between the two calls.
  void keep(Place place) { kept_.insert(place); }
  void unkeep(Place place) { kept_.erase(kept_.find(place)); }

  /// Asks for the next page, unless there is none or it has been asked for.
  void load_more();
  /// Its records must be adopted first.
  void loaded(Place from, const storage::ReadResult& result);
  /// Brings a reference that was just read into memory. Null if memory knows better.
  Reference* adopt(const storage::Record& record);
  /// Has the reference in that place, if there is one, read and then pinned.
  void recall(Place place);
  [[nodiscard]] bool is_recalling(Place place) const { return recalling_.contains(place); }
  void recalled(Place place);
  /// Reads the holders of this reference's chunk, and of those after it.
  void count_holders_from(Place place);
  /// Shrinks the window from its far end until it weighs at most `window_bytes`. It keeps whatever
  /// is before `keep_before`, and tells `leaving` of each reference that it lets go.
  void shrink(std::size_t window_bytes, Place keep_before,
              absl::FunctionRef<void(Reference&)> leaving);
  /// Forgets the erased references that no read can return any more.
  void forget_erased();

  /// For reading the lane without changing its window: a page that starts at `from`...
  [[nodiscard]] storage::Read page_from(Place from) const {
    return page(from, end_of_lane, context_.budgets.page_bytes);
  }
  /// ...and then the references that it covers as they are now, in order, until `visit` returns
  /// false. Returns where the next page starts, or `end_of_lane` if there is no need of one.
  Place visit_page(Place from, const storage::ReadResult& result,
                   absl::FunctionRef<bool(const Reference&)> visit) const;

  [[nodiscard]] storage::Read page(Place from, Place to, std::size_t bytes) const;
  /// Where the page after this one starts, or `end_of_lane`.
  [[nodiscard]] static Place place_after(const storage::ReadResult& result);

  [[nodiscard]] const References& in_memory() const { return references_; }
  /// Null if it is not in memory.
  [[nodiscard]] Reference* find(Place place) const;
  /// Null if the lane is empty, or its first reference has yet to be read.
  [[nodiscard]] Reference* first() const {
    return head() == frontier_ ? nullptr : references_.begin()->second.get();
  }
  [[nodiscard]] Place frontier() const { return frontier_; }
  /// No reference is before this.
  [[nodiscard]] Place head() const;
  [[nodiscard]] std::uint64_t messages() const { return messages_; }
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }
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
  [[nodiscard]] bool was_erased(Place place) const;

  Context& context_;
  const QueueId queue_;
  const LaneKind kind_;
  const bool persistent_;
  Account& all_lanes_;
  Expiries& expiries_;

  References references_;
  /// Acks come in runs for one reference.
  mutable Reference* last_found_ = nullptr;
  Place frontier_ = end_of_lane;
  bool loading_ = false;
  absl::btree_set<Place> recalling_;
  absl::btree_multiset<Place> kept_;
  std::uint64_t messages_ = 0;
  std::uint64_t bytes_ = 0;
  Account own_;
  /// Memory and payload bytes of the references that could be let go.
  std::size_t weight_ = 0;
  /// The readable commit and the window of the last `shrink`, if it passed over many references
  /// that await a later commit. Until one changes or more is read, another would be in vain.
  std::optional<std::pair<Commit, std::size_t>> shrunk_for_;

  /// What the open commit puts, if it is still in memory.
  std::vector<Place> changed_;
  /// How many of the last `erasures_` are the open commit's.
  std::size_t unwritten_erasures_ = 0;
  /// Erased references that a read may still return, and the same in order of commit. A parked
  /// reference's place can be filled and erased again meanwhile.
  absl::btree_multiset<Place> erased_;
  std::deque<Erasure> erasures_;
  /// Of all that it has ever erased.
  std::uint64_t erased_memory_ = 0;
};

}  // namespace weir::core
