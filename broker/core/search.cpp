#include "broker/core/search.h"

#include <algorithm>

namespace weir::core {
namespace {

template <typename AnyReference>
auto find_entry(AnyReference& reference, MessageId id) {
  return std::ranges::find_if(reference.entries, [&](const Entry& entry) {
    return entry.state != Entry::State::gone && reference.id_of(entry) == id;
  });
}

}  // namespace

void Search::take_page(const Backlog& backlog, const storage::ReadResult& page) {
  reading_ = false;
  cursor_ = backlog.lane(lane_).visit_page(
      cursor_, page, [this](const Reference& reference) { return pass_over(lane_, reference); });
  // A message that has moved behind the cursor stays in memory only while the read is in flight.
  if (!sighting_) {
    look_in_memory(backlog, read_sees_ + 1);
  }
}

std::optional<Search::Outcome> Search::step(Context& context, Backlog& backlog) {
  if (reading_) {
    return std::nullopt;
  }
  // A message that has just moved is in memory.
  if (!sighting_ && (cursor_ == Place() || cursor_ == end_of_lane)) {
    look_in_memory(backlog, 0);
  }
  if (sighting_) {
    const auto [lane, place] = *sighting_;
    if (!std::exchange(recalling_, true)) {
      backlog.recall(lane, place);
    }
    if (!backlog.recalled(lane, place)) {
      return std::nullopt;
    }
    const Lane::References& held = backlog.lane(lane).in_memory();
    if (const auto there = held.find(place); there != held.end()) {
      Reference& reference = *there->second;
      if (const auto entry = find_entry(reference, id_); entry != reference.entries.end()) {
        return Found{lane, {reference, *entry}};
      }
    }
    *this = Search(caller_, queue_, id_);
    return step(context, backlog);
  }
  if (cursor_ == end_of_lane) {
    if (lane_ == LaneKind::ready) {
      return Outcome();
    }
    lane_ = LaneKind::ready;
    cursor_ = {};
  }
  const Lane& lane = backlog.lane(lane_);
  if (cursor_ == Place()) {
    cursor_ = lane.frontier();
  }
  if (cursor_ == end_of_lane) {
    return step(context, backlog);
  }
  reading_ = true;
  read_sees_ = context.journal.durable();
  context.journal.read(lane.page_from(cursor_), ForSearch{caller_});
  return std::nullopt;
}

void Search::look_in_memory(const Backlog& backlog, Commit written_from) {
  for (const LaneKind lane : {LaneKind::retrying, LaneKind::ready}) {
    for (const auto& [place, reference] : backlog.lane(lane).in_memory()) {
      if (reference->written >= written_from && !pass_over(lane, *reference)) {
        return;
      }
    }
  }
}

bool Search::pass_over(LaneKind lane, const Reference& reference) {
  if (reference.first_id.epoch != id_.epoch || reference.first_id > id_ ||
      find_entry(reference, id_) == reference.entries.end()) {
    return true;
  }
  sighting_.emplace(lane, reference.place);
  return false;
}

}  // namespace weir::core
