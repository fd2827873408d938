#pragma once

#include "tests/simulation/memory_store.h"
#include "tests/simulation/state.h"

namespace weir::simulation {

/// `weir check` finds nothing wrong, as it must not after any commit.
void check_sound(const Disk& disk);

/// The records of an idle namespace account for each other, and for just the model's messages.
void check_records(const Disk& disk, const State& state, Trace& trace);

/// Once every message has gone and every timer has run, only definitions and ended jobs are left.
void check_nothing_leaked(const Disk& disk);

}  // namespace weir::simulation
