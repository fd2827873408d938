#pragma once

#include <string>

#include "broker/core/commands.h"

/// One line each for the trace.
namespace weir::simulation {

[[nodiscard]] std::string describe(const core::Command& command);
[[nodiscard]] std::string describe(const core::Reply& reply);

}  // namespace weir::simulation
