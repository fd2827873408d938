#include <doctest/doctest.h>
#include <fmt/core.h>

#include <filesystem>
#include <iterator>
#include <set>
#include <sstream>

#include "tests/examples/crew.h"

namespace weir::test {
namespace {

/// The orders of each upload in the partner's committed jobs.
std::vector<std::vector<std::string>> committed_uploads(const Scratch& partner) {
  std::vector<std::vector<std::string>> uploads;
  for (const auto& job : std::filesystem::directory_iterator(partner / "committed")) {
    for (const auto& upload : std::filesystem::directory_iterator(job)) {
      std::istringstream lines(read_file(upload));
      uploads.emplace_back(std::istream_iterator<std::string>(lines),
                           std::istream_iterator<std::string>());
    }
  }
  return uploads;
}

TEST_CASE(
    "each order is in one upload of a committed job while replicas and the broker are killed") {
  const unsigned seed = std::random_device()();
  CAPTURE(seed);
  std::mt19937 random(seed);
  const Scratch partner;
  const std::string replica = fmt::format("weir-bulk-orders '{}'", partner.path().string());
  Crew crew({replica, replica});
  crew.start();
  crew.await_subscribers("shop.commits", 2);

  std::multiset<std::string> placed;
  const auto place_orders = [&] {
    // A slow machine is not given more than it can upload.
    if (crew.size_of("shop.batches") + (crew.size_of("shop.express") / 10) < 20) {
      for (const char* kind : {"express", "standard", "standard", "standard"}) {
        const std::string order = fmt::format("{}-{}", kind, placed.size());
        REQUIRE(crew.client().publish("shop.orders", {.body = order, .routing_key = kind}));
        placed.insert(order);
      }
    }
  };
  const auto committed_jobs = [&] {
    return std::distance(std::filesystem::directory_iterator(partner / "committed"), {});
  };

  REQUIRE(crew.client().publish("shop.orders", {.body = "two\nlines", .routing_key = "standard"}));
  for (const std::size_t victim : crew.victims(3, random)) {
    // Most kills follow the partner's commit at once, so as to come before the bucket's change.
    const auto jobs = committed_jobs();
    const auto enough = random() % 3 == 0 ? placed.size() + (random() % 400) : SIZE_MAX;
    REQUIRE(eventually([&] {
      place_orders();
      return committed_jobs() > jobs || placed.size() >= enough;
    }));
    crew.kill_and_restart(victim);
  }
  REQUIRE(eventually([&] {
    place_orders();
    return crew.said().find("came too late") != std::string::npos;
  }));

  for (const char* queue : {"shop.standard", "shop.express", "shop.batches"}) {
    REQUIRE(eventually([&] { return crew.size_of(queue) == 0; }));
  }
  REQUIRE(eventually([&] { return crew.value_of("shop.state", "job").empty(); }));
  CHECK(std::filesystem::is_empty(partner / "open"));
  CHECK(crew.size_of("shop.standard.dead") == 1);

  std::multiset<std::string> committed;
  std::size_t largest = 0;
  for (const std::vector<std::string>& upload : committed_uploads(partner)) {
    const auto express = std::ranges::count_if(
        upload, [](const std::string& order) { return order.starts_with("express"); });
    CHECK((express == 0 ? upload.size() <= 50 : express == std::ssize(upload) && express <= 10));
    largest = std::max(largest, upload.size());
    committed.insert(upload.begin(), upload.end());
  }
  CHECK(largest > 1);
  CHECK(committed.size() == placed.size());
  CHECK(std::ranges::equal(committed, placed));
}

}  // namespace
}  // namespace weir::test
