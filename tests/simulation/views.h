#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "tests/simulation/state.h"

/// Checks what the broker says of a queue against the model's queue.
namespace weir::simulation {

/// The span of time in which the broker looked.
struct Look {
  Now start;
  Time end;
  /// Storage was idle, so no retry that is due can be waiting to be read.
  bool quiet = false;
};

void check_counts(const v1::Queue& told, const Queue& queue, std::size_t subscribers, Look look);

[[nodiscard]] std::string subscriber_line(const std::string& id, std::uint32_t prefetch,
                                          std::size_t leased, bool silent,
                                          const std::string& breaker);
void check_subscribers(const v1::Queue& told, const std::vector<std::string>& lines);

/// `shown` is all the pages of one peek, between which the queue went from `before` to `after`.
/// Messages that did not change meanwhile must be shown exactly.
void check_peek(const std::vector<Shown>& shown, v1::State state, const Queue& before,
                const Queue& after, Look look);

}  // namespace weir::simulation
