#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>

#include "broker/core/context.h"
#include "broker/core/types.h"

namespace weir::core {

class Queue;

/// How many messages workers could be working on now.
[[nodiscard]] std::uint64_t demand_of(const Queue& queue);

/// Tells the subscribers that follow a queue's demand what their part of it is.
class DemandReports {
 public:
  /// Follows each of the queue's turns. Returns when it needs another.
  [[nodiscard]] Time report(Context& context, const Queue& queue);

 private:
  absl::flat_hash_map<CallerId, std::uint64_t> told_;
  Time quiet_until_;
};

}  // namespace weir::core
