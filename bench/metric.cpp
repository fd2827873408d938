#include "bench/metric.h"

#include <cstdlib>

namespace weir::bench {

MetricTraits traits_of(Metric metric) {
  switch (metric) {
    case Metric::rate:
      return {"deliveries_per_second", "deliveries", "/s", true};
    case Metric::median_latency:
      return {"median_latency_us", "median", " us"};
    case Metric::p99_latency:
      return {"p99_latency_us", "p99", " us"};
    case Metric::slowest_latency:
      return {"slowest_latency_us", "slowest", " us"};
    case Metric::latency_samples:
      return {"latency_samples", "samples a turn", ""};
    case Metric::broker_cpu:
      return {"broker_cpu_per_delivery_us", "broker CPU each", " us"};
    case Metric::client_cpu:
      return {"client_cpu_per_delivery_us", "client CPU each", " us"};
    case Metric::peak_memory:
      return {"peak_resident_mb", "peak memory", " MB"};
    case Metric::fill_rate:
      return {"fill_messages_per_second", "filling", "/s", true};
    case Metric::fill_peak_memory:
      return {"fill_peak_resident_mb", "peak memory filling", " MB"};
    case Metric::first_delivery:
      return {"first_delivery_seconds", "restart to first delivery", " s"};
  }
  std::abort();
}

}  // namespace weir::bench
