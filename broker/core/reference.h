#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <string>
#include <vector>

#include "broker/core/chunk.h"
#include "broker/core/chunks.h"
#include "broker/core/commands.h"
#include "broker/core/types.h"
#include "storage/batch.h"

namespace weir::core {

struct Consumer;

/// One message in one queue.
struct Entry {
  /// One that is blocked stands in its group's line.
  enum class State : std::uint8_t { waiting, blocked, leased, gone };
  static constexpr std::uint64_t no_turn = UINT64_MAX;

  /// Its rank in the queue's order of delivery.
  std::uint64_t position = 0;
  std::uint32_t size = 0;
  std::uint16_t slot = 0;
  State state = State::waiting;
  /// Null if nothing has happened to it.
  HistoryPtr history;
  Time expires = never;
  GroupId group = GroupId::none;

  // The rest is never stored.
  /// That of its latest receipt, `no_turn` if no receipt is good for it, or zero if this core has
  /// not delivered it, so that an earlier core's receipt is.
  std::uint64_t turn = 0;
  Consumer* holder = nullptr;
  Time lease_ends;

  /// For another reference.
  [[nodiscard]] Entry stored_part() const {
    return {position, size, slot, State::waiting, history, expires, group};
  }
  [[nodiscard]] bool unheld() const { return state == State::waiting || state == State::blocked; }
  [[nodiscard]] std::uint32_t attempts() const { return history ? history->attempts() : 0; }
  [[nodiscard]] std::uint32_t failures() const {
    return history ? history->attempts() + history->excused() : 0;
  }
  /// Whether it may be what crashed the consumers that held it.
  [[nodiscard]] bool suspect() const { return history && history->abandonments() >= 2; }
};

/// Messages of one chunk, on their way into a queue or in one. Exactly one of `stored` and
/// `in_memory` says where the chunk is.
struct Parcel {
  Chunks::Pin stored;
  ChunkPtr in_memory;
  std::vector<Entry> entries;
  /// Of the message in the chunk's slot 0.
  MessageId first_id;
  /// When the messages came into their queue.
  Time arrived;
  /// The serial with which they came into it, which they keep as they move between its lanes.
  std::uint64_t entered = 0;

  [[nodiscard]] MessageId id_of(const Entry& entry) const { return first_id + entry.slot; }
  /// Null if it must be read first.
  [[nodiscard]] const ChunkPtr& chunk() const { return stored ? stored->payload : in_memory; }
  /// The same chunk, with no entries.
  [[nodiscard]] Parcel same_chunk(Chunks& chunks) const;
  /// Whether its messages can be taken out of their queue without a read.
  [[nodiscard]] bool counted() const { return !stored || stored->holders; }
  /// Swaps its chunk, if that is in memory, for a copy of its own messages if they are a small part
  /// of it. They then do not keep the others in memory or on disk.
  void repack(Chunks& chunks);
  /// Renumbers the slots, once its chunk has been swapped for a part of that chunk.
  void rebase();
};

/// A parcel in its place in a queue, and the unit in which a queue is stored and paged. Its entries
/// are in order of position, which are less than a chunk's length apart, and never move.
struct Reference : Parcel {
  LaneKind lane = LaneKind::ready;
  Place place;
  /// Entries that are not gone, and their size.
  std::uint32_t live = 0;
  std::uint64_t live_bytes = 0;
  std::uint32_t blocked = 0;
  /// The first waiting entry, or one past the last.
  std::uint32_t next = 0;
  /// Nothing is delivered from it until this is durable.
  Commit visible = 0;
  /// The commit with its latest change.
  Commit written = 0;
  bool on_disk = false;
  /// Receipts or a group's line point into it, so it stays in memory.
  bool pinned = false;
  /// No message of its that nobody holds expires before this.
  Time alarm = never;
  /// The time of its expiry record.
  Time stored_expiry = never;
  /// What it takes in memory without its chunk, and the size of its messages. Fixed when it is
  /// made.
  std::size_t memory = 0;
  std::size_t payload_bytes = 0;

  explicit Reference(Parcel parcel);
  /// Throws `Damage`.
  [[nodiscard]] static std::unique_ptr<Reference> parse(const storage::Record& record,
                                                        LaneKind lane, Chunks& chunks);
  /// Leaves out the entries that are gone. `saved` only lends its memory.
  [[nodiscard]] std::string serialize(stored::Reference& saved) const;

  /// Of the messages that are not gone.
  [[nodiscard]] Time earliest_expiry() const;
  [[nodiscard]] v1::State state_of(const Entry& entry) const;

  /// Moves `next` on to where it belongs.
  void find_waiting() {
    while (has_waiting() && entries[next].state != Entry::State::waiting) {
      ++next;
    }
  }
  [[nodiscard]] bool has_waiting() const { return next < entries.size(); }
  [[nodiscard]] std::uint16_t index_of(const Entry& entry) const {
    return static_cast<std::uint16_t>(&entry - entries.data());
  }
};

/// Warms the cache for the references that follow the first of a map of them. Those with a single
/// message each lie all over memory, and are otherwise waited for one by one.
template <typename Map>
void prefetch_after(const Map& references) {
  if (references.size() > 2) {
    const auto second = std::next(references.begin());
    __builtin_prefetch(second->second->entries.data());
    __builtin_prefetch(second->second->stored.get());
    const Reference& third = *std::next(second)->second;
    __builtin_prefetch(&third.stored);
    __builtin_prefetch(&third.place);
    __builtin_prefetch(&third.payload_bytes);
  }
}

/// One message in a backlog.
struct Located {
  Reference& reference;
  Entry& entry;

  [[nodiscard]] MessageId id() const { return reference.id_of(entry); }
};

/// How a message leaves its reference.
enum class Exit : std::uint8_t {
  /// By an ack, or from its holder into the dead-letter queue.
  settled,
  /// Into the dead-letter queue, and its group waits for it.
  holding,
  retrying,
  /// It expired, was dropped, purged or ejected, or was a dead letter and is redriven.
  discarded,
};

}  // namespace weir::core
