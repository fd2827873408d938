#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>

#include "tests/crash/history.h"

namespace weir::crash {

/// A place in the workload, which one process after another fills.
struct Part {
  bool produces = false;
  unsigned space = 0;
  /// It gives up within the length of a fault, so that operations fail or stay unknown.
  bool hasty = false;
  bool behind_relay = false;
};

inline constexpr std::array parts = {
    Part{.produces = true},
    Part{.produces = true, .hasty = true, .behind_relay = true},
    Part{.produces = true, .space = 1, .behind_relay = true},
    Part{.behind_relay = true},
    Part{.hasty = true},
    Part{.space = 1, .behind_relay = true},
};

/// Pipelined, blocking, and in transactions.
inline constexpr int ways_to_publish = 3;

/// Memory that a run's processes share. The checker uses none of it.
struct Board {
  struct Slot {
    /// For each of a producer's ways to publish, or of a consumer's queues: when the operation that
    /// last succeeded was invoked.
    std::array<std::atomic<Instant>, queue_names.size()> served;
    /// A producer's place in its input. It goes back over that when it starts.
    std::atomic<std::uint64_t> next_dedup;
  };

  /// Makes the file, with zeros, if there is none.
  static std::shared_ptr<Board> map(const std::filesystem::path& file);

  std::array<Slot, parts.size()> slots;
  std::atomic<Key> last_key;
  /// Keeps the dedup ids of one history from those of the last.
  std::atomic<std::uint64_t> round;
  /// Until this, nobody takes the second namespace's dead letters, so that some messages have to
  /// last through many faults, flushes and compactions.
  std::atomic<bool> draining;
  /// Asks for few messages, so that the queues have room for everybody's.
  std::atomic<bool> lull;
  /// Asks for large bodies, to fill memtables and logs.
  std::atomic<bool> surge;
};

}  // namespace weir::crash
