#include "broker/audit/tally.h"

#include <google/protobuf/util/message_differencer.h>

#include <algorithm>

#include "broker/core/keys.h"

namespace weir::audit {

using core::LaneKind;

bool Tally::take_position(std::uint64_t position) {
  auto& block = positions_[position / block_positions];
  const bool free = !block.test(position % block_positions);
  block.set(position % block_positions);
  return free;
}

void Tally::add(const core::Reference& reference, std::uint32_t chunk_bytes) {
  found_.set_references(found_.references() + 1);
  found_.set_chunk_bytes(found_.chunk_bytes() + chunk_bytes);
  const auto count_in = [&](Lane& lane, std::uint64_t head) {
    lane.messages += reference.live;
    lane.head = std::min(lane.head, head);
  };
  count_in(lanes_.at(static_cast<std::size_t>(reference.lane)), reference.place.order);
  std::uint64_t serial = reference.entered;
  if (reference.lane == LaneKind::parked) {
    count_in(groups_[reference.place.order].parked, reference.place.serial);
  } else {
    serial = std::max(serial, reference.place.serial);
  }
  found_.set_next_serial(std::max(found_.next_serial(), serial + 1));
  if (reference.lane != LaneKind::delayed) {
    arrivals_.add(reference.arrived);
    earliest_expiry_ = std::min(earliest_expiry_, reference.earliest_expiry());
  }
  for (const core::Entry& entry : reference.entries) {
    if (entry.state == core::Entry::State::gone) {
      continue;
    }
    const std::uint32_t priority = core::priority_at(entry.position);
    const bool grouped = entry.group != core::GroupId::none;
    lanes_.at(static_cast<std::size_t>(reference.lane)).bytes += entry.size;
    if (grouped && reference.lane == LaneKind::retrying) {
      ++groups_[static_cast<std::uint64_t>(entry.group)].retrying;
    }
    found_.set_ordered(found_.ordered() + (grouped || priority != 0 ? 1 : 0));
    found_.set_expiring_in_groups(found_.expiring_in_groups() +
                                  (grouped && entry.expires != core::never ? 1 : 0));
    found_.set_next_position(
        std::max(found_.next_position(), entry.position - core::first_position(priority) + 1));
  }
}

std::uint64_t Tally::messages() const {
  std::uint64_t count = 0;
  for (const Lane& lane : lanes_) {
    count += lane.messages;
  }
  return count;
}

std::uint64_t Tally::recorded_messages() const {
  std::uint64_t count = 0;
  for (const auto& lane : (saved_ ? *saved_ : found_).lanes()) {
    count += lane.messages();
  }
  return count;
}

/// Leaves alone the bounds that are only loose.
stored::Backlog Tally::mended_backlog() const {
  const stored::Backlog saved = saved_.value_or(stored::Backlog());
  stored::Backlog mended = saved;
  mended.set_id(static_cast<std::uint64_t>(queue_));
  mended.clear_lanes();
  for (int i = 0; const Lane& lane : lanes_) {
    auto& record = *mended.add_lanes();
    if (lane.messages != 0) {
      record.set_messages(lane.messages);
      record.set_bytes(lane.bytes);
      record.set_head(std::min(lane.head, i < saved.lanes_size() ? saved.lanes(i).head() : 0));
    }
    ++i;
  }
  mended.set_references(found_.references());
  mended.set_chunk_bytes(found_.chunk_bytes());
  mended.set_ordered(found_.ordered());
  mended.set_expiring_in_groups(found_.expiring_in_groups());
  mended.set_next_position(std::max(saved.next_position(), found_.next_position()));
  mended.set_next_serial(std::max(saved.next_serial(), found_.next_serial()));
  if (const std::int64_t earliest = earliest_expiry_.time_since_epoch().count();
      earliest_expiry_ != core::never &&
      (!saved.has_earliest_expiry() || saved.earliest_expiry() > earliest)) {
    mended.set_earliest_expiry(earliest);
  }
  return mended;
}

stored::Group Tally::mended_group(std::uint64_t id, const Group& group) const {
  stored::Group mended = group.saved;
  mended.set_queue(static_cast<std::uint64_t>(queue_));
  mended.set_group(id);
  mended.set_parked(group.parked.messages);
  mended.set_parked_from(std::min(mended.parked_from(), group.parked.head));
  mended.set_retrying(group.retrying);
  return mended;
}

bool Tally::agrees(bool deleted) const {
  const auto equal = google::protobuf::util::MessageDifferencer::Equals;
  if (!saved_) {
    return messages() == 0 && groups_.empty();
  }
  const stored::Backlog mended = mended_backlog();
  if (deleted) {
    return std::ranges::equal(mended.lanes(), saved_->lanes(), equal);
  }
  return equal(mended, *saved_) && std::ranges::all_of(groups_, [&](const auto& group) {
           return equal(mended_group(group.first, group.second), group.second.saved);
         });
}

void Tally::write(storage::Batch& batch) const {
  stored::Backlog backlog = mended_backlog();
  backlog.clear_arrivals();
  arrivals_.save(*backlog.mutable_arrivals());
  batch.put(core::keys::backlog(queue_), backlog.SerializeAsString());
  for (const auto& [id, group] : groups_) {
    if (const stored::Group mended = mended_group(id, group);
        mended.retrying() != 0 || !mended.holds().empty() || mended.parked() != 0) {
      batch.put(core::keys::group(queue_, core::GroupId{id}), mended.SerializeAsString());
    }
  }
}

}  // namespace weir::audit
