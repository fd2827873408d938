#pragma once

#include <absl/functional/function_ref.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <utility>

#include "broker/core/backlog.h"
#include "broker/core/context.h"
#include "broker/core/filter.h"

namespace weir::core {

/// Visits, in steps, the messages that a backlog had at some moment and that pass a filter. It goes
/// lane by lane, and keeps the references that it is at in memory, so that a visit may remove them.
class Scan final : Backlog::Follower {
 public:
  struct Needs {
    /// Whether visits remove messages.
    bool holders = false;
    bool payloads = false;
    /// Whether to visit, perhaps again, those that move to where it has been.
    bool every_message = false;
  };
  enum class Verdict : std::uint8_t { go_on, not_now, enough };
  enum class Progress : std::uint8_t { waiting, more, over };

  /// It covers the references that entered before `cutoff`. Its reads are made for `number`.
  Scan(Context& context, Backlog& backlog, std::uint64_t number, Filter filter,
       std::uint64_t cutoff, Needs needs);
  Scan(const Scan&) = delete;
  Scan& operator=(const Scan&) = delete;
  ~Scan();

  /// A message that gets `not_now` is visited again.
  [[nodiscard]] Progress step(absl::FunctionRef<Verdict(Located)> visit);
  /// Whether the next step can begin without a read.
  [[nodiscard]] bool is_prepared() const;
  void take_page(const storage::ReadResult& page);

 private:
  using Spot = std::pair<LaneKind, Place>;

  void placed(const Reference& reference) override;
  void consider(const Reference& reference);
  /// Considers the references in memory from the cursor up to `end`, and moves the cursor on.
  void advance(Place end, std::size_t most_messages);
  void find_more();
  [[nodiscard]] bool can_visit(const Reference& reference) const;
  /// Whether its messages can be visited. If not, the reads that that takes are under way.
  [[nodiscard]] bool prepare(const Reference& reference);
  [[nodiscard]] Verdict visit_all(Reference& reference, absl::FunctionRef<Verdict(Located)> visit);
  void drop_first();

  Context& context_;
  Backlog& backlog_;
  const std::uint64_t number_;
  const Filter filter_;
  const std::uint64_t cutoff_;
  const Needs needs_;

  /// Where it has come to. It is over at the end of the last lane.
  Spot cursor_{all_lanes.front(), {}};
  bool reading_ = false;
  /// The references to visit, and the next entry of the first.
  std::deque<Spot> ahead_;
  std::size_t next_entry_ = 0;
  /// Messages looked at in this step.
  std::size_t work_ = 0;
};

}  // namespace weir::core
