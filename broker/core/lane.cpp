#include "broker/core/lane.h"

#include <algorithm>
#include <ranges>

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
  return reference.pinned ? 0 : reference.memory + reference.payload_bytes;
}

}  // namespace

Lane::Lane(Context& context, QueueId queue, LaneKind kind, Durability durability,
           Expiries& expiries)
    : context_(context),
      queue_(queue),
      kind_(kind),
      persistent_(durability == Durability::persistent),
      all_lanes_(account_for(context, durability)),
      expiries_(expiries) {}

void Lane::restore(const stored::Backlog::Lane& saved) {
  messages_ = saved.messages();
  bytes_ = saved.bytes();
  frontier_ = messages_ == 0 ? end_of_lane : Place{saved.head(), 0};
}

void Lane::write_changes(storage::Batch& batch, stored::Backlog::Lane& saved) {
  // The erasures go first, since a place can be filled again.
  const auto erased =
      erasures_.end() - static_cast<std::ptrdiff_t>(std::exchange(unwritten_erasures_, 0));
  for (const Erasure& erasure : std::ranges::subrange(erased, erasures_.end())) {
    batch.erase(keys::reference(queue_, kind_, erasure.place));
  }
  std::ranges::sort(changed_);
  changed_.erase(std::unique(changed_.begin(), changed_.end()), changed_.end());
  for (const Place place : changed_) {
    if (Reference* held = find(place)) {
      batch.put(keys::reference(queue_, kind_, place), held->serialize(context_.scratch));
      held->on_disk = true;
      expiries_.write(*held, batch);
    }
  }
  changed_.clear();
  if (messages_ != 0) {
    saved.set_messages(messages_);
    saved.set_bytes(bytes_);
    saved.set_head(head().order);
  }
}

Reference& Lane::insert(std::unique_ptr<Reference> reference) {
  messages_ += reference->live;
  bytes_ += reference->live_bytes;
  reference->lane = kind_;
  reference->on_disk = was_erased(reference->place);
  reference->written = 0;
  Reference& held = hold(std::move(reference));
  change(held);
  return held;
}

std::unique_ptr<Reference> Lane::extract(Reference& reference) {
  if (reference.on_disk) {
    context_.changed.insert(queue_);
    erased_.insert(erased_.end(), reference.place);
    erasures_.push_back({context_.journal.touch(), reference.place, erased_memory_});
    ++unwritten_erasures_;
    erased_memory_ += reference.memory;
  }
  messages_ -= reference.live;
  bytes_ -= reference.live_bytes;
  expiries_.erase(reference);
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
    changed_.push_back(reference.place);
    context_.changed.insert(queue_);
  }
}

void Lane::count_out(Located message) {
  auto& [reference, entry] = message;
  --reference.live;
  --messages_;
  reference.live_bytes -= entry.size;
  bytes_ -= entry.size;
  change(reference);
}

void Lane::pin(Reference& reference) {
  weight_ -= weight_of(reference);
  reference.pinned = true;
}

void Lane::load_more() {
  if (frontier_ != end_of_lane && !std::exchange(loading_, true)) {
    context_.journal.read(page_from(frontier_), ForLane{queue_, kind_, frontier_});
  }
}

void Lane::loaded(Place from, const storage::ReadResult& result) {
  loading_ = false;
  // If the window shrank meanwhile, the page no longer joins on to it.
  if (from <= frontier_) {
    frontier_ = std::max(frontier_, place_after(result));
  }
}

Reference* Lane::adopt(const storage::Record& record) {
  if (superseded(keys::place_of_reference(record.key))) {
    return nullptr;
  }
  auto reference = Reference::parse(record, kind_, context_.chunks);
  expiries_.restore(*reference);
  shrunk_for_.reset();
  return &hold(std::move(reference));
}

void Lane::recall(Place place) {
  if (Reference* held = find(place)) {
    pin(*held);
  } else if (persistent_ && place >= frontier_ && recalling_.insert(place).second) {
    context_.journal.read(
        {.keys = {{storage::Table::records, keys::reference(queue_, kind_, place)}}},
        ForReference{queue_, place});
  }
}

void Lane::recalled(Place place) {
  recalling_.erase(place);
  if (Reference* held = find(place)) {
    pin(*held);
  }
}

void Lane::count_holders_from(Place place) {
  constexpr std::size_t most = 256;
  std::vector<Chunks::Known*> chunks;
  for (auto held = references_.lower_bound(place);
       held != references_.end() && chunks.size() < most; ++held) {
    chunks.push_back(held->second->stored.get());
  }
  context_.chunks.load(chunks, false, queue_);
}

void Lane::shrink(std::size_t window_bytes, Place keep_before,
                  absl::FunctionRef<void(Reference&)> leaving) {
  forget_erased();
  const Commit readable = context_.journal.readable();
  if (shrunk_for_ == std::pair(readable, window_bytes)) {
    return;
  }
  std::size_t unreadable = 0;
  std::vector<Reference*> spare;
  std::size_t weight = weight_;
  for (auto held = references_.rbegin(); persistent_ && held != references_.rend(); ++held) {
    Reference& reference = *held->second;
    if (reference.place < frontier_ && (weight <= window_bytes || reference.place < keep_before)) {
      break;
    }
    weight -= weight_of(reference);
    unreadable += reference.written > readable ? 1 : 0;
    if (!reference.pinned && reference.written <= readable && !kept_.contains(reference.place) &&
        !expiries_.is_due(reference)) {
      spare.push_back(&reference);
    }
  }
  constexpr std::size_t many = 64;
  shrunk_for_ = unreadable < many ? std::nullopt : std::optional(std::pair(readable, window_bytes));
  for (Reference* reference : spare) {
    frontier_ = std::min(frontier_, reference->place);
    leaving(*reference);
    expiries_.evict(*reference);
    let_go(*reference);
  }
}

void Lane::forget_erased() {
  const Commit readable = context_.journal.readable();
  for (; !erasures_.empty() && erasures_.front().commit <= readable; erasures_.pop_front()) {
    const Place place = erasures_.front().place;
    erased_.erase(*erased_.begin() == place ? erased_.begin() : erased_.find(place));
  }
}

storage::Read Lane::page(Place from, Place to, std::size_t bytes) const {
  return {.range = storage::Range{keys::reference(queue_, kind_, from),
                                  keys::reference(queue_, kind_, to), bytes}};
}

Place Lane::place_after(const storage::ReadResult& result) {
  if (!result.more) {
    return end_of_lane;
  }
  const Place last = keys::place_of_reference(result.page.back().key);
  return {last.order, last.serial + 1};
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
        (!superseded(place) && !visit(*Reference::parse(record, kind_, context_.chunks)))) {
      return end_of_lane;
    }
  }
  const Place next = place_after(result);
  return visit_held_before(next) ? next : end_of_lane;
}

Place Lane::head() const {
  return references_.empty() ? frontier_ : std::min(frontier_, references_.begin()->first);
}

Reference* Lane::find(Place place) const {
  if (last_found_ == nullptr || last_found_->place != place) {
    const auto held = references_.find(place);
    last_found_ = held == references_.end() ? nullptr : held->second.get();
  }
  return last_found_;
}

bool Lane::far_ahead_of_disk() const {
  const auto oldest =
      std::ranges::upper_bound(erasures_, context_.journal.durable(), {}, &Erasure::commit);
  return oldest != erasures_.end() &&
         erased_memory_ - oldest->memory_before > context_.budgets.read_ahead_bytes;
}

Reference& Lane::hold(std::unique_ptr<Reference> reference) {
  const Place place = reference->place;
  const auto [held, added] = references_.try_emplace(place, std::move(reference));
  if (!added) {
    keys::throw_damage(keys::reference(queue_, kind_, place), "is newer than its backlog's record");
  }
  own_.add(*held->second);
  all_lanes_.add(*held->second);
  weight_ += weight_of(*held->second);
  expiries_.arm(*held->second);
  return *held->second;
}

std::unique_ptr<Reference> Lane::let_go(Reference& reference) {
  last_found_ = nullptr;
  expiries_.disarm(reference);
  own_.remove(reference);
  all_lanes_.remove(reference);
  weight_ -= weight_of(reference);
  return std::move(references_.extract(reference.place).mapped());
}

bool Lane::superseded(Place place) const {
  return references_.contains(place) || was_erased(place);
}

bool Lane::was_erased(Place place) const {
  return !erased_.empty() && place <= *erased_.rbegin() && erased_.contains(place);
}

}  // namespace weir::core
