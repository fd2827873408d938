#include <nlohmann/json.hpp>

#include "bench/report.h"
#include "bench/statistics.h"

namespace weir::bench {
namespace {

using Json = nlohmann::ordered_json;

Json describe(const Entry& entry) {
  Json json = {{"name", entry.contestant}, {"version", entry.version}};
  if (entry.turns.empty()) {
    json["failure"] = entry.failure;
    return json;
  }
  json["class"] = name_of(entry.safety);
  for (const auto& [metric, unused] : entry.turns.front()) {
    json["figures"][std::string(traits_of(metric).key)] = {{"value", *entry.figure(metric)},
                                                           {"spread", spread(entry.values(metric))},
                                                           {"turns", entry.values(metric)}};
  }
  return json;
}

Json describe(const Round& round, Metric metric, const std::optional<Bound>& bound) {
  if (!bound) {
    return nullptr;
  }
  Json json = {{"limit", bound->limit}};
  if (const std::optional<Standing> standing = round.standing(metric, *bound)) {
    json["against"] = standing->reference;
    json["value"] = standing->quotient;
    json["met"] = standing->met;
  }
  return json;
}

Json describe(const Round& round) {
  Json json = {{"name", round.workload.name},
               {"description", round.workload.description},
               {"contestants", Json::array()}};
  for (const Entry& entry : round.entries) {
    json["contestants"].push_back(describe(entry));
  }
  for (const auto& [metric, first, goal] : round.workload.targets) {
    json["targets"].push_back({{"figure", traits_of(metric).key},
                               {"target", describe(round, metric, first)},
                               {"goal", describe(round, metric, goal)}});
  }
  return json;
}

}  // namespace

std::string to_json(const Results& results) {
  Json json = {{"machine", results.machine},
               {"repeats", results.repeats},
               {"seconds", results.turn_length.count()}};
  for (const Round& round : results.rounds) {
    json["workloads"].push_back(describe(round));
  }
  // A server's last words may have been cut inside a character.
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace weir::bench
