#pragma once

#include "tests/fuzz/composer.h"
#include "tests/fuzz/input.h"
#include "tests/fuzz/session.h"

namespace weir::fuzz {

/// Where a run starts.
struct Opening {
  Disk disk;
  /// It knows the receipts and ids that were given out while the disk was written.
  Composer composer;
};

/// Has records of every kind, and messages in every lane.
[[nodiscard]] const Opening& busy_opening();

[[nodiscard]] core::Budgets budgets_from(Input& input);

/// Makes requests, passes time and fails storage, until the input runs out.
void play(Session& session, const Composer& composer, Input& input);

/// Restarts, deletes every schedule, and then reads and deletes every bucket and queue.
void wind_down(Session& session);

}  // namespace weir::fuzz
