#pragma once

#include <absl/container/btree_map.h>

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "broker/core/catalog.h"
#include "broker/core/commands.h"
#include "broker/core/context.h"

namespace weir::core {

/// Commands that wait for records to be read, and those of the same callers behind them. A receipt
/// from before a restart is what needs this: it names a reference that may not be in memory.
class Postponed {
 public:
  /// A command with its own copy of what it points to.
  struct Kept {
    CallerId caller{};
    Command command;
    std::unique_ptr<std::string> bytes;
    /// The references that it names, and whether each has been asked for.
    absl::btree_map<std::pair<QueueId, Place>, bool> needs;
  };

  Postponed(Context& context, Catalog& catalog);

  /// Keeps the command, and returns true, if it cannot be applied yet.
  [[nodiscard]] bool keep(CallerId caller, const Command& command);
  /// One that can now be applied, and must be.
  [[nodiscard]] std::optional<Kept> take_ready();

 private:
  [[nodiscard]] decltype(Kept::needs) needs_of(const Command& command);
  [[nodiscard]] bool ready(Kept& kept);

  Context& context_;
  Catalog& catalog_;
  /// How the receipts of this core start.
  const std::string own_prefix_;
  absl::btree_map<CallerId, std::deque<Kept>> kept_;
};

}  // namespace weir::core
