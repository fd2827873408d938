#pragma once

#include <cstdint>
#include <string>

#include "tests/simulation/random.h"
#include "tests/simulation/state.h"

namespace weir::simulation {

/// How much one run uses each feature, in percent, and the messages and settings that come of it.
/// Each run leaves some features out, so that the others go deep.
struct Mix {
  [[nodiscard]] std::uint32_t some_share() const { return random.one_of({0, 0, 15, 60}); }

  /// Encoded, and perhaps faulty.
  [[nodiscard]] std::string some_message(std::uint64_t label, Time wall) const;
  /// Sets those that are about these features. An update also turns them off.
  void add_settings(v1::QueueSettings& settings, bool update) const;
  void add_settings(v1::TopicSettings& settings) const;
  /// Has no default to fill in.
  [[nodiscard]] v1::BatchSettings some_batch() const;

  Random& random;
  std::uint32_t delay = some_share();
  std::uint32_t ttl = some_share();
  std::uint32_t priority = some_share();
  std::uint32_t group = random.one_of({0, 0, 30, 90, 100});
  std::uint32_t group_names = random.one_of({1, 3, 8});
  std::uint32_t dedup = random.one_of({0, 0, 15, 60, 100});
  std::uint32_t dedup_ids = random.one_of({3, 40});
  std::uint32_t single_active = some_share();
  std::uint32_t rate_limit = some_share();
  std::uint32_t bound = some_share();
  std::uint32_t drop_oldest = some_share();
  std::uint32_t batch = random.one_of({0, 0, 40, 100});
  std::uint32_t by_group = random.one_of({0, 30, 100});
  std::uint32_t bucket = random.one_of({0, 0, 30, 70});
  bool schedules = random.percent(30);
  bool requests = random.percent(35);
  std::uint32_t demand = some_share();
  std::uint32_t transaction = random.one_of({0, 30, 90});
};

[[nodiscard]] v1::Rate some_rate(Random& random);
/// Mostly picks some of the queue's messages. It may have no condition.
[[nodiscard]] v1::Filter some_selection(Random& random, const Queue& queue, Now now);

}  // namespace weir::simulation
