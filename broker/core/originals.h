#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "broker/core/context.h"

namespace weir::core {

/// How one queue or topic tells duplicates.
struct DedupRule {
  std::uint64_t destination = 0;
  Duration window{};
  bool by_content = false;
  bool persistent = false;

  [[nodiscard]] bool applies(std::string_view dedup_id) const {
    return by_content || !dedup_id.empty();
  }
  /// For a message that it applies to.
  [[nodiscard]] std::string key(std::string_view dedup_id, std::string_view body) const;
};

/// The messages that later ones may duplicate. Persistent records stay on disk: a publish waits for
/// its keys to be read, and memory keeps a record only while one waits or a read may miss it. Now
/// and then the expired are swept away.
class Originals {
 public:
  struct Known {
    MessageId id;
    /// In the past if there is no original.
    Time expires;
    Commit written = 0;
    /// The read that loads it, once there is one.
    std::uint64_t lookup = 0;
    bool loaded = false;
    std::uint32_t pins = 0;
  };
  using Node = std::pair<const std::string, Known>;
  struct Unpin {
    Originals* originals;
    void operator()(Node* node) const;
  };
  /// Keeps a record in memory, and up to date, once it is there.
  using Pin = std::unique_ptr<Node, Unpin>;

  explicit Originals(Context& context) : context_(context) {}

  void restore(const storage::Record& record);
  void write_changes(storage::Batch& batch);

  [[nodiscard]] Pin pin(std::string key);
  /// Reads those that are not in memory.
  void load(std::span<const Pin> wanted);
  void loaded(const ForOriginals& purpose, const storage::ReadResult& result);

  /// A persistent key must be loaded. The current command's answer then depends on the record.
  [[nodiscard]] std::optional<MessageId> find(const std::string& key);
  void record(std::string key, MessageId id, const DedupRule& rule);

  /// The queue is gone.
  void forget(QueueId queue);
  /// Forgets what it can, and returns when to call again.
  Time tidy();
  void swept(const storage::ReadResult& result);

 private:
  using Recent = std::pair<Commit, Pin>;
  struct Sweep {
    std::string from;
    /// Counts the records that stay.
    stored::Originals left;
    bool reading = false;
    /// The commit with its latest erasures.
    Commit written = 0;
  };

  Pin pin(Node& node);
  [[nodiscard]] Time next_sweep() const;

  Context& context_;
  absl::node_hash_map<std::string, Known> known_;
  std::uint64_t last_lookup_ = 0;
  absl::flat_hash_map<std::uint64_t, std::vector<Pin>> lookups_;
  /// Records that a read may miss, in order of commit.
  std::deque<Recent> recent_;
  /// Those of transient queues, by expiry, and how many each queue that still exists has had.
  absl::btree_multimap<Time, std::pair<QueueId, Pin>> transient_;
  absl::flat_hash_map<QueueId, std::size_t> recorded_;
  /// No fewer than those that deleted queues have left.
  std::size_t orphans_ = 0;

  stored::Originals summary_;
  bool summary_changed_ = false;
  std::optional<Sweep> sweep_;
};

}  // namespace weir::core
