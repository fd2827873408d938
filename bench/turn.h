#pragma once

#include "bench/clock.h"
#include "bench/drivers/driver.h"
#include "bench/metric.h"
#include "bench/workload.h"

namespace weir::bench {

/// Warms up, sends for about `length`, and waits until every message is confirmed, delivered and
/// acknowledged, which leaves the queues empty. Throws if the broker fails, stalls, or does not
/// deliver each message once and intact; the driver is then of no further use.
Measurement take_turn(Driver& driver, const Workload& workload, Seconds length);

}  // namespace weir::bench
