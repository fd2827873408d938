#include "bench/results.h"

#include <algorithm>
#include <array>

#include "bench/statistics.h"

namespace weir::bench {
namespace {

bool at_least_as_good(Metric metric, double value, double other) {
  return traits_of(metric).higher_is_better ? value >= other : value <= other;
}

std::optional<double> figure_of(const Entry* entry, Metric metric) {
  return entry ? entry->figure(metric) : std::nullopt;
}

}  // namespace

std::vector<double> Entry::values(Metric metric) const {
  std::vector<double> found;
  for (const Measurement& turn : turns) {
    if (turn.contains(metric)) {
      found.push_back(turn.at(metric));
    }
  }
  return found;
}

std::optional<double> Entry::figure(Metric metric) const {
  const std::vector<double> found = values(metric);
  if (found.empty()) {
    return std::nullopt;
  }
  return metric == Metric::slowest_latency ? std::ranges::max(found) : median(found);
}

const Entry* Round::find(std::string_view contestant) const {
  const auto found = std::ranges::find(entries, contestant, &Entry::contestant);
  return found == entries.end() ? nullptr : &*found;
}

const Entry* Round::best_peer(Metric metric, Safety safety) const {
  const Entry* best = nullptr;
  for (const Entry& entry : entries) {
    const std::optional<double> figure = entry.figure(metric);
    if (figure && entry.contestant != weir_name && entry.safety == safety &&
        (!best || at_least_as_good(metric, *figure, *best->figure(metric)))) {
      best = &entry;
    }
  }
  return best;
}

const Round* Results::find(std::string_view workload) const {
  const auto found = std::ranges::find_if(
      rounds, [&](const Round& round) { return round.workload.name == workload; });
  return found == rounds.end() ? nullptr : &*found;
}

std::optional<Standing> Round::standing(Metric metric, const Bound& bound) const {
  const Entry* weir = find(weir_name);
  const std::optional<double> figure = figure_of(weir, metric);
  if (!figure) {
    return std::nullopt;
  }
  Standing standing{.quotient = *figure};
  if (bound.against != Against::nothing) {
    const Entry* other = nullptr;
    if (bound.against == Against::best_peer) {
      other = best_peer(metric, weir->safety);
    } else if (bound.against == Against::rabbitmq) {
      other = find("rabbitmq");
    } else {
      other = find(workload.control().name);
    }
    const std::optional<double> divisor = figure_of(other, metric);
    if (!divisor) {
      return std::nullopt;
    }
    standing.reference = other->contestant;
    standing.quotient /= *divisor;
  }
  standing.met = at_least_as_good(metric, standing.quotient, bound.limit);
  return standing;
}

std::string_view name_of(Safety safety) {
  constexpr std::array names = {"sync before confirm", "on disk, no sync", "in memory"};
  return names.at(static_cast<std::size_t>(safety));
}

}  // namespace weir::bench
