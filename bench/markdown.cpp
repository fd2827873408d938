#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "bench/report.h"
#include "bench/statistics.h"

namespace weir::bench {
namespace {

using Row = std::vector<std::string>;

/// Pads the cells, so that it reads on a terminal too. The first row is the heading.
std::string table(std::string_view title, std::vector<Row> rows) {
  if (rows.size() == 1) {
    return {};
  }
  std::vector<std::size_t> widths(rows.front().size());
  for (const Row& row : rows) {
    std::ranges::transform(row, widths, widths.begin(), [](const auto& cell, std::size_t width) {
      return std::max(cell.size(), width);
    });
  }
  Row rule;
  for (const std::size_t width : widths) {
    rule.emplace_back(width, '-');
  }
  rows.insert(rows.begin() + 1, rule);
  std::string text = fmt::format("\n### {}\n\n", title);
  for (const Row& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      text += fmt::format("| {:<{}} ", row[column], widths[column]);
    }
    text += "|\n";
  }
  return text;
}

/// About three significant digits.
std::string number(double value) {
  return fmt::format("{:.{}f}", value, int{value < 100} + int{value < 10});
}

std::string quantity(Metric metric, double value) {
  const std::string_view unit = traits_of(metric).unit;
  if (unit == "/s" && value >= 1000) {
    return number(value / 1000) + "k/s";
  }
  return unit.empty() ? fmt::format("{:.0f}", value) : fmt::format("{}{}", number(value), unit);
}

std::string figure_cell(const Entry& entry, Metric metric, bool with_spread) {
  const std::optional<double> figure = entry.figure(metric);
  if (!figure) {
    return {};
  }
  const std::string text = quantity(metric, *figure);
  if (metric == Metric::slowest_latency) {
    const double samples =
        *entry.figure(Metric::latency_samples) * static_cast<double>(entry.turns.size());
    return fmt::format("{} (of {:.0f})", text, samples);
  }
  return with_spread && entry.turns.size() > 1
             ? fmt::format("{} ({:.0f}%)", text, 100 * spread(entry.values(metric)))
             : text;
}

/// The ratio, and the bound with its verdict.
Row bound_cells(const Round& round, Metric metric, const std::optional<Bound>& bound) {
  if (!bound) {
    return {"", ""};
  }
  const bool absolute = bound->against == Against::nothing;
  const std::string wanted =
      fmt::format("{} {}{}", traits_of(metric).higher_is_better ? ">=" : "<=", bound->limit,
                  absolute ? traits_of(metric).unit : "x");
  const std::optional<Standing> standing = round.standing(metric, *bound);
  if (!standing) {
    return {"", wanted};
  }
  return {absolute ? "" : fmt::format("{}x {}", number(standing->quotient), standing->reference),
          wanted + (standing->met ? ": met" : ": MISSED")};
}

std::string targets(const Results& results) {
  std::vector<Row> rows = {{"Workload", "Figure", "Weir", "Ratio", "Target", "Ratio", "Goal"}};
  for (const Round& round : results.rounds) {
    const Entry* weir = round.find(weir_name);
    if (!weir || weir->turns.empty()) {
      continue;
    }
    for (const auto& [metric, first, goal] : round.workload.targets) {
      Row& row = rows.emplace_back(Row{round.workload.name, std::string(traits_of(metric).label),
                                       figure_cell(*weir, metric, false)});
      for (const std::optional<Bound>& bound : {first, goal}) {
        std::ranges::move(bound_cells(round, metric, bound), std::back_inserter(row));
      }
    }
  }
  return table("Weir against its targets", rows);
}

/// A row for each entry whose messages were timed, or for each of the others.
std::string details(const Results& results, std::string_view title, bool latencies) {
  const std::vector<Metric> headlines =
      latencies ? std::vector{Metric::median_latency, Metric::p99_latency, Metric::slowest_latency}
                : std::vector{Metric::rate};
  const std::vector costs = {Metric::broker_cpu, Metric::client_cpu, Metric::peak_memory};
  std::vector<Metric> metrics = headlines;
  metrics.insert(metrics.end(), costs.begin(), costs.end());

  std::vector<Row> rows = {{"Workload", "Broker", "Class"}};
  for (const Metric metric : metrics) {
    rows.front().emplace_back(traits_of(metric).label);
  }
  for (const Round& round : results.rounds) {
    for (const Entry& entry : round.entries) {
      if (entry.turns.empty() || entry.figure(Metric::median_latency).has_value() != latencies) {
        continue;
      }
      Row& row = rows.emplace_back(
          Row{round.workload.name, entry.contestant, std::string(name_of(entry.safety))});
      for (const Metric metric : metrics) {
        row.push_back(figure_cell(entry, metric, std::ranges::count(headlines, metric) > 0));
      }
    }
  }
  return table(title, rows);
}

std::string failures(const Results& results) {
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> workloads;
  for (const Round& round : results.rounds) {
    for (const Entry& entry : round.entries) {
      if (!entry.failure.empty()) {
        workloads[{entry.contestant, entry.failure}].push_back(round.workload.name);
      }
    }
  }
  std::string text = workloads.empty() ? "" : "\n### Could not be measured\n\n";
  for (const auto& [failure, names] : workloads) {
    text +=
        fmt::format("- {}: {} (in {})\n", failure.first, failure.second, fmt::join(names, ", "));
  }
  return text;
}

std::string heading(const Results& results) {
  std::set<std::string> versions;
  for (const Round& round : results.rounds) {
    for (const Entry& entry : round.entries) {
      if (!entry.version.empty() && entry.contestant != round.workload.control().name) {
        versions.insert(entry.contestant + " " + entry.version);
      }
    }
  }
  return fmt::format(
      "- Machine: {}\n- Brokers: {}\n"
      "- Turns: {} of {} s each. Figures are their medians, with range over median in brackets.\n"
      "- CPU is per delivery, and a bucket's read or write counts as one.\n"
      "- Ratios count only peers of Weir's own class.\n",
      results.machine, fmt::join(versions, ", "), results.repeats, results.turn_length.count());
}

std::string legend(const Results& results) {
  std::vector<Row> rows = {{"Name", "Workload"}};
  for (const Round& round : results.rounds) {
    rows.push_back({round.workload.name, round.workload.description});
  }
  return table("Workloads", rows);
}

}  // namespace

std::string to_markdown(const Results& results) {
  return heading(results) + legend(results) + details(results, "Throughput", false) +
         details(results, "Latency, from publish to delivery", true) + targets(results) +
         failures(results);
}

}  // namespace weir::bench
