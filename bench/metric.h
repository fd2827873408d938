#pragma once

#include <cstdint>
#include <map>
#include <string_view>

namespace weir::bench {

enum class Metric : std::uint8_t {
  rate,
  median_latency,
  p99_latency,
  /// Stands in for the p99 where a turn has too few samples for one.
  slowest_latency,
  latency_samples,
  broker_cpu,
  client_cpu,
  peak_memory,
  fill_rate,
  fill_peak_memory,
  first_delivery,
};

struct MetricTraits {
  /// Its name in JSON, with its unit.
  std::string_view key;
  std::string_view label;
  std::string_view unit;
  bool higher_is_better = false;
};

MetricTraits traits_of(Metric metric);

/// What one turn of one contestant gave.
using Measurement = std::map<Metric, double>;

}  // namespace weir::bench
