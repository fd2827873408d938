#pragma once

#include <absl/container/node_hash_map.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "broker/core/chunk.h"
#include "broker/core/journal.h"
#include "broker/core/types.h"

namespace weir::core {

/// The chunks of persistent queues: counts each one's references, writes it with the first and
/// erases it with the last, and caches payloads within a budget.
class Chunks {
 public:
  /// What memory knows of one stored chunk.
  struct Known {
    ChunkId id;
    /// Null if not cached.
    ChunkPtr payload;
    /// Empty until read.
    std::optional<std::uint32_t> holders;
    /// The size of its record. Known when its holders are.
    std::uint32_t bytes = 0;

    [[nodiscard]] bool being_read() const { return !waiting_.empty(); }

   private:
    friend Chunks;
    std::uint32_t pins_ = 0;
    bool on_disk_ = true;
    Commit created_ = 0;
    Commit written_ = 0;
    /// Not empty while it is being read.
    std::vector<QueueId> waiting_;
    std::list<Known*>::iterator cached_;
  };

  struct Unpin {
    Chunks* chunks;
    void operator()(Known* known) const;
  };
  /// Keeps a chunk's count of holders in memory once it is there. Its payload may come and go.
  using Pin = std::unique_ptr<Known, Unpin>;

  Chunks(Journal& journal, const Budgets& budgets, std::uint64_t epoch);

  /// A new chunk, with no holders yet. Its references will take `entry_bytes` until it is
  /// committed.
  [[nodiscard]] Pin store(ChunkPtr payload, std::size_t entry_bytes = 0);
  [[nodiscard]] Pin pin(ChunkId id);
  /// Its holders must be known.
  void add_holders(Known& known, int change_by);

  /// Null if not cached.
  [[nodiscard]] ChunkPtr cached(ChunkId id) const;
  /// Reads whichever holders, and payloads if asked, are not in memory. `queue` waits for them.
  void load(const std::vector<Known*>& wanted, bool with_payloads, QueueId queue);
  /// Returns the queues that waited.
  [[nodiscard]] std::vector<QueueId> loaded(const ForChunks& purpose, storage::ReadResult result);

  /// Returns the size of the chunks that it erases.
  std::size_t write_changes(storage::Batch& batch);
  /// Lets go of what the store now has, and of payloads past the budget.
  void tidy();
  /// Of new chunks in the open commit, and in all that are not yet durable.
  [[nodiscard]] std::size_t unwritten_bytes() const { return unwritten_bytes_; }
  [[nodiscard]] std::size_t uncommitted_bytes() const { return uncommitted_bytes_; }
  [[nodiscard]] std::size_t cache_bytes() const { return cache_bytes_; }

 private:
  struct Change {
    Commit commit;
    Pin chunk;
    /// Of a new chunk.
    std::size_t bytes;
  };

  void change(Known& known, std::size_t new_bytes);
  void cache(Known& known, ChunkPtr payload);
  void uncache(Known& known);

  Journal& journal_;
  const Budgets& budgets_;
  ChunkId next_id_;
  absl::node_hash_map<ChunkId, Known> known_;
  /// Oldest first.
  std::list<Known*> cache_;
  std::size_t cache_bytes_ = 0;
  std::size_t unwritten_bytes_ = 0;
  std::size_t uncommitted_bytes_ = 0;
  /// Pinned until their commit is durable, oldest first.
  std::deque<Change> changes_;
};

}  // namespace weir::core
