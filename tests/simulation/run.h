#pragma once

#include <cstdint>

#include "tests/simulation/trace.h"

namespace weir::simulation {

/// One seed's run: a storm of work and faults, then a calm in which everything must drain. Throws
/// at the first broken promise.
void run(std::uint64_t seed, Trace& trace);

}  // namespace weir::simulation
