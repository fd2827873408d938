#include "broker/core/reference.h"

#include <algorithm>
#include <utility>

#include "broker/core/keys.h"

namespace weir::core {

Parcel Parcel::same_chunk(Chunks& chunks) const {
  return {
      stored ? chunks.pin(stored->id) : Chunks::Pin(), in_memory, {}, first_id, arrived, entered};
}

void Parcel::repack(Chunks& chunks) {
  const ChunkPtr whole = chunk();
  if (!whole || entries.size() == whole->slots()) {
    return;
  }
  std::vector<std::uint16_t> slots;
  std::size_t own_bytes = 0;
  for (const Entry& entry : entries) {
    slots.push_back(entry.slot);
    own_bytes += whole->message(entry.slot).size();
  }
  const auto [lowest, highest] = std::ranges::minmax(slots);
  constexpr std::size_t slot_bytes = 2;
  own_bytes += slot_bytes * (highest - lowest + 1);
  // Writing a copy costs more than making one, so it must save more.
  if ((stored ? 4 : 2) * own_bytes >= whole->record().size()) {
    return;
  }
  if (stored) {
    stored = chunks.store(whole->only(slots));
  } else {
    in_memory = whole->only(slots);
  }
  rebase();
}

void Parcel::rebase() {
  const MessageId old = std::exchange(first_id, chunk()->id(0));
  for (Entry& entry : entries) {
    entry.slot -= first_id.number - old.number;
  }
}

Reference::Reference(Parcel parcel)
    : Parcel(std::move(parcel)), live(static_cast<std::uint32_t>(entries.size())) {
  // Its nodes in a lane, an index and the table of chunks.
  constexpr std::size_t bookkeeping_bytes = 192;
  memory = sizeof(Reference) + bookkeeping_bytes + (entries.capacity() * sizeof(Entry));
  const stored::History* counted_history = nullptr;
  for (const Entry& entry : entries) {
    payload_bytes += entry.size;
    alarm = std::min(alarm, entry.expires);
    if (entry.history &&
        std::exchange(counted_history, entry.history.get()) != entry.history.get()) {
      memory += sizeof(stored::History) + bookkeeping_bytes + entry.history->ByteSizeLong();
    }
  }
  live_bytes = payload_bytes;
}

std::unique_ptr<Reference> Reference::parse(const storage::Record& record, LaneKind lane,
                                            Chunks& chunks) {
  auto saved = keys::parse<stored::Reference>(record.key, record.value);
  const int count = saved.slots_size();
  std::vector<HistoryPtr> histories(1);
  for (stored::History& history : *saved.mutable_histories()) {
    histories.push_back(std::make_shared<stored::History>(std::move(history)));
  }
  Parcel parcel{.stored = chunks.pin({saved.chunk_epoch(), saved.chunk_number()}),
                .first_id = {saved.first_id_epoch(), saved.first_id_number()},
                .arrived = time_at(saved.arrived()),
                .entered = saved.entered()};
  parcel.entries.resize(count);
  std::uint64_t position = 0;
  std::uint64_t expires = 0;
  for (int i = 0; i < count; ++i) {
    Entry& entry = parcel.entries[i];
    entry.position = position += saved.position_steps(i);
    entry.size = saved.sizes(i);
    entry.slot = static_cast<std::uint16_t>(saved.slots(i));
    if (!saved.history_numbers().empty()) {
      entry.history = histories[saved.history_numbers(i)];
    }
    if (!saved.expiry_steps().empty()) {
      entry.expires = time_at(expires += saved.expiry_steps(i));
    }
    if (!saved.groups().empty()) {
      entry.group = GroupId{saved.groups(i)};
    }
  }
  auto reference = std::make_unique<Reference>(std::move(parcel));
  reference->lane = lane;
  reference->place = keys::place_of_reference(record.key);
  reference->on_disk = true;
  return reference;
}

std::string Reference::serialize(stored::Reference& saved) const {
  saved.Clear();
  saved.set_chunk_epoch(stored->id.epoch);
  saved.set_chunk_number(stored->id.number);
  saved.set_first_id_epoch(first_id.epoch);
  saved.set_first_id_number(first_id.number);
  saved.set_arrived(arrived.time_since_epoch().count());
  saved.set_entered(entered);
  bool any_history = false;
  bool any_expiry = false;
  bool any_group = false;
  for (const Entry& entry : entries) {
    any_history |= entry.history != nullptr;
    any_expiry |= entry.expires != never;
    any_group |= entry.group != GroupId::none;
  }
  std::uint64_t position = 0;
  std::uint64_t expires = 0;
  const stored::History* history = nullptr;
  for (const Entry& entry : entries) {
    if (entry.state == Entry::State::gone) {
      continue;
    }
    saved.add_slots(entry.slot);
    saved.add_sizes(entry.size);
    saved.add_position_steps(entry.position - std::exchange(position, entry.position));
    if (entry.history && std::exchange(history, entry.history.get()) != entry.history.get()) {
      *saved.add_histories() = *history;
    }
    if (any_history) {
      saved.add_history_numbers(entry.history ? saved.histories_size() : 0);
    }
    if (any_expiry) {
      const std::uint64_t ticks = ticks_of(entry.expires);
      saved.add_expiry_steps(static_cast<std::int64_t>(ticks - std::exchange(expires, ticks)));
    }
    if (any_group) {
      saved.add_groups(static_cast<std::uint64_t>(entry.group));
    }
  }
  return saved.SerializeAsString();
}

Time Reference::earliest_expiry() const {
  Time earliest = never;
  for (const Entry& entry : entries) {
    earliest = entry.state == Entry::State::gone ? earliest : std::min(earliest, entry.expires);
  }
  return earliest;
}

v1::State Reference::state_of(const Entry& entry) const {
  if (lane == LaneKind::delayed || lane == LaneKind::retrying) {
    return lane == LaneKind::delayed ? v1::DELAYED : v1::RETRYING;
  }
  return entry.state == Entry::State::leased ? v1::LEASED : v1::READY;
}

}  // namespace weir::core
