#pragma once

#include <absl/container/btree_map.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "broker/core/context.h"
#include "broker/core/records.h"

namespace weir::core {

/// One bucket's entries. Each has a record, another for a large value, so that a write need not
/// read that, and another if it expires. A transient bucket keeps the same records in memory.
class Bucket {
 public:
  /// A larger value has a record of its own.
  static constexpr std::size_t most_inline_bytes = 2 * wire::kib;

  Bucket(Context& context, Records& records, stored::Bucket saved);
  Bucket(const Bucket&) = delete;
  Bucket& operator=(const Bucket&) = delete;
  ~Bucket() { context_.transient.remove(memory_); }

  /// The key's record, even if it has expired. It must have been loaded. The current command's
  /// answer then depends on it.
  [[nodiscard]] std::optional<stored::Entry> find(std::string_view key);
  /// The same for the value of such an entry. Null if it is small, and so in the entry.
  [[nodiscard]] storage::Value large_value(std::string_view key, const stored::Entry& entry);
  /// Each needs the key's record to have been loaded. `erase` returns whether there was one.
  stored::Entry put(std::string_view key, std::string_view value, std::uint64_t revision,
                    Time expires);
  bool erase(std::string_view key, std::uint64_t revision);
  /// Erases one of its records, whatever that is.
  void erase_record(std::string key) { write(std::move(key), nullptr); }

  /// For a transient bucket: what a read of the store would give.
  [[nodiscard]] storage::ReadResult page(const storage::Range& range) const;

  /// No entry expires before this.
  [[nodiscard]] Time earliest_expiry() const;
  /// Between these two its expiry records are read. That may miss those written meanwhile, so
  /// `next` is only the earliest of those that were there before.
  void begin_expiring() { expiry_written_ = never; }
  void end_expiring(Time next) { set_earliest_expiry(std::min(next, expiry_written_)); }
  /// It has been deleted, and only its records are left to erase.
  void forget_name() { saved_.clear_name(); }

  [[nodiscard]] BucketId id() const { return BucketId{saved_.id()}; }
  [[nodiscard]] const std::string& name() const { return saved_.name(); }
  [[nodiscard]] const stored::Bucket& saved() const { return saved_; }
  [[nodiscard]] bool persistent() const { return !saved_.settings().transient(); }
  /// The commit that its latest change waits for.
  [[nodiscard]] Commit written() const { return written_; }

 private:
  [[nodiscard]] storage::Value read(const std::string& key);
  void write(std::string key, storage::Value value);
  void set_earliest_expiry(Time time);
  /// Erases what the entry has besides its own record.
  void retire(std::string_view key, const stored::Entry& entry);

  Context& context_;
  Records& records_;
  stored::Bucket saved_;
  Commit written_ = 0;
  Time expiry_written_ = never;
  absl::btree_map<std::string, storage::Value> in_memory_;
  std::size_t memory_ = 0;
};

[[nodiscard]] inline Time expiry_of(const stored::Entry& entry) {
  return entry.has_expires() ? time_at(entry.expires()) : never;
}

/// Without its value.
[[nodiscard]] v1::Entry describe(std::string_view key, const stored::Entry& entry, const Now& now);

}  // namespace weir::core
