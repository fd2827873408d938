#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "broker/core/context.h"
#include "storage/batch.h"

namespace weir::core {

/// Records that are read by key when a command needs them: those of dedup and of buckets. Memory
/// keeps one while it is pinned or cached, or while a read may miss its last change, and what
/// memory holds beats what a read returns.
class Records {
 public:
  struct Known {
    /// Null if there is no such record.
    storage::Value value;
    Commit written = 0;
    /// The read that loads it, once there is one.
    std::uint64_t lookup = 0;
    std::uint32_t pins = 0;
    bool loaded = false;
    bool cached = false;
  };
  using Node = std::pair<const std::string, Known>;
  struct Unpin {
    Records* records;
    void operator()(Node* node) const;
  };
  /// Keeps a record in memory, and up to date, once it is there.
  using Pin = std::unique_ptr<Node, Unpin>;

  explicit Records(Context& context) : context_(context) {}

  [[nodiscard]] Pin pin(std::string key);
  /// Has those read that are not in memory.
  void load(std::span<const Pin> wanted);
  void loaded(const ForRecords& purpose, storage::ReadResult result);

  /// Null if it is not in memory. The current command's answer then depends on the record.
  [[nodiscard]] Node* find(const std::string& key);
  /// Stores it in the open commit. Null erases it.
  void write(Node& node, storage::Value value);
  /// Keeps a loaded record for as long as the budget allows.
  void cache(Node& node);

  void write_changes(storage::Batch& batch);
  /// Starts the reads that have been asked for, as one, and forgets what it can.
  void tidy();

  [[nodiscard]] std::size_t uncommitted_bytes() const { return uncommitted_bytes_; }
  [[nodiscard]] std::size_t cache_bytes() const { return cache_bytes_; }
  [[nodiscard]] static std::size_t memory_of(const std::string& key, const storage::Value& value);

 private:
  struct Recent {
    Commit commit = 0;
    Pin node;
    std::size_t bytes = 0;
  };

  Pin pin(Node& node);
  void start_lookup();

  Context& context_;
  absl::node_hash_map<std::string, Known> known_;
  /// The lookup that has yet to be started, and its records.
  std::uint64_t next_lookup_ = 1;
  std::vector<Pin> wanted_;
  absl::flat_hash_map<std::uint64_t, std::vector<Pin>> lookups_;
  /// Records that a read may miss, in order of commit.
  std::deque<Recent> recent_;
  std::size_t uncommitted_bytes_ = 0;
  /// Oldest first.
  std::deque<Pin> cache_;
  std::size_t cache_bytes_ = 0;
};

[[nodiscard]] inline storage::Value to_value(const google::protobuf::MessageLite& saved) {
  return std::make_shared<const std::string>(saved.SerializeAsString());
}

}  // namespace weir::core
