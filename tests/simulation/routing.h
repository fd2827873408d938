#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <tl/expected.hpp>

#include "tests/simulation/state.h"

namespace weir::simulation {

/// The conditions that bindings are drawn from, each with its meaning. A message has the header
/// `colour`, and may have a number as `weight`.
[[nodiscard]] const std::map<std::string, std::function<bool(const v1::Message&)>>& conditions();

/// The names of the queues that get the message, or why it is refused.
[[nodiscard]] tl::expected<std::set<std::string>, v1::Reason> route(const State& state,
                                                                    const std::string& destination,
                                                                    const v1::Message& message);

}  // namespace weir::simulation
