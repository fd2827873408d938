#include "broker/core/shares.h"

#include <iterator>
#include <utility>

namespace weir::core {

Entry& Shares::add(Queue& queue, const Placement& placement, std::uint32_t size, std::uint16_t slot,
                   std::size_t expected) {
  if (latest_ == nullptr || latest_->queue != &queue) {
    latest_ = &shares_[queue.id()];
    latest_->queue = &queue;
  }
  Share& share = *latest_;
  share.amount += {1, size};
  if (queue.persistent()) {
    persistent_bytes_ += sizeof(Entry);
    priorities_.set(placement.priority);
  }
  auto part = std::ranges::find_if(share.parts, [&](const Part& each) {
    return each.priority == placement.priority && each.due == placement.due;
  });
  if (part == share.parts.end()) {
    part = share.parts.insert(part, {placement.priority, placement.due, {}});
    part->entries.reserve(share.parts.size() == 1 ? expected : 0);
    most_references_ = std::max(most_references_, share.parts.size());
  }
  Entry& entry = part->entries.emplace_back();
  entry.size = size;
  entry.slot = slot;
  entry.expires = placement.expires;
  entry.group = placement.group;
  return entry;
}

Shares::Homes Shares::store(Chunks& chunks, const ChunkPtr& chunk) const {
  std::array<std::vector<std::uint16_t>, std::tuple_size_v<Homes>> slots;
  Homes homes;
  const bool mixed = priorities_.count() > 1;
  for (const auto& [id, share] : shares_) {
    for (const Part& part : share.parts) {
      if (mixed && share.queue->persistent()) {
        std::ranges::transform(part.entries, std::back_inserter(slots.at(part.priority)),
                               &Entry::slot);
      }
    }
  }
  for (std::size_t priority = 0; priority < homes.size(); ++priority) {
    if (priorities_[priority]) {
      homes.at(priority) = chunks.store(mixed ? chunk->only(slots.at(priority)) : chunk,
                                        persistent_bytes_ / priorities_.count());
    }
  }
  return homes;
}

bool Shares::hand_out(Context& context, const ChunkPtr& chunk, Chunks::Pin stored,
                      std::optional<std::uint64_t> position) {
  const bool any_persistent = priorities_.any();
  // It is stored before any queue gets it, so that the transient ones wait for the commit too.
  const Homes homes = stored ? Homes() : store(context.chunks, chunk);
  for (auto& [id, share] : shares_) {
    for (auto& [priority, due, entries] : share.parts) {
      if (entries.capacity() > 2 * entries.size()) {
        entries.shrink_to_fit();
      }
      Parcel parcel{.entries = std::move(entries), .first_id = chunk->id(0)};
      if (!share.queue->persistent()) {
        parcel.in_memory = chunk;
      } else if (stored) {
        parcel.stored = context.chunks.pin(stored->id);
      } else {
        parcel.stored = context.chunks.pin(homes.at(priority)->id);
        parcel.rebase();
      }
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
