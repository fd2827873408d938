#include <doctest/doctest.h>
#include <fmt/core.h>
#include <weir/client.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <thread>

#include "tests/crash/checker.h"
#include "tests/crash/nemesis.h"
#include "tests/crash/stage.h"
#include "tests/support/small_disk.h"

namespace weir::crash {
namespace {

using Counts = std::map<std::string, std::size_t>;

std::uint64_t setting(const char* name, std::uint64_t otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : otherwise;
}

void count(const History& history, Counts& counts) {
  constexpr std::array fates = {"unknown", "ok", "failed"};
  constexpr std::array actions = {"ack", "nack", "reject"};
  for (const Operation& operation : history.operations) {
    const bool transaction = operation.puts.size() + (operation.settle ? 1 : 0) > 1;
    const char* kind = transaction        ? "transaction"
                       : operation.settle ? actions.at(static_cast<int>(operation.settle->action))
                                          : "publish";
    const char* fate = fates.at(static_cast<int>(operation.fate));
    ++counts[fmt::format("operations {}", fate)];
    ++counts[fmt::format("operations {}: {}", fate, kind)];
    for (const Put& put : operation.puts) {
      if (operation.fate == Fate::ok) {
        ++counts[put.duplicate ? "messages called duplicates" : "messages confirmed"];
      }
    }
  }
  for (const Sighting& sighting : history.sightings) {
    ++counts["deliveries"];
    counts["deliveries of dead letters"] += sighting.queue == Queue::dead ? 1 : 0;
  }
}

/// One data folder, through as many histories as a test likes.
struct Run {
  explicit Run(const std::filesystem::path& data = {}) : stage(seed, data) {}

  /// Brings `faults` on a new set of clients, and requires that they all go on, and that the
  /// history is sound once the queues are drained.
  void withstand(const std::function<void()>& faults) {
    std::string wrong;
    try {
      stage.start_producers();
      stage.start_consumers();
      faults();
      stage.await_everybody();
      const History history = stage.drain();
      count(history, counts);
      const std::vector<Violation> violations = check(history);
      for (std::size_t index = 0; index < std::min<std::size_t>(violations.size(), 20); ++index) {
        const auto& [anomaly, key, text] = violations[index];
        wrong += fmt::format("{}: message {}: {}\n", anomaly_names.at(static_cast<int>(anomaly)),
                             key, text);
      }
    } catch (const std::runtime_error& error) {
      wrong = error.what();
    }
    if (!wrong.empty()) {
      FAIL(fmt::format("with WEIR_SEED={}, and the history and data kept in {}:\n{}", seed,
                       stage.keep_evidence().string(), wrong));
    }
  }

  std::uint64_t seed = setting("WEIR_SEED", 1);
  Stage stage;
  Nemesis nemesis{stage, seed + 1};
  Counts counts;
};

void print(const Counts& counts) {
  for (const auto& [name, number] : counts) {
    fmt::print("{:>10}  {}\n", number, name);
  }
}

TEST_CASE("power cuts and kills, under load and in recovery, break no promise") {
  Run run;
  run.withstand([&] {
    run.nemesis.storm(6, 2);
    run.nemesis.cut_power_in_recovery();
    run.nemesis.kill_in_recovery();
    run.nemesis.cut_power_during(test::DiskWork::flush);
    run.stage.start_weir();
  });
  for (const char* kind : {"publish", "transaction", "ack", "nack", "reject"}) {
    CAPTURE(kind);
    CHECK(run.counts[fmt::format("operations ok: {}", kind)] > 0);
  }
}

TEST_CASE("killed and frozen processes, cut connections and a failing disk break no promise") {
  Run run;
  run.withstand([&] {
    run.stage.start_on_faulty_disk();
    run.stage.await_everybody();
    for (std::size_t kind = 0; kind < upset_kinds; ++kind) {
      run.nemesis.upset(static_cast<Upset>(kind));
    }
  });
}

TEST_CASE("a real disk that another program fills breaks no promise, and service returns") {
  if (!test::SmallDisk::available()) {
    MESSAGE("skipped, since this system does not let the tests mount a tmpfs");
    return;
  }
  const test::SmallDisk disk(128 << 20);
  Run run(disk.path() / "data");
  run.withstand([&] {
    run.stage.start_weir();
    run.stage.await_everybody();
    disk.fill();
    run.stage.await("the broker to miss the space", [&] {
      const std::string log = run.stage.broker().err();
      return log.find("disk") != std::string::npos || log.find("No space") != std::string::npos;
    });
    // Consumers go on settling meanwhile, and hasty producers give up.
    std::this_thread::sleep_for(std::chrono::seconds(1));
    disk.release();
  });
}

TEST_CASE("the checker finds lost messages when the disk ignores syncs") {
  Stage stage(1);
  stage.start_on_faulty_disk();
  stage.await("the broker to start", [&] { return stage.has_served(); });
  stage.order(DiskOrder::ignore_syncs);
  stage.start_producers();
  stage.await("a confirm", [&] { return stage.board().slots[0].served[0] != 0; });
  stage.order(DiskOrder::cut_after);
  // The producers may have filled the queues, and the cut needs a write.
  Client client({.servers = {stage.address()}, .timeout = std::chrono::milliseconds(200)});
  stage.await("the power cut", [&] {
    static_cast<void>(client.create_queue("extra"));
    return false;
  });
  CHECK(std::ranges::count(check(stage.drain()), Anomaly::lost, &Violation::anomaly) > 0);
}

TEST_CASE("a long storm of faults breaks no promise" *
          doctest::skip(setting("WEIR_POWER_CUTS", 0) + setting("WEIR_KILLS", 0) == 0)) {
  // Each round has its own history, which bounds memory and disk. A message that comes back in a
  // later round is found as invented.
  constexpr std::size_t faults_per_round = 130;
  std::size_t power_cuts = setting("WEIR_POWER_CUTS", 0);
  std::size_t kills = setting("WEIR_KILLS", 0);
  const Instant start = now();
  Run run;
  for (auto rounds = (power_cuts + kills + faults_per_round - 1) / faults_per_round; rounds > 0;
       --rounds) {
    run.withstand([&] {
      run.nemesis.storm(power_cuts / rounds, kills / rounds);
      run.stage.start_weir();
    });
    power_cuts -= power_cuts / rounds;
    kills -= kills / rounds;
    fmt::print("no violation after {} s, with {} power cuts and {} kills to come\n",
               (now() - start) / 1'000'000'000, power_cuts, kills);
    static_cast<void>(std::fflush(stdout));
  }
  print(run.nemesis.faults());
  print(run.counts);
  CHECK(run.counts["messages confirmed"] > 0);
}

}  // namespace
}  // namespace weir::crash
