#include "broker/core/peek.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "broker/core/keys.h"
#include "broker/core/settings.h"

namespace weir::core {

Result<Peek> Peek::start(CallerId caller, QueueId queue, const v1::PeekRequest& request,
                         const Now& now) {
  v1::Filter filter = request.filter();
  filter.set_state(filter.has_state() ? filter.state() : v1::READY);
  Checks checks(v1::INVALID_REQUEST);
  Peek peek;
  peek.caller_ = caller;
  peek.queue_ = queue;
  peek.state_ = filter.state();
  peek.filter_ = checks.take(Filter::parse(filter, now));
  peek.page_size_ = checks.take(check_page_size(request.has_page_size(), request.page_size()));
  peek.candidates_ = peek.filter_.needs_payload() ? wire::max_page_size : peek.page_size_;
  peek.lane_ = *std::ranges::find_if(all_lanes | std::views::reverse,
                                     [&](LaneKind lane) { return peek.filter_.covers(lane); });
  const std::pair<std::string, std::string> token =
      absl::StrSplit(request.page_token(), absl::MaxSplits('-', 1));
  if (!request.page_token().empty() && !(absl::SimpleAtoi(token.first, &peek.from_.first) &&
                                         absl::SimpleAtoi(token.second, &peek.from_.second))) {
    return refuse(v1::INVALID_REQUEST, "page_token is not one that a peek returned");
  }
  return checks.give(std::move(peek));
}

std::optional<Delivered> Peek::step(Context& context, const Backlog& backlog,
                                    std::optional<storage::ReadResult> result) {
  if (cursor_ != end_of_lane && !find_messages(context, backlog, std::exchange(result, {}))) {
    return std::nullopt;
  }
  if (!fetch_payloads(context, std::move(result))) {
    return std::nullopt;
  }
  if (fetched_ < found_.size()) {
    const auto [due, position] = found_[fetched_].rank;
    page_.next_page_token = fmt::format("{}-{}", due, position);
  }
  return std::move(page_);
}

bool Peek::find_messages(Context& context, const Backlog& backlog,
                         const std::optional<storage::ReadResult>& result) {
  if (result) {
    cursor_ = backlog.lane(lane_).visit_page(
        cursor_, *result, [&](const Reference& each) { return consider(each, context.now); });
  } else {
    enter_lane(context, backlog.lane(lane_));
  }
  if (cursor_ == end_of_lane && lane_ == LaneKind::ready && state_ == v1::READY &&
      found_.size() <= candidates_) {
    lane_ = LaneKind::parked;
    enter_lane(context, backlog.lane(lane_));
  }
  if (cursor_ != end_of_lane) {
    context.journal.read(backlog.lane(lane_).page_from(cursor_), ForPeek{caller_});
  }
  return cursor_ == end_of_lane;
}

void Peek::enter_lane(const Context& context, const Lane& lane) {
  // Where a reference stands at its first position, the one that holds ours may be before it.
  const auto& [order, position] = from_;
  const std::uint64_t before = position - std::min(position, context.budgets.chunk_messages);
  Place start{order, lane_ == LaneKind::parked ? before : 0};
  if (lane_ == LaneKind::ready) {
    start = order == 0 ? Place{before, 0} : end_of_lane;
  }
  cursor_ = std::max(lane.head(), start);
  // Leased messages never leave memory.
  if (state_ == v1::LEASED || lane.frontier() == end_of_lane) {
    cursor_ = lane.visit_page(cursor_, {},
                              [&](const Reference& each) { return consider(each, context.now); });
  }
}

bool Peek::consider(const Reference& reference, const Now& now) {
  const bool in_ready_lane = lane_ == LaneKind::ready;
  const auto rank_of = [&](std::uint64_t position) {
    return Rank{in_ready_lane ? 0 : reference.place.order, position};
  };
  const auto beyond_page = [&](const Rank& rank) {
    return found_.size() > candidates_ && rank > found_.back().rank;
  };
  const std::uint64_t parked_at = lane_ == LaneKind::parked ? reference.place.serial : 0;
  if (beyond_page(rank_of(in_ready_lane ? reference.place.order : parked_at))) {
    return false;
  }
  if (!filter_.covers(reference)) {
    return true;
  }
  for (const Entry& entry : reference.entries) {
    const Rank rank = rank_of(entry.position);
    if (!filter_.passes(reference, entry) || rank < from_ || beyond_page(rank)) {
      continue;
    }
    // A message that moves between two steps can be met twice.
    if (const auto at = std::ranges::lower_bound(found_, rank, {}, &Found::rank);
        at == found_.end() || at->rank != rank) {
      found_.insert(at,
                    {rank, reference.stored ? reference.stored->id : ChunkId{}, reference.in_memory,
                     entry.slot, entry.size, entry.history, sighting_of(reference, entry, now)});
      found_.resize(std::min(found_.size(), candidates_ + 1));
    }
  }
  return true;
}

bool Peek::fetch_payloads(Context& context, std::optional<storage::ReadResult> result) {
  // Null for a chunk that has been erased since its messages were found.
  absl::flat_hash_map<ChunkId, ChunkPtr> read;
  for (std::size_t i = 0; result && i < reading_.size(); ++i) {
    auto& value = result->values[i];
    read[reading_[i]] = value ? Chunk::parse(reading_[i], std::move(*value)) : nullptr;
  }
  const std::size_t end = std::min(found_.size(), candidates_);
  for (; fetched_ < end; ++fetched_) {
    const Found& found = found_[fetched_];
    ChunkPtr chunk = found.in_memory ? found.in_memory : context.chunks.cached(found.stored);
    if (const auto stored = read.find(found.stored); stored != read.end()) {
      chunk = stored->second;
    } else if (!chunk) {
      break;
    }
    if (!chunk || (filter_.needs_payload() && !filter_.passes(chunk->message(found.slot)))) {
      continue;
    }
    // A copy of the one message, or a page could hold on to a thousand whole chunks.
    if (page_.deliveries.size() == page_size_ ||
        !page_.add(chunk->only({&found.slot, 1}), 0, found.history, wire::stock_frame_bytes)) {
      return true;
    }
    page_.sightings.push_back(found.sighting);
  }

  reading_.clear();
  storage::Read next;
  std::size_t bytes = 0;
  for (std::size_t i = fetched_; i < end && bytes <= context.budgets.read_ahead_bytes; ++i) {
    const ChunkId id = found_[i].stored;
    if (!context.chunks.cached(id) && std::ranges::find(reading_, id) == reading_.end()) {
      reading_.push_back(id);
      next.keys.push_back({storage::Table::payloads, keys::chunk(id)});
      bytes += std::max<std::size_t>(found_[i].size, context.budgets.chunk_bytes);
    }
  }
  if (!reading_.empty()) {
    context.journal.read(std::move(next), ForPeek{caller_});
  }
  return reading_.empty();
}

}  // namespace weir::core
