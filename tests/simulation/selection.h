#pragma once

#include <array>

#include "tests/simulation/state.h"

/// Which messages a state or a `v1::Filter` picks. Jitter, and retries that have yet to be read,
/// leave some in doubt.
namespace weir::simulation {

/// The span of time in which the broker looked.
struct Look {
  Now start;
  Time end;
  /// Storage was idle, so no retry that is due can be waiting to be read.
  bool quiet = false;
};

inline constexpr std::array all_states{v1::READY, v1::LEASED, v1::RETRYING, v1::DELAYED};

[[nodiscard]] bool may_be_in(v1::State state, const Copy& copy, Look look);
[[nodiscard]] bool must_be_in(v1::State state, const Copy& copy, Look look);
[[nodiscard]] bool may_pass(const v1::Filter& filter, const Copy& copy, Look look);
[[nodiscard]] bool must_pass(const v1::Filter& filter, const Copy& copy, Look look);

}  // namespace weir::simulation
