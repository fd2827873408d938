#include "broker/core/reference.h"

#include <algorithm>
#include <utility>

#include "broker/core/keys.h"

namespace weir::core {

Parcel Parcel::same_chunk(Chunks& chunks) const {
  return {stored ? chunks.pin(stored->id) : Chunks::Pin(), in_memory, {}, first_id, arrived};
}

void Parcel::shed_others() {
  if (entries.size() == in_memory->slots()) {
    return;
  }
  std::vector<std::uint16_t> slots;
  std::size_t own_bytes = 0;
  for (const Entry& entry : entries) {
    slots.push_back(entry.slot);
    own_bytes += in_memory->message(entry.slot).size();
  }
  if (2 * own_bytes < in_memory->record().size()) {
    in_memory = in_memory->only(slots);
    const std::uint16_t lowest = std::ranges::min(slots);
    first_id = first_id + lowest;
    for (Entry& entry : entries) {
      entry.slot -= lowest;
    }
  }
}

Reference::Reference(Parcel parcel)
    : Parcel(std::move(parcel)), live(static_cast<std::uint32_t>(entries.size())) {
  // Its nodes in a lane, an index and the table of chunks.
  constexpr std::size_t bookkeeping_bytes = 192;
  memory = sizeof(Reference) + bookkeeping_bytes + (entries.capacity() * sizeof(Entry));
  for (const Entry& entry : entries) {
    payload_bytes += entry.size;
    if (entry.history) {
      memory += sizeof(stored::History) + bookkeeping_bytes + entry.history->ByteSizeLong();
    }
  }
}

std::unique_ptr<Reference> Reference::parse(const storage::Record& record, Chunks& chunks) {
  auto saved = keys::parse<stored::Reference>(record.key, record.value);
  const int count = saved.slots_size();
  if (count == 0 || saved.sizes_size() != count || saved.position_steps_size() != count ||
      (saved.histories_size() != 0 && saved.histories_size() != count)) {
    keys::throw_damage(record.key, "has lists of different lengths");
  }
  Parcel parcel{.stored = chunks.pin({saved.chunk_epoch(), saved.chunk_number()}),
                .first_id = {saved.first_id_epoch(), saved.first_id_number()},
                .arrived = Time(Duration(saved.arrived()))};
  parcel.entries.resize(count);
  std::uint64_t position = 0;
  for (int i = 0; i < count; ++i) {
    Entry& entry = parcel.entries[i];
    entry.position = position += saved.position_steps(i);
    entry.size = saved.sizes(i);
    entry.slot = static_cast<std::uint16_t>(saved.slots(i));
    if (saved.histories_size() != 0 && saved.histories(i).ByteSizeLong() != 0) {
      entry.history = std::make_shared<stored::History>(std::move(*saved.mutable_histories(i)));
    }
  }
  auto reference = std::make_unique<Reference>(std::move(parcel));
  reference->place = keys::place_of_reference(record.key);
  reference->on_disk = true;
  return reference;
}

std::string Reference::serialize() const {
  stored::Reference saved;
  saved.set_chunk_epoch(stored->id.epoch);
  saved.set_chunk_number(stored->id.number);
  saved.set_first_id_epoch(first_id.epoch);
  saved.set_first_id_number(first_id.number);
  saved.set_arrived(arrived.time_since_epoch().count());
  saved.mutable_slots()->Reserve(static_cast<int>(live));
  saved.mutable_sizes()->Reserve(static_cast<int>(live));
  saved.mutable_position_steps()->Reserve(static_cast<int>(live));
  const bool any_history =
      std::ranges::any_of(entries, [](const Entry& entry) { return entry.history != nullptr; });
  std::uint64_t position = 0;
  for (const Entry& entry : entries) {
    if (entry.state == Entry::State::gone) {
      continue;
    }
    saved.add_slots(entry.slot);
    saved.add_sizes(entry.size);
    saved.add_position_steps(entry.position - position);
    position = entry.position;
    if (any_history) {
      *saved.add_histories() = entry.history ? *entry.history : stored::History();
    }
  }
  return saved.SerializeAsString();
}

}  // namespace weir::core
