#pragma once

#include <array>
#include <chrono>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <stdexcept>
#include <utility>

#include "proto/wire/error.h"
#include "proto/wire/limits.h"
#include "proto/wire/time.h"

namespace weir::core {

using wire::Duration;
using wire::pass_on;
using wire::refuse;
using wire::Result;
using Time = wire::WallTime;

inline constexpr Time never = Time::max();

/// The least step of the wall clock that is noticed.
using WallStep = std::chrono::duration<std::int64_t, std::deci>;

struct Now {
  /// The wall time at start-up plus the monotonic time since. Timers run on it, so a step of the
  /// wall clock does not move them, and it still means something to the next process.
  Time time;
  /// For the times that users are shown.
  Time wall;

  [[nodiscard]] Time from_wall(Time shown) const { return time + (shown - wall); }
  [[nodiscard]] Time to_wall(Time own) const { return wall + (own - time); }
};

enum class QueueId : std::uint64_t {};
enum class BucketId : std::uint64_t {};

/// The hash of a message group's name. Two groups that shared one would only take turns.
enum class GroupId : std::uint64_t { none };

/// One call or stream.
enum class CallerId : std::uint64_t {};

/// Counts a core's commits from 1. Zero stands for all that was stored before it was loaded.
using Commit = std::uint64_t;

/// Unique for ever without a stored counter, because no epoch is used twice.
template <typename Tag>
struct EpochId {
  std::uint64_t epoch = 0;
  std::uint64_t number = 0;

  friend auto operator<=>(const EpochId&, const EpochId&) = default;
  EpochId operator+(std::uint64_t offset) const { return {epoch, number + offset}; }

  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const EpochId& id) {
    return Hash::combine(std::move(hash), id.epoch, id.number);
  }
};

using MessageId = EpochId<struct MessageTag>;
using TurnId = EpochId<struct TurnTag>;
using ChunkId = EpochId<struct ChunkTag>;

/// Where a reference stands in its lane.
struct Place {
  /// Its first position if it is ready, its group if it is parked, and otherwise its due time.
  std::uint64_t order = 0;
  /// Unique in its queue. If it is parked, its first position.
  std::uint64_t serial = 0;

  friend auto operator<=>(const Place&, const Place&) = default;
};

inline constexpr Place end_of_lane{std::numeric_limits<std::uint64_t>::max(), 0};

/// References move by themselves only from the earlier lanes to the last.
enum class LaneKind : std::uint8_t { delayed, retrying, parked, ready };
inline constexpr std::array all_lanes{LaneKind::delayed, LaneKind::retrying, LaneKind::parked,
                                      LaneKind::ready};

/// A position's top byte is its priority, upside down, so that one order covers both.
inline constexpr int priority_shift = 56;
constexpr std::uint64_t first_position(std::uint32_t priority) {
  return std::uint64_t{wire::max_priority - priority} << priority_shift;
}
constexpr std::uint32_t priority_at(std::uint64_t position) {
  return wire::max_priority - static_cast<std::uint32_t>(position >> priority_shift);
}

/// For keys and records.
constexpr std::uint64_t ticks_of(Time time) {
  return time.time_since_epoch().count();
}
constexpr Time time_at(std::uint64_t ticks) {
  return Time(Duration(ticks));
}

/// What a publish is answered with.
struct Accepted {
  MessageId id;
  /// Whether the id is an earlier message's.
  bool duplicate = false;
};

/// Thrown when a stored record is missing or cannot be parsed. The core is unusable afterwards.
struct Damage : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// For a step that has been checked beforehand, and so cannot fail.
inline void ensure(const Result<>& result) {
  if (!result) {
    throw std::logic_error("a checked step failed: " + result.error().message());
  }
}

/// The bounds of one core. Tests shrink them to reach the edges quickly.
struct Budgets {
  /// All that transient queues and buckets hold.
  std::size_t transient_bytes = 1024 * wire::mib;
  /// The messages of one temporary queue, and of all of them.
  std::size_t temporary_bytes = 32 * wire::mib;
  std::size_t all_temporary_bytes = 1024 * wire::mib;
  /// Payloads, and their entries in queues, that wait for their commit.
  std::size_t uncommitted_bytes = 128 * wire::mib;
  /// Publishes and transactions that wait for records to be read.
  std::size_t postponed_bytes = 128 * wire::mib;
  /// Payloads of persistent queues that are kept in memory. Entries of buckets get half as much.
  std::size_t cache_bytes = 64 * wire::mib;
  /// References of persistent queues that are kept in memory.
  std::size_t reference_bytes = 48 * wire::mib;
  /// How much of one lane, payloads included, stays in memory ahead of its consumers.
  std::size_t window_bytes = 32 * wire::mib;
  /// How much of a cold queue is read ahead of its consumers.
  std::size_t read_ahead_bytes = 4 * wire::mib;
  /// One read of references.
  std::size_t page_bytes = 32 * wire::kib;
  std::size_t chunk_bytes = 256 * wire::kib;
  std::size_t chunk_messages = 1024;
  /// How many references one queue may get to a new chunk, each with its own delay or priority. A
  /// chunk may be read once for each.
  std::size_t chunk_references = 32;
  /// What a chunk may waste and not be repacked. A copy's empty slots must fit in it.
  std::size_t chunk_slack_bytes = 2560;
  /// How long after a commit sparse chunks are looked for.
  Duration repack_pause = std::chrono::seconds(5);
  /// Dead letters that transient queues may send to a disk while it is nearly full.
  std::size_t spill_bytes = wire::mib;
  /// How many messages a long piece of work handles before other work has a turn.
  std::size_t step_messages = 4096;
  /// Message groups that are under way.
  std::size_t groups = 100'000;
  /// One frame of deliveries to a subscriber.
  std::size_t frame_bytes = wire::mib;
  /// Breakers that no consumer uses, and how long each is kept.
  std::size_t idle_breakers = 10'000;
  Duration breaker_expiry = std::chrono::minutes(15);
  std::size_t producers = 100'000;
  Duration producer_expiry = std::chrono::minutes(15);
  /// Whether to spend a copy of each answer on an `Applied` event.
  bool tell_outcomes = false;
};

/// How much one core takes of the budgets that all of a broker's cores share.
struct Usage {
  std::size_t transient_bytes = 0;
  std::size_t all_temporary_bytes = 0;
  std::size_t uncommitted_bytes = 0;
  std::size_t cache_bytes = 0;
  std::size_t reference_bytes = 0;
};

}  // namespace weir::core
