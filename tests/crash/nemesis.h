#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <random>
#include <string>

#include "tests/crash/stage.h"

namespace weir::crash {

/// Faults that the broker's process outlives. The last three need the faulty disk.
enum class Upset : std::uint8_t {
  frozen_broker,
  killed_producer,
  killed_consumer,
  frozen_producer,
  frozen_consumer,
  cut_connections,
  swallowed_answers,
  late_requests,
  failed_sync,
  slow_sync,
  full_disk,
};
inline constexpr std::size_t upset_kinds = 11;

/// Picks faults by a seed, and brings them on a stage whose clients are running. Each waits for
/// traffic to be confirmed first, unless it is aimed at recovery.
class Nemesis {
 public:
  Nemesis(Stage& stage, std::uint64_t seed) : stage_(stage), random_(seed) {}

  /// Each of these starts a broker, and ends it.
  void cut_power();
  void kill();
  void cut_power_in_recovery();
  void kill_in_recovery();
  /// Has the producers write enough to bring that work about.
  void cut_power_during(test::DiskWork work);

  /// Brings it on the running broker, and heals it.
  void upset(Upset upset);

  /// That many power cuts and kills of the broker, of every sort, with upsets in between.
  void storm(std::size_t power_cuts, std::size_t kills);

  /// How many there were of each sort.
  [[nodiscard]] const std::map<std::string, std::size_t>& faults() const { return faults_; }

 private:
  std::size_t below(std::size_t end) { return random_() % end; }
  bool percent(std::size_t chance) { return below(100) < chance; }
  void pause_up_to(std::chrono::milliseconds most);
  void let_it_last();
  std::size_t pick_client(bool producer);
  void freeze(test::Process& process);
  void spoil_disk(DiskOrder order, std::size_t Stage::DiskCounts::* sign);
  void maybe_upset(bool faulty_disk);
  void maybe_swallow_answers();
  void await_cut(bool in_recovery);

  Stage& stage_;
  std::mt19937_64 random_;
  std::map<std::string, std::size_t> faults_;
};

}  // namespace weir::crash
