// The part of `Groups` that moves their lines to disk and back.

#include <algorithm>
#include <utility>
#include <vector>

#include "broker/core/backlog.h"
#include "broker/core/groups.h"
#include "broker/core/keys.h"

namespace weir::core {
namespace {

/// The lines' share of a lane's window.
constexpr std::size_t window_parts = 4;
/// A parked reference comes back whole, so it is kept small.
constexpr std::size_t most_parked_together = 32;

}  // namespace

bool Groups::exceeds(std::size_t window_bytes) const {
  return lines_memory_ > window_bytes / window_parts &&
         backlog_.durability() == Durability::persistent;
}

void Groups::park_if_beyond(std::size_t window_bytes) {
  // What was unparked for an open batch must stay until its payload has been read.
  if (!exceeds(window_bytes) || (gathering_ && open_batch_ != 0)) {
    return;
  }
  std::vector<Chunks::Known*> uncounted;
  for (const auto& [key, message] : lines_) {
    if (!message.first->counted()) {
      uncounted.push_back(message.first->stored.get());
    }
  }
  if (uncounted.empty()) {
    park();
    context_.agenda.wake_next_round(backlog_.id());
  } else {
    context_.chunks.load(uncounted, false, backlog_.id());
  }
}

void Groups::park() {
  while (!lines_.empty()) {
    const auto [id, position] = lines_.begin()->first;
    Reference& source = *lines_.begin()->second.first;
    Group& group = groups_.at(id);
    Parcel parcel = source.same_chunk(context_.chunks);
    std::vector<Entry*> leaving;
    for (auto next = lines_.begin();
         next != lines_.end() && next->first.first == id && next->second.first == &source &&
         leaving.size() < most_parked_together;
         ++next) {
      leaving.push_back(next->second.second);
    }
    parcel.entries.reserve(leaving.size());
    for (Entry* entry : leaving) {
      parcel.entries.push_back(entry->stored_part());
      leave_line(group, {source, *entry});
      backlog_.take_out({source, *entry});
    }
    group.parked_from = group.parked == 0 ? position : std::min(group.parked_from, position);
    group.parked += leaving.size();
    change(id);
    backlog_.add(LaneKind::parked, {static_cast<std::uint64_t>(id), position}, std::move(parcel));
    if (may_go(group) && !gathering_) {
      to_unpark_.emplace(group.parked_from, id);
    }
  }
}

void Groups::unpark_before(std::uint64_t position) {
  constexpr std::size_t most_reads = 64;
  while (!to_unpark_.empty() && to_unpark_.begin()->first < position && reads_ < most_reads) {
    const GroupId id = to_unpark_.extract(to_unpark_.begin()).value().second;
    if (const auto found = groups_.find(id); found != groups_.end() && may_go(found->second)) {
      unpark(id, found->second);
    }
  }
}

void Groups::unpark(GroupId id, Group& group) {
  if (group.parked == 0 || std::exchange(group.reading, true)) {
    return;
  }
  ++reads_;
  const auto order = static_cast<std::uint64_t>(id);
  context_.journal.read(backlog_.lane(LaneKind::parked)
                            .page({order, group.parked_from}, {order + 1, 0},
                                  context_.budgets.page_bytes / (gathering_ ? 1 : 8)),
                        ForGroup{backlog_.id(), id});
}

void Groups::loaded(const ForGroup& purpose, const storage::ReadResult& result) {
  --reads_;
  const auto found = groups_.find(purpose.group);
  if (found == groups_.end()) {
    return;
  }
  Group& group = found->second;
  group.reading = false;
  Lane& lane = backlog_.lane(LaneKind::parked);
  for (const storage::Record& record : result.page) {
    lane.adopt(record);
  }
  const auto order = static_cast<std::uint64_t>(purpose.group);
  const Place end = std::min(Lane::place_after(result), Place{order + 1, 0});
  // If every group brought back its share, they would still leave the lines room.
  // Gathering brings back one group at a time.
  const std::size_t share =
      context_.budgets.window_bytes / window_parts / 2 / (gathering_ ? 1 : groups_.size());
  for (std::size_t memory = 0; group.parked != 0;) {
    const auto next = lane.in_memory().lower_bound({order, 0});
    group.parked_from = (next == lane.in_memory().end() ? end : std::min(end, next->first)).serial;
    const bool none_left = next == lane.in_memory().end() || next->first >= end;
    if (none_left && result.page.empty() && memory == 0) {
      keys::throw_damage(keys::group(backlog_.id(), purpose.group),
                         "counts parked messages that are not there");
    }
    if (none_left || memory > share) {
      break;
    }
    memory += next->second->memory;
    group.parked -= next->second->live;
    backlog_.make_ready(*next->second);
  }
  change(purpose.group);
  reconsider(purpose.group, group);
}

}  // namespace weir::core
