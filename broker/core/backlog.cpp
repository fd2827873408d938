#include "broker/core/backlog.h"

#include <algorithm>
#include <utility>

#include "broker/core/keys.h"

namespace weir::core {

Backlog::Backlog(Context& context, QueueId id, Durability durability)
    : context_(context),
      id_(id),
      durability_(durability),
      ready_(context, id, LaneKind::ready, durability),
      retrying_(context, id, LaneKind::retrying, durability) {}

void Backlog::restore(const stored::Backlog& saved) {
  ready_.restore(saved.ready());
  retrying_.restore(saved.retrying());
  bytes_ = saved.bytes();
  next_position_ = saved.next_position();
  next_serial_ = saved.next_serial();
  latest_acked_ = {saved.latest_acked().epoch(), saved.latest_acked().number()};
}

void Backlog::write_changes(storage::Batch& batch) {
  stored::Backlog saved;
  ready_.write_changes(batch, *saved.mutable_ready());
  retrying_.write_changes(batch, *saved.mutable_retrying());
  saved.set_id(static_cast<std::uint64_t>(id_));
  saved.set_bytes(bytes_);
  saved.set_next_position(next_position_);
  saved.set_next_serial(next_serial_);
  saved.mutable_latest_acked()->set_epoch(latest_acked_.epoch);
  saved.mutable_latest_acked()->set_number(latest_acked_.number);
  batch.put(keys::backlog(id_), saved.SerializeAsString());
}

void Backlog::append(Parcel parcel) {
  const std::uint64_t first = next_position_;
  for (Entry& entry : parcel.entries) {
    entry.position = next_position_++;
  }
  parcel.arrived = context_.now.time;
  appended_.add(context_.now.time, parcel.entries.size());
  index(add(ready_, first, std::move(parcel)));
}

void Backlog::retry(Parcel parcel, Time due) {
  std::ranges::sort(parcel.entries, {}, &Entry::position);
  add(retrying_, order_of(due), std::move(parcel));
}

Reference& Backlog::add(Lane& lane, std::uint64_t order, Parcel parcel) {
  if (parcel.stored) {
    context_.chunks.add_holders(*parcel.stored, 1);
  } else {
    parcel.shed_others();
  }
  auto reference = std::make_unique<Reference>(std::move(parcel));
  reference->place = {order, next_serial_++};
  reference->visible = context_.journal.dependency();
  bytes_ += reference->payload_bytes;
  context_.agenda.wake(id_);
  return lane.insert(std::move(reference));
}

void Backlog::fall_due() {
  while (overdue()) {
    if (retrying_.head() == retrying_.frontier()) {
      // Or a mass of retries would all be in memory at once.
      if (!retrying_.far_ahead_of_disk()) {
        retrying_.load_more();
      }
      return;
    }
    auto reference = retrying_.extract(*retrying_.in_memory().begin()->second);
    // It is delivered before this move is stored. If a crash undoes the move, the next core must
    // choose the same place, which the receipts name.
    reference->place.order =
        std::ranges::find(reference->entries, Entry::State::waiting, &Entry::state)->position;
    index(ready_.insert(std::move(reference)));
  }
}

Time Backlog::next_due() const {
  if (overdue() || retrying_.head() == end_of_lane) {
    return never;
  }
  return Time(Duration(retrying_.head().order));
}

bool Backlog::head_in_memory() const {
  return !waiting_.empty() && waiting_.begin()->first < ready_.frontier().order;
}

bool Backlog::find_head() {
  if (ready() == 0 || overdue()) {
    return false;
  }
  if (!head_in_memory()) {
    ready_.load_more();
    return false;
  }
  return true;
}

Reference* Backlog::deliverable() {
  if (!find_head()) {
    return nullptr;
  }
  Reference* first = waiting_.begin()->second;
  if (!first->chunk()) {
    read_ahead();
    return nullptr;
  }
  return is_visible(*first) ? first : nullptr;
}

bool Backlog::is_visible(const Reference& reference) {
  if (reference.visible > context_.journal.durable()) {
    context_.agenda.wake_after(id_, reference.visible);
    return false;
  }
  return true;
}

bool Backlog::next_is_suspect() const {
  if (overdue() || !head_in_memory()) {
    return false;
  }
  const Reference& first = *waiting_.begin()->second;
  return first.entries[first.next].suspect();
}

bool Backlog::offer(absl::FunctionRef<bool(Located)> accept) {
  bool wanted = true;
  bool moved_on = false;
  while (Reference* reference = wanted ? deliverable() : nullptr) {
    unindex(*reference);
    const std::uint64_t end = std::min(
        ready_.frontier().order, waiting_.empty() ? end_of_lane.order : waiting_.begin()->first);
    for (; reference->has_waiting(); ++reference->next) {
      Entry& entry = reference->entries[reference->next];
      if (entry.state != Entry::State::waiting) {
        continue;
      }
      if (entry.position >= end) {
        break;
      }
      wanted = accept({*reference, entry});
      if (!wanted) {
        break;
      }
      ready_.mark_delivered_from(*reference);
      entry.state = Entry::State::leased;
      ++leased_;
    }
    index(*reference);
    moved_on = moved_on || !reference->has_waiting();
  }
  if (moved_on && durability_ == Durability::persistent) {
    read_ahead();
  }
  return !wanted;
}

std::optional<Located> Backlog::least_failed() const {
  if (!head_in_memory()) {
    return std::nullopt;
  }
  Reference* best = waiting_.begin()->second;
  Entry* least = &best->entries[best->next];
  const auto rank = [](const Entry& entry) { return std::pair(entry.failures(), entry.position); };
  const std::uint64_t end = ready_.frontier().order;
  for (const auto& [position, reference] : waiting_) {
    if (position >= end || rank(*least) <= std::pair(0U, position)) {
      break;
    }
    for (Entry& entry : reference->entries) {
      if (entry.state == Entry::State::waiting && entry.position < end &&
          rank(entry) < rank(*least)) {
        best = reference;
        least = &entry;
      }
    }
  }
  return Located{*best, *least};
}

bool Backlog::offer_least_failed(absl::FunctionRef<bool(Located)> accept) {
  if (!find_head()) {
    return false;
  }
  const Located best = *least_failed();
  if (!best.reference.chunk()) {
    context_.chunks.load({best.reference.stored.get()}, true, id_);
    return false;
  }
  if (!is_visible(best.reference) || !accept(best)) {
    return false;
  }
  lease(best);
  return true;
}

void Backlog::lease(Located message) {
  auto& [reference, entry] = message;
  unindex(reference);
  entry.state = Entry::State::leased;
  index(reference);
  ready_.mark_delivered_from(reference);
  ++leased_;
}

void Backlog::read_ahead() {
  // Bounds the number of chunks read, each of which may be much larger than its reference says.
  constexpr std::size_t least_weight = 32 * wire::kib;
  const std::size_t goal = context_.budgets.read_ahead_bytes;
  std::vector<Chunks::Known*> missing;
  std::size_t ahead = 0;
  for (const auto& [position, reference] : waiting_) {
    // Reading only when half is used up makes for few, large reads.
    if (ahead > (missing.empty() ? goal / 2 : goal) || position >= ready_.frontier().order) {
      break;
    }
    if (!reference->chunk()) {
      missing.push_back(reference->stored.get());
    }
    ahead += std::max(reference->payload_bytes, least_weight);
  }
  context_.chunks.load(missing, true, id_);
  if (ahead <= goal / 2) {
    ready_.load_more();
  }
}

bool Backlog::recalled(LaneKind kind, Place place) {
  const Lane& lane = lane_of(kind);
  const auto held = lane.in_memory().find(place);
  if (held == lane.in_memory().end()) {
    return !lane.is_recalling(place);
  }
  Chunks::Known* chunk = held->second->stored.get();
  if (chunk != nullptr && !chunk->holders) {
    context_.chunks.load({chunk}, false, id_);
    return false;
  }
  return true;
}

std::optional<Located> Backlog::find(const Receipt& receipt) const {
  const auto held = ready_.in_memory().find(receipt.reference);
  if (held == ready_.in_memory().end()) {
    return std::nullopt;
  }
  Reference& reference = *held->second;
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

void Backlog::put_back(Located message) {
  auto& [reference, entry] = message;
  unindex(reference);
  entry.state = Entry::State::waiting;
  reference.next = std::min<std::uint32_t>(reference.next, reference.index_of(entry));
  index(reference);
  --leased_;
}

void Backlog::rewrite_history(Located message, HistoryPtr history) {
  message.entry.history = std::move(history);
  ready_.change(message.reference);
  message.reference.visible = std::max(message.reference.visible, message.reference.written);
}

void Backlog::remove(Located message, LaneKind kind) {
  auto& [reference, entry] = message;
  if (entry.state == Entry::State::waiting && kind == LaneKind::ready) {
    unindex(reference);
    entry.state = Entry::State::gone;
    index(reference);
  }
  leased_ -= entry.state == Entry::State::leased ? 1 : 0;
  entry.state = Entry::State::gone;
  entry.turn = Entry::no_turn;
  entry.history.reset();
  bytes_ -= entry.size;
  lane_of(kind).count_out(reference);
  if (reference.live == 0) {
    discard(lane_of(kind), reference);
  } else if (kind == LaneKind::retrying) {
    // What is left decides its place when it falls due.
    reference.visible = std::max(reference.visible, reference.written);
  }
}

void Backlog::discard(Lane& lane, Reference& reference) {
  if (reference.stored) {
    context_.chunks.add_holders(*reference.stored, -1);
  }
  lane.extract(reference);
}

std::uint64_t Backlog::drop_oldest(std::size_t memory_bytes) {
  const std::uint64_t before = messages();
  while (ready_.memory() + retrying_.memory() > memory_bytes) {
    if (retrying() != 0) {
      Reference& oldest = *retrying_.in_memory().begin()->second;
      bytes_ -= oldest.payload_bytes;
      discard(retrying_, oldest);
    } else if (waiting_.size() > 1) {
      Reference& oldest = *waiting_.begin()->second;
      remove({oldest, oldest.entries[oldest.next]});
    } else {
      break;
    }
  }
  return before - messages();
}

void Backlog::loaded(const ForLane& purpose, const storage::ReadResult& result) {
  if (purpose.lane == LaneKind::retrying) {
    retrying_.loaded(purpose.from, result);
    return;
  }
  for (Reference* reference : ready_.loaded(purpose.from, result)) {
    index(*reference);
  }
}

void Backlog::loaded(const ForReference& purpose, const storage::ReadResult& result) {
  if (Reference* fresh = lane_of(purpose.lane).recalled(purpose.place, result);
      fresh != nullptr && purpose.lane == LaneKind::ready) {
    index(*fresh);
  }
}

void Backlog::shrink(std::size_t window_bytes, bool keep_head) {
  const Place after_head{keep_head && !waiting_.empty() ? waiting_.begin()->first + 1 : 0, 0};
  ready_.shrink(window_bytes, after_head, [this](Reference& leaving) { unindex(leaving); });
  retrying_.shrink(window_bytes, {}, [](Reference&) {});
}

bool Backlog::sweep() {
  waiting_.clear();
  for (Lane* lane : {&ready_, &retrying_}) {
    std::vector<Chunks::Known*> uncounted;
    std::vector<Reference*> counted;
    for (const auto& [place, reference] : lane->in_memory()) {
      if (reference->stored && !reference->stored->holders) {
        uncounted.push_back(reference->stored.get());
      } else {
        counted.push_back(reference.get());
      }
    }
    for (Reference* reference : counted) {
      discard(*lane, *reference);
    }
    context_.chunks.load(uncounted, false, id_);
    lane->forget_erased();
    if (uncounted.empty() && !lane->far_ahead_of_disk()) {
      lane->load_more();
    }
  }
  if (messages() != 0 || context_.changed.contains(id_)) {
    return false;
  }
  if (durability_ == Durability::persistent) {
    context_.journal.batch().erase(keys::backlog(id_));
  }
  return true;
}

void Backlog::unindex(const Reference& reference) {
  if (reference.has_waiting()) {
    waiting_.erase(reference.entries[reference.next].position);
  }
}

void Backlog::index(Reference& reference) {
  while (reference.has_waiting() &&
         reference.entries[reference.next].state != Entry::State::waiting) {
    ++reference.next;
  }
  if (reference.has_waiting()) {
    waiting_.emplace(reference.entries[reference.next].position, &reference);
  }
}

}  // namespace weir::core
