#include "broker/core/shares.h"

#include <utility>

namespace weir::core {

Entry& Shares::add(Queue& queue, const Placement& placement, std::uint32_t size, std::uint16_t slot,
                   std::size_t expected) {
  Share& share = shares_[queue.id()];
  share.queue = &queue;
  share.amount += {1, size};
  persistent_bytes_ += queue.persistent() ? sizeof(Entry) : 0;
  auto part = std::ranges::find_if(share.parts, [&](const Part& each) {
    return each.priority == placement.priority && each.due == placement.due;
  });
  if (part == share.parts.end()) {
    part = share.parts.insert(part, {placement.priority, placement.due, {}});
    part->entries.reserve(share.parts.size() == 1 ? expected : 0);
    most_references_ = std::max(most_references_, share.parts.size());
  }
  return part->entries.emplace_back(
      Entry{.size = size, .slot = slot, .expires = placement.expires, .group = placement.group});
}

bool Shares::hand_out(Context& context, const ChunkPtr& chunk, Chunks::Pin stored,
                      std::optional<std::uint64_t> position) {
  const bool any_persistent = persistent_bytes_ != 0;
  // It is stored before any queue gets it, so that the transient ones wait for the commit too.
  if (any_persistent && !stored) {
    stored = context.chunks.store(chunk, persistent_bytes_);
  }
  for (auto& [id, share] : shares_) {
    const bool persistent = share.queue->persistent();
    for (auto& [priority, due, entries] : share.parts) {
      if (entries.capacity() > 2 * entries.size()) {
        entries.shrink_to_fit();
      }
      Parcel parcel{persistent ? context.chunks.pin(stored->id) : Chunks::Pin(),
                    persistent ? nullptr : chunk, std::move(entries), chunk->id(0)};
      if (position) {
        share.queue->backlog().append_at(std::move(parcel), *position);
      } else {
        share.queue->backlog().append(std::move(parcel), priority, due);
      }
    }
  }
  *this = {};
  return any_persistent;
}

}  // namespace weir::core
