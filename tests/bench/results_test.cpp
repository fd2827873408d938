#include "bench/results.h"

#include <doctest/doctest.h>

#include <numeric>

#include "bench/statistics.h"

namespace weir::bench {
namespace {

Entry entry(const std::string& name, Metric metric, const std::vector<double>& values,
            Safety safety = Safety::synced) {
  Entry made{.contestant = name, .safety = safety};
  for (const double value : values) {
    made.turns.push_back({{metric, value}});
  }
  return made;
}

TEST_CASE("the median is the middle value, or halfway between the middle two") {
  CHECK(median({9, 1, 2}) == 2);
  CHECK(median({9, 1, 2, 4}) == 3);
}

TEST_CASE("a percentile is a value that was seen, rounded towards the slow end") {
  std::vector<double> values(200);
  std::iota(values.rbegin(), values.rend(), 1);
  CHECK(percentile(values, 99) == 198);
  CHECK(percentile({3, 1, 2}, 99) == 3);
}

TEST_CASE("the spread is the range over the median") {
  CHECK(spread({90, 140, 100}) == 0.5);
  CHECK(spread({0, 0}) == 0);
}

TEST_CASE("the slowest of a few samples is the slowest of all turns") {
  CHECK(entry("weir", Metric::slowest_latency, {1, 70, 2}).figure(Metric::slowest_latency) == 70);
}

TEST_CASE("a rate is compared with the fastest peer that makes the same promise") {
  const Round round{.entries = {entry("weir", Metric::rate, {100, 400, 900}),
                                entry("slow", Metric::rate, {50}),
                                entry("fast", Metric::rate, {100}),
                                entry("careless", Metric::rate, {800}, Safety::unsynced),
                                {.contestant = "absent", .failure = "not on PATH"}}};
  const Standing standing = round.standing(Metric::rate, {4}).value();
  CHECK(standing.reference == "fast");
  CHECK(standing.quotient == 4);
  CHECK(standing.met);
  CHECK_FALSE(round.standing(Metric::rate, {5}).value().met);
}

TEST_CASE("a latency is compared with the lowest, and a missing peer gives no verdict") {
  constexpr Metric metric = Metric::p99_latency;
  const Round round{.entries = {entry("weir", metric, {200}), entry("quick", metric, {100}),
                                entry("slow", metric, {900})}};
  CHECK_FALSE(round.standing(metric, {1.5}).value().met);
  CHECK(round.standing(metric, {2.5}).value().met);
  CHECK_FALSE(round.standing(metric, {1, Against::rabbitmq}).has_value());
}

}  // namespace
}  // namespace weir::bench
