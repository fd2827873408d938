#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "bench/drivers/driver.h"
#include "bench/metric.h"
#include "bench/workload.h"

namespace weir::bench {

inline constexpr std::string_view weir_name = "weir";

/// One contestant's turns at one workload.
struct Entry {
  std::string contestant;
  std::string version{};
  Safety safety = Safety::synced;
  std::vector<Measurement> turns{};
  /// Why it has no turns.
  std::string failure{};

  /// One for each turn that has it.
  [[nodiscard]] std::vector<double> values(Metric metric) const;
  /// The median of the turns; for `slowest_latency`, the worst.
  [[nodiscard]] std::optional<double> figure(Metric metric) const;
};

/// How Weir stands against a bound.
struct Standing {
  /// Whose figure Weir's was divided by. Empty for a bound on the figure itself.
  std::string reference;
  double quotient = 0;
  bool met = false;
};

struct Round {
  Workload workload;
  std::vector<Entry> entries;

  /// Null if it did not take part.
  [[nodiscard]] const Entry* find(std::string_view contestant) const;
  /// Null if no peer with that promise has the figure.
  [[nodiscard]] const Entry* best_peer(Metric metric, Safety safety) const;
  /// Empty unless both Weir's figure and the other were measured.
  [[nodiscard]] std::optional<Standing> standing(Metric metric, const Bound& bound) const;
};

struct Results {
  std::string machine{};
  unsigned repeats = 0;
  Seconds turn_length{};
  std::vector<Round> rounds{};

  /// Null if it was not run.
  [[nodiscard]] const Round* find(std::string_view workload) const;
};

std::string_view name_of(Safety safety);

}  // namespace weir::bench
