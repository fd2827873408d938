#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "broker/core/context.h"
#include "broker/core/records.h"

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

/// The messages that later ones may duplicate. Persistent records stay on disk, and a publish waits
/// for its keys to be read. Now and then the expired are swept away.
class Originals {
 public:
  Originals(Context& context, Records& records) : context_(context), records_(records) {}

  void restore(const storage::Record& record);
  void write_changes(storage::Batch& batch);

  /// A persistent key must be loaded. The current command's answer then depends on the record.
  [[nodiscard]] std::optional<MessageId> find(const std::string& key);
  void record(std::string key, MessageId id, const DedupRule& rule);

  /// The queue is gone.
  void forget(QueueId queue);
  /// Forgets what it can, and returns when to call again.
  Time tidy();
  void swept(const storage::ReadResult& result);

 private:
  struct Sweep {
    std::string from;
    /// Counts the records that stay.
    stored::Originals left;
    bool reading = false;
    /// The commit with its latest erasures.
    Commit written = 0;
  };

  [[nodiscard]] Time next_sweep() const;

  Context& context_;
  Records& records_;
  /// Those of transient queues, by expiry, and how many each queue that still exists has had.
  absl::btree_multimap<Time, std::pair<QueueId, Records::Pin>> transient_;
  absl::flat_hash_map<QueueId, std::size_t> recorded_;
  /// No fewer than those that deleted queues have left.
  std::size_t orphans_ = 0;

  stored::Originals summary_;
  bool summary_changed_ = false;
  std::optional<Sweep> sweep_;
};

}  // namespace weir::core
