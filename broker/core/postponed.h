#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "broker/core/catalog.h"
#include "broker/core/commands.h"
#include "broker/core/context.h"
#include "broker/core/entries.h"
#include "broker/core/records.h"

namespace weir::core {

/// Commands that wait for records to be read, and those of the same callers behind them. Three
/// things need this: a receipt from before a restart, which names a reference that may not be in
/// memory, a message that may be a duplicate, and a key of a bucket.
class Postponed {
 public:
  /// A command with its own copy of what it points to.
  struct Kept {
    CallerId caller{};
    Command command;
    std::unique_ptr<std::string> bytes;
    /// There was no room to keep it, so only its turn is kept, in which to end its call.
    bool refused = false;
    Time since;
    /// The references that it names, and whether each has been asked for.
    absl::btree_map<std::pair<QueueId, Place>, bool> references;
    /// The other records that it needs, and how many of those are known to be loaded.
    std::vector<Records::Pin> records;
    std::size_t records_loaded = 0;
    /// Which those are depends on the definitions.
    std::uint64_t redefinitions = 0;
  };

  Postponed(Context& context, Catalog& catalog, Records& records, Entries& entries);

  /// Keeps the command, and returns true, if it cannot be applied yet.
  [[nodiscard]] bool keep(CallerId caller, const Command& command);
  /// One that can now be applied, and must be.
  [[nodiscard]] std::optional<Kept> take_ready();
  /// That read has finished.
  void wake(const ForRecords& purpose);

 private:
  [[nodiscard]] std::optional<CallerId> first_ready();
  [[nodiscard]] bool refuses(CallerId caller, const Command& command) const;
  void note_references(const Command& command, Kept& kept);
  void pin_records(const Command& command, Kept& kept);
  [[nodiscard]] bool records_ready(const Command& command, Kept& kept);
  [[nodiscard]] bool ready(const Command& command, Kept& kept);

  Context& context_;
  Catalog& catalog_;
  Records& records_;
  Entries& entries_;
  /// How the receipts of this core start.
  const std::string own_prefix_;
  absl::btree_map<CallerId, std::deque<Kept>> kept_;
  std::size_t kept_bytes_ = 0;
  /// Each of those callers is either worth asking, or waits for nothing but one lookup.
  absl::btree_set<CallerId> awake_;
  absl::flat_hash_map<std::uint64_t, std::vector<CallerId>> asleep_;
};

}  // namespace weir::core
