#include "broker/core/lane.h"

#include <algorithm>

#include "broker/core/keys.h"

namespace weir::core {
namespace {

Account& account_for(Context& context, Durability durability) {
  if (durability == Durability::persistent) {
    return context.persistent;
  }
  return durability == Durability::transient ? context.transient : context.temporary;
}

std::size_t weight_of(const Reference& reference) {
  return reference.delivered_from ? 0 : reference.memory + reference.payload_bytes;
}

Place place_after(const storage::ReadResult& result) {
  if (!result.more) {
    return end_of_lane;
  }
  const Place last = keys::place_of_reference(result.page.back().key);
  return {last.order, last.serial + 1};
}

}  // namespace

Lane::Lane(Context& context, QueueId queue, LaneKind kind, Durability durability)
    : context_(context),
      queue_(queue),
      kind_(kind),
      persistent_(durability == Durability::persistent),
      all_lanes_(account_for(context, durability)) {}

void Lane::restore(const stored::Backlog::Lane& saved) {
  messages_ = saved.messages();
  frontier_ = messages_ == 0 ? end_of_lane : Place{saved.head(), 0};
  head_arrived_ = Time(Duration(saved.head_arrived()));
  retry_arrivals_.restore(saved);
}

void Lane::write_changes(storage::Batch& batch, stored::Backlog::Lane& saved) {
  for (const Place place : changed_) {
    std::string key = keys::reference(queue_, kind_, place);
    if (const auto held = references_.find(place); held != references_.end()) {
      batch.put(std::move(key), held->second->serialize());
      held->second->on_disk = true;
    } else {
      batch.erase(std::move(key));
    }
  }
  changed_.clear();
  if (messages_ != 0) {
    saved.set_messages(messages_);
    saved.set_head(head().order);
    saved.set_head_arrived(oldest_arrival().time_since_epoch().count());
    retry_arrivals_.save(saved);
  }
}

Reference& Lane::insert(std::unique_ptr<Reference> reference) {
  messages_ += reference->live;
  if (kind_ == LaneKind::retrying) {
    retry_arrivals_.add(reference->arrived);
  }
  reference->on_disk = false;
  reference->written = 0;
  Reference& held = hold(std::move(reference));
  change(held);
  return held;
}

std::unique_ptr<Reference> Lane::extract(Reference& reference) {
  if (reference.on_disk) {
    change(reference);
    erased_.insert(reference.place);
    erasures_.push_back({reference.written, reference.place, erased_memory_});
    erased_memory_ += reference.memory;
  } else {
    changed_.erase(reference.place);
  }
  messages_ -= reference.live;
  if (kind_ == LaneKind::retrying) {
    retry_arrivals_.remove(reference.arrived);
  }
  if (messages_ == 0) {
    frontier_ = end_of_lane;
  }
  return let_go(reference);
}

void Lane::change(Reference& reference) {
  if (!persistent_) {
    return;
  }
  const Commit commit = context_.journal.touch();
  if (std::exchange(reference.written, commit) != commit) {
    changed_.insert(reference.place);
    context_.changed.insert(queue_);
  }
}

void Lane::count_out(Reference& reference) {
  --reference.live;
  --messages_;
  change(reference);
}

void Lane::mark_delivered_from(Reference& reference) {
  weight_ -= weight_of(reference);
  reference.delivered_from = true;
}

void Lane::load_more() {
  if (frontier_ != end_of_lane && !std::exchange(loading_, true)) {
    context_.journal.read(page_from(frontier_), ForLane{queue_, kind_, frontier_});
  }
}

std::vector<Reference*> Lane::loaded(Place from, const storage::ReadResult& result) {
  loading_ = false;
  std::vector<Reference*> fresh;
  // If the window shrank meanwhile, the page no longer joins on to it.
  if (from > frontier_) {
    return fresh;
  }
  for (const storage::Record& record : result.page) {
    if (!superseded(keys::place_of_reference(record.key))) {
      fresh.push_back(&hold(Reference::parse(record, context_.chunks)));
    }
  }
  frontier_ = std::max(frontier_, place_after(result));
  return fresh;
}

void Lane::recall(Place place) {
  if (const auto held = references_.find(place); held != references_.end()) {
    mark_delivered_from(*held->second);
  } else if (persistent_ && place >= frontier_ && recalling_.insert(place).second) {
    context_.journal.read(
        {.keys = {{storage::Table::records, keys::reference(queue_, kind_, place)}}},
        ForReference{queue_, kind_, place});
  }
}

Reference* Lane::recalled(Place place, const storage::ReadResult& result) {
  recalling_.erase(place);
  Reference* fresh = nullptr;
  if (const auto& value = result.values.front(); value && !superseded(place)) {
    fresh =
        &hold(Reference::parse({keys::reference(queue_, kind_, place), *value}, context_.chunks));
  }
  if (const auto held = references_.find(place); held != references_.end()) {
    mark_delivered_from(*held->second);
  }
  return fresh;
}

void Lane::shrink(std::size_t window_bytes, Place keep_before,
                  absl::FunctionRef<void(Reference&)> leaving) {
  forget_erased();
  const Commit readable = context_.journal.readable();
  std::vector<Reference*> spare;
  std::size_t weight = weight_;
  for (auto held = references_.rbegin(); persistent_ && held != references_.rend(); ++held) {
    Reference& reference = *held->second;
    if (reference.place < frontier_ && (weight <= window_bytes || reference.place < keep_before)) {
      break;
    }
    weight -= weight_of(reference);
    if (!reference.delivered_from && reference.written <= readable) {
      spare.push_back(&reference);
    }
  }
  for (Reference* reference : spare) {
    frontier_ = std::min(frontier_, reference->place);
    leaving(*reference);
    let_go(*reference);
  }
}

void Lane::forget_erased() {
  const Commit readable = context_.journal.readable();
  for (; !erasures_.empty() && erasures_.front().commit <= readable; erasures_.pop_front()) {
    erased_.erase(erasures_.front().place);
  }
}

storage::Read Lane::page_from(Place from) const {
  return {.range = storage::Range{keys::reference(queue_, kind_, from),
                                  keys::reference(queue_, kind_, end_of_lane),
                                  context_.budgets.page_bytes}};
}

Place Lane::visit_page(Place from, const storage::ReadResult& result,
                       absl::FunctionRef<bool(const Reference&)> visit) const {
  auto held = references_.lower_bound(from);
  const auto visit_held_before = [&](Place end) {
    for (; held != references_.end() && held->first < end; ++held) {
      if (!visit(*held->second)) {
        return false;
      }
    }
    return true;
  };
  for (const storage::Record& record : result.page) {
    const Place place = keys::place_of_reference(record.key);
    if (!visit_held_before(place) ||
        (!superseded(place) && !visit(*Reference::parse(record, context_.chunks)))) {
      return end_of_lane;
    }
  }
  const Place next = place_after(result);
  return visit_held_before(next) ? next : end_of_lane;
}

Place Lane::head() const {
  return references_.empty() ? frontier_ : std::min(frontier_, references_.begin()->first);
}

Time Lane::oldest_arrival() const {
  if (messages_ == 0 || kind_ == LaneKind::retrying) {
    return retry_arrivals_.oldest();
  }
  return head() < frontier_ ? references_.begin()->second->arrived : head_arrived_;
}

bool Lane::far_ahead_of_disk() const {
  const auto oldest =
      std::ranges::upper_bound(erasures_, context_.journal.durable(), {}, &Erasure::commit);
  return oldest != erasures_.end() &&
         erased_memory_ - oldest->memory_before > context_.budgets.read_ahead_bytes;
}

Reference& Lane::hold(std::unique_ptr<Reference> reference) {
  own_.add(*reference);
  all_lanes_.add(*reference);
  weight_ += weight_of(*reference);
  const Place place = reference->place;
  return *references_.emplace(place, std::move(reference)).first->second;
}

std::unique_ptr<Reference> Lane::let_go(Reference& reference) {
  if (reference.place == head()) {
    head_arrived_ = reference.arrived;
  }
  own_.remove(reference);
  all_lanes_.remove(reference);
  weight_ -= weight_of(reference);
  return std::move(references_.extract(reference.place).mapped());
}

bool Lane::superseded(Place place) const {
  return references_.contains(place) || erased_.contains(place);
}

}  // namespace weir::core
