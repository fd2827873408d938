#include "broker/core/backlog.h"

#include <algorithm>
#include <utility>

#include "broker/core/keys.h"

namespace weir::core {

Backlog::Backlog(Context& context, QueueId id, Durability durability)
    : context_(context),
      id_(id),
      durability_(durability),
      lanes_{{{context, id, all_lanes[0], durability, expiries_},
              {context, id, all_lanes[1], durability, expiries_},
              {context, id, all_lanes[2], durability, expiries_},
              {context, id, all_lanes[3], durability, expiries_}}} {}

void Backlog::restore(const stored::Backlog& saved) {
  if (durability_ != Durability::persistent) {
    keys::throw_damage(keys::backlog(id_), "is the backlog of a transient queue");
  }
  for (const LaneKind kind : all_lanes) {
    lane(kind).restore(saved.lanes(static_cast<int>(kind)));
  }
  arrivals_.restore(saved.arrivals());
  expiries_.restore(saved);
  groups_.restore(saved);
  references_ = saved.references();
  chunk_bytes_ = saved.chunk_bytes();
  ordered_ = saved.ordered();
  expiring_in_groups_ = saved.expiring_in_groups();
  next_position_ = saved.next_position();
  next_serial_ = saved.next_serial();
  latest_acked_ = {saved.latest_acked().epoch(), saved.latest_acked().number()};
}

void Backlog::write_changes(storage::Batch& batch) {
  stored::Backlog saved;
  for (Lane& each : lanes_) {
    each.write_changes(batch, *saved.add_lanes());
  }
  arrivals_.save(*saved.mutable_arrivals());
  expiries_.save(saved);
  groups_.write_changes(batch, saved);
  saved.set_id(static_cast<std::uint64_t>(id_));
  saved.set_references(references_);
  saved.set_chunk_bytes(chunk_bytes_);
  saved.set_ordered(ordered_);
  saved.set_expiring_in_groups(expiring_in_groups_);
  saved.set_next_position(next_position_);
  saved.set_next_serial(next_serial_);
  saved.mutable_latest_acked()->set_epoch(latest_acked_.epoch);
  saved.mutable_latest_acked()->set_number(latest_acked_.number);
  batch.put(keys::backlog(id_), saved.SerializeAsString());
}

void Backlog::append(Parcel parcel, std::uint32_t priority, Time due) {
  take_tail(parcel, priority);
  const bool delayed = due > context_.now.time;
  const Place where{delayed ? ticks_of(due) : parcel.entries.front().position, enter(parcel)};
  add(delayed ? LaneKind::delayed : LaneKind::ready, where, std::move(parcel));
}

void Backlog::append_at(Parcel parcel, std::uint64_t position) {
  parcel.entries.front().position = position;
  const Place where{position, enter(parcel)};
  groups_.came_back(add(LaneKind::ready, where, std::move(parcel)), false);
}

std::uint64_t Backlog::enter(Parcel& parcel) {
  parcel.arrived = context_.now.time;
  appended_.add(context_.now.time, parcel.entries.size());
  return parcel.entered = last_entered_ = next_serial_++;
}

void Backlog::count(const Entry& entry, std::int64_t change) {
  const bool grouped = entry.group != GroupId::none;
  ordered_ += grouped || priority_at(entry.position) != 0 ? change : 0;
  expiring_in_groups_ += grouped && entry.expires != never ? change : 0;
}

void Backlog::count(Chunks::Known& chunk, int change) {
  context_.chunks.add_holders(chunk, change);
  references_ += change;
  chunk_bytes_ += std::int64_t{change} * chunk.bytes;
}

void Backlog::swap_chunk(Reference& reference, Chunks::Pin chunk) {
  count(*reference.stored, -1);
  count(*chunk, 1);
  reference.stored = std::move(chunk);
  lane(reference.lane).change(reference);
}

void Backlog::take_tail(Parcel& parcel, std::uint32_t priority) {
  for (Entry& entry : parcel.entries) {
    entry.position = first_position(priority) + next_position_++;
  }
}

void Backlog::retry(Parcel parcel, Time due) {
  std::ranges::sort(parcel.entries, {}, &Entry::position);
  add(LaneKind::retrying, {ticks_of(due), next_serial_++}, std::move(parcel));
}

Reference& Backlog::add(LaneKind kind, Place where, Parcel parcel) {
  if (parcel.stored) {
    count(*parcel.stored, 1);
  } else {
    parcel.repack(context_.chunks);
  }
  auto reference = std::make_unique<Reference>(std::move(parcel));
  reference->place = where;
  reference->visible = context_.journal.dependency();
  for (const Entry& entry : reference->entries) {
    count(entry, 1);
  }
  if (kind != LaneKind::delayed) {
    arrivals_.add(reference->arrived);
  }
  context_.agenda.wake(id_);
  return place(kind, std::move(reference));
}

Reference& Backlog::place(LaneKind kind, std::unique_ptr<Reference> reference) {
  Reference& held = lane(kind).insert(std::move(reference));
  if (kind == LaneKind::ready) {
    lineup_.index(held);
  }
  for (Follower* follower : followers_) {
    follower->placed(held);
  }
  return held;
}

void Backlog::fall_due(absl::FunctionRef<void(MessageId)> delay_over) {
  while (Reference* due = first_due(LaneKind::retrying)) {
    make_ready(*due);
  }
  std::size_t messages = 0;
  while (Reference* due = first_due(LaneKind::delayed)) {
    if (messages >= context_.budgets.step_messages) {
      context_.agenda.wake_next_round(id_);
      return;
    }
    prefetch_after(lane(LaneKind::delayed).in_memory());
    messages += due->live;
    for (const Entry& entry : due->entries) {
      if (entry.unheld()) {
        delay_over(due->id_of(entry));
      }
    }
    make_ready(*due);
  }
}

Reference* Backlog::first_due(LaneKind kind) {
  if (!overdue(kind)) {
    return nullptr;
  }
  Reference* first = lane(kind).first();
  // Or a mass of them would all be in memory at once.
  if (first == nullptr && !lane(kind).far_ahead_of_disk()) {
    lane(kind).load_more();
  }
  return first;
}

void Backlog::make_ready(Reference& reference) {
  const LaneKind from = reference.lane;
  std::unique_ptr<Reference> moving = lane(from).extract(reference);
  if (from == LaneKind::delayed) {
    take_tail(reference, priority_at(reference.entries.front().position));
    arrivals_.add(reference.arrived = context_.now.time);
  }
  reference.find_waiting();
  reference.place.order = reference.entries[reference.next].position;
  // Receipts name the new place. A retry is delivered before its move is stored, because the next
  // core would choose the same one if a crash undid the move. The others must wait.
  if (from != LaneKind::retrying) {
    reference.place.serial = next_serial_++;
    reference.visible = std::max(reference.visible, reference.stored ? context_.journal.open() : 0);
  }
  place(LaneKind::ready, std::move(moving));
  if (from != LaneKind::delayed) {
    groups_.came_back(reference, from == LaneKind::retrying);
  }
}

Time Backlog::next_due() const {
  Time next = never;
  for (const LaneKind kind : {LaneKind::delayed, LaneKind::retrying}) {
    if (const Place head = lane(kind).head(); head != end_of_lane && !overdue(kind)) {
      next = std::min(next, time_at(head.order));
    }
  }
  return next;
}

bool Backlog::recalled(Place where) {
  const Reference* held = lane(LaneKind::ready).find(where);
  if (held == nullptr) {
    return !lane(LaneKind::ready).is_recalling(where);
  }
  if (!held->counted()) {
    context_.chunks.load({held->stored.get()}, false, id_);
  }
  return held->counted();
}

std::optional<Located> Backlog::find(const Receipt& receipt) const {
  Reference* held = lane(LaneKind::ready).find(receipt.reference);
  if (held == nullptr) {
    return std::nullopt;
  }
  Reference& reference = *held;
  std::vector<Entry>& entries = reference.entries;
  if (receipt.epoch == context_.epoch) {
    if (receipt.index >= entries.size() || entries[receipt.index].turn != receipt.turn) {
      return std::nullopt;
    }
    return Located{reference, entries[receipt.index]};
  }
  if (!reference.stored || !reference.stored->holders || reference.first_id != receipt.first_id) {
    return std::nullopt;
  }
  const auto entry = std::ranges::find(entries, receipt.slot, &Entry::slot);
  if (entry == entries.end() ||
      (entry->turn != 0 && entry->turn != receipt.turn_in(context_.epoch))) {
    return std::nullopt;
  }
  return Located{reference, *entry};
}

std::optional<Located> Backlog::find_oldest() {
  Reference* oldest = nullptr;
  bool known = true;
  for (const LaneKind kind : {LaneKind::retrying, LaneKind::delayed, LaneKind::ready}) {
    if ((kind == LaneKind::ready ? lineup_.waiting() : lane(kind).messages()) == 0) {
      continue;
    }
    const std::optional<Located> head = kind == LaneKind::ready ? lineup_.head() : std::nullopt;
    Reference* first = head ? &head->reference : nullptr;
    first = kind == LaneKind::ready ? first : lane(kind).first();
    if (first == nullptr) {
      lane(kind).load_more();
      known = false;
    } else if (oldest == nullptr || first->entered < oldest->entered) {
      oldest = first;
    }
  }
  if (!known || oldest == nullptr) {
    return std::nullopt;
  }
  if (!oldest->counted()) {
    lane(oldest->lane).count_holders_from(oldest->place);
    return std::nullopt;
  }
  oldest->find_waiting();
  return Located{*oldest, oldest->entries[oldest->next]};
}

void Backlog::put_back(Located message) {
  lineup_.change(message, Entry::State::waiting);
  expiries_.watch(message);
  if (message.entry.group != GroupId::none) {
    groups_.put_back(message);
  }
}

void Backlog::rewrite_history(Located message, HistoryPtr history) {
  message.entry.history = std::move(history);
  lane(LaneKind::ready).change(message.reference);
  message.reference.visible = std::max(message.reference.visible, message.reference.written);
}

void Backlog::remove(Located message, Exit exit) {
  if (message.entry.group != GroupId::none) {
    groups_.leave(message, exit);
  }
  take_out(message);
}

void Backlog::take_out(Located message) {
  auto& [reference, entry] = message;
  if (reference.lane == LaneKind::ready) {
    lineup_.change(message, Entry::State::gone);
  }
  entry.state = Entry::State::gone;
  entry.turn = Entry::no_turn;
  entry.history.reset();
  count(entry, -1);
  lane(reference.lane).count_out(message);
  if (reference.live == 0) {
    discard(reference);
  } else if (reference.lane == LaneKind::retrying) {
    // What is left decides its place when it falls due.
    reference.visible = std::max(reference.visible, reference.written);
  }
}

void Backlog::discard(Reference& reference) {
  if (reference.stored) {
    count(*reference.stored, -1);
  }
  if (reference.lane != LaneKind::delayed) {
    arrivals_.remove(reference.arrived);
  }
  lane(reference.lane).extract(reference);
}

void Backlog::adopt(LaneKind kind, const storage::Record& record) {
  if (Reference* fresh = lane(kind).adopt(record); fresh != nullptr && kind == LaneKind::ready) {
    lineup_.index(*fresh);
  }
}

void Backlog::loaded(const ForLane& purpose, const storage::ReadResult& result) {
  for (const storage::Record& record : result.page) {
    adopt(purpose.lane, record);
  }
  lane(purpose.lane).loaded(purpose.from, result);
}

void Backlog::loaded(const ForReference& purpose, const storage::ReadResult& result) {
  if (const std::optional<std::string>& value = result.values.front()) {
    adopt(LaneKind::ready, {keys::reference(id_, LaneKind::ready, purpose.place), *value});
  }
  lane(LaneKind::ready).recalled(purpose.place);
}

void Backlog::shrink(std::size_t window_bytes, bool keep_head) {
  if (durability_ != Durability::persistent) {
    return;
  }
  groups_.park_if_beyond(window_bytes);
  const auto just_after = [keep_head](std::uint64_t order, std::uint64_t serial) {
    return keep_head ? Place{order, serial + 1} : Place();
  };
  for (const LaneKind kind : {LaneKind::delayed, LaneKind::retrying}) {
    const Place head = lane(kind).head();
    lane(kind).shrink(window_bytes, just_after(head.order, head.serial), [](Reference&) {});
  }
  lane(LaneKind::parked).shrink(0, {}, [](Reference&) {});
  // Until the head is known, what has been read in search of it stays, or the search would not end.
  Lane& ready = lane(LaneKind::ready);
  const std::optional<Located> head = lineup_.head();
  ready.shrink(window_bytes,
               just_after(head ? head->entry.position : ready.frontier().order, next_serial_),
               [this](Reference& leaving) { lineup_.unindex(leaving); });
}

bool Backlog::sweep() {
  lineup_.clear();
  groups_.clear();
  for (Lane& each : lanes_) {
    std::vector<Chunks::Known*> uncounted;
    std::vector<Reference*> counted;
    for (const auto& [where, reference] : each.in_memory()) {
      if (reference->counted()) {
        counted.push_back(reference.get());
      } else {
        uncounted.push_back(reference->stored.get());
      }
    }
    for (Reference* reference : counted) {
      discard(*reference);
    }
    context_.chunks.load(uncounted, false, id_);
    each.forget_erased();
    if (uncounted.empty() && !each.far_ahead_of_disk()) {
      each.load_more();
    }
  }
  if (std::ranges::any_of(lanes_, &Lane::messages) || context_.changed.contains(id_)) {
    return false;
  }
  if (durability_ == Durability::persistent) {
    context_.journal.batch().erase(keys::backlog(id_));
  }
  return true;
}

std::size_t Backlog::memory() const {
  std::size_t bytes = 0;
  for (const Lane& each : lanes_) {
    bytes += each.memory();
  }
  return bytes;
}

}  // namespace weir::core
