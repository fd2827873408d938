#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "broker/core/backlog.h"
#include "broker/core/commands.h"
#include "broker/core/context.h"
#include "broker/core/filter.h"

namespace weir::core {

/// One page of a look into a queue. It reads what it needs for itself, in steps, and disturbs
/// neither the queue's window nor the cache.
class Peek {
 public:
  [[nodiscard]] static Result<Peek> start(CallerId caller, QueueId queue,
                                          const v1::PeekRequest& request, const Now& now);

  /// Goes on with the result of its last read, if it made one. Returns the page once it is whole,
  /// and otherwise has made another read.
  [[nodiscard]] std::optional<Delivered> step(Context& context, const Backlog& backlog,
                                              std::optional<storage::ReadResult> result);

  [[nodiscard]] QueueId queue() const { return queue_; }

 private:
  /// Due time, group or, in the ready lane, zero; and position. So the parked come after the
  /// others.
  using Rank = std::pair<std::uint64_t, std::uint64_t>;

  struct Found {
    Rank rank;
    ChunkId stored;
    ChunkPtr in_memory;
    std::uint16_t slot = 0;
    std::uint32_t size = 0;
    HistoryPtr history;
    Sighting sighting;
  };

  /// Looks at what it can of the lane without a read.
  void enter_lane(const Context& context, const Lane& lane);
  [[nodiscard]] bool find_messages(Context& context, const Backlog& backlog,
                                   const std::optional<storage::ReadResult>& result);
  /// Returns false once no later reference can have a message for this page.
  bool consider(const Reference& reference, const Now& now);
  [[nodiscard]] bool fetch_payloads(Context& context, std::optional<storage::ReadResult> result);

  CallerId caller_{};
  QueueId queue_{};
  v1::State state_ = v1::READY;
  Filter filter_;
  std::size_t page_size_ = 0;
  /// How many to find. More than a page, if their payloads will rule some out.
  std::size_t candidates_ = 0;
  Rank from_;

  /// Where the search goes on, or `end_of_lane` when it is over.
  LaneKind lane_ = LaneKind::ready;
  Place cursor_;
  /// In order. One more than the candidates, to tell whether there is a next.
  std::vector<Found> found_;
  std::size_t fetched_ = 0;
  std::vector<ChunkId> reading_;
  Delivered page_;
};

}  // namespace weir::core
