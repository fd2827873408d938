#include "broker/core/peek.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <utility>

#include "broker/core/keys.h"
#include "broker/core/settings.h"

namespace weir::core {

Result<Peek> Peek::start(CallerId caller, QueueId queue, const v1::PeekRequest& request) {
  const auto page_size = check_page_size(request.has_page_size(), request.page_size());
  if (!page_size) {
    return pass_on(page_size);
  }
  if (!v1::State_IsValid(request.filter().state())) {
    return refuse(v1::INVALID_REQUEST, "state must be READY, LEASED or RETRYING");
  }
  Peek peek;
  peek.caller_ = caller;
  peek.queue_ = queue;
  peek.state_ = std::max(request.filter().state(), v1::READY);
  peek.page_size_ = *page_size;
  const std::pair<std::string, std::string> token =
      absl::StrSplit(request.page_token(), absl::MaxSplits('-', 1));
  if (!request.page_token().empty() && !(absl::SimpleAtoi(token.first, &peek.from_.first) &&
                                         absl::SimpleAtoi(token.second, &peek.from_.second))) {
    return refuse(v1::INVALID_REQUEST, "page_token is not one that a peek returned");
  }
  return peek;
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
  const bool retrying = state_ == v1::RETRYING;
  const Lane& lane = backlog.lane(retrying ? LaneKind::retrying : LaneKind::ready);
  const auto visit = [this](const Reference& reference) { return consider(reference); };
  if (result) {
    cursor_ = lane.visit_page(cursor_, *result, visit);
  } else {
    // A ready reference stands at its first position, so the one that holds ours may be before it.
    const std::uint64_t span = std::min(from_.second, context.budgets.chunk_messages);
    cursor_ = std::max(lane.head(), Place{retrying ? from_.first : from_.second - span, 0});
    // Leased messages never leave memory.
    if (state_ == v1::LEASED || lane.frontier() == end_of_lane) {
      cursor_ = lane.visit_page(cursor_, {}, visit);
    }
  }
  if (cursor_ != end_of_lane) {
    context.journal.read(lane.page_from(cursor_), ForPeek{caller_});
  }
  return cursor_ == end_of_lane;
}

bool Peek::consider(const Reference& reference) {
  const bool retrying = state_ == v1::RETRYING;
  const auto rank_of = [&](std::uint64_t position) {
    return Rank{retrying ? reference.place.order : 0, position};
  };
  const auto beyond_page = [&](const Rank& rank) {
    return found_.size() > page_size_ && rank > found_.back().rank;
  };
  if (beyond_page(rank_of(retrying ? 0 : reference.place.order))) {
    return false;
  }
  const auto wanted = state_ == v1::LEASED ? Entry::State::leased : Entry::State::waiting;
  for (const Entry& entry : reference.entries) {
    const Rank rank = rank_of(entry.position);
    const auto at = std::ranges::lower_bound(found_, rank, {}, &Found::rank);
    // A message that moves between two steps can be met twice.
    if (entry.state == wanted && rank >= from_ && !beyond_page(rank) &&
        (at == found_.end() || at->rank != rank)) {
      found_.insert(at, {rank, reference.stored ? reference.stored->id : ChunkId{},
                         reference.in_memory, entry.slot, entry.size, entry.history});
      found_.resize(std::min(found_.size(), page_size_ + 1));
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
  const std::size_t end = std::min(found_.size(), page_size_);
  for (; fetched_ < end; ++fetched_) {
    const Found& found = found_[fetched_];
    ChunkPtr chunk = found.in_memory ? found.in_memory : context.chunks.cached(found.stored);
    if (const auto stored = read.find(found.stored); stored != read.end()) {
      chunk = stored->second;
    } else if (!chunk) {
      break;
    }
    // A copy of the one message, or a page could hold on to a thousand whole chunks.
    if (chunk &&
        !page_.add(chunk->only({&found.slot, 1}), 0, found.history, wire::stock_frame_bytes)) {
      return true;
    }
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
