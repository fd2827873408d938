#pragma once

#include "broker/core/queue.h"
#include "weir/v1/admin.pb.h"

namespace weir::core {

/// A queue's settings, counts and stats. It reads nothing and changes nothing.
[[nodiscard]] v1::Queue describe(const Queue& queue, Time now, bool with_subscribers);

}  // namespace weir::core
