#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "weir/message.h"

namespace weir {

/// Picks the messages of a queue that meet every condition that is set. An empty `id`, `reason`,
/// `source` or `message_group` is refused, lest a slip purge a whole queue.
struct Filter {
  std::optional<std::string> id{};
  std::optional<State> state{};
  /// Dead letters that came for this reason, as in `DeadLetter`.
  std::optional<std::string> reason{};
  /// Those whose last error has this type, which may be empty.
  std::optional<std::string> error_type{};
  /// Dead letters from this queue.
  std::optional<std::string> source{};
  /// Those that came into the queue at `since` or later, and before `before`. A dead letter came
  /// when it was dead-lettered, and a message whose delay is over when that ended.
  std::optional<Timestamp> since{};
  std::optional<Timestamp> before{};
  /// Conditions on headers, as in `Binding`.
  std::vector<std::string> where{};
  std::optional<std::string> message_group{};

  friend bool operator==(const Filter&, const Filter&) = default;
};

/// So many in any stretch of time of that length. A `count` of 0 is unlimited.
struct Rate {
  std::uint32_t count = 0;
  Duration period = std::chrono::seconds(1);

  friend bool operator==(const Rate&, const Rate&) = default;
};

struct PurgeOptions {
  /// With any condition, messages that consumers hold are left. With none, every message goes and
  /// its lease is lost.
  Filter filter{};
  /// Only counts.
  bool dry_run = false;
  /// By the rules for a name. If that job exists, no other is started. Default: a random one.
  std::string job_id{};
};

struct RedriveOptions {
  Filter filter{};
  /// How fast messages move. Default: unlimited.
  Rate rate{};
  /// These two are as in `PurgeOptions`.
  bool dry_run = false;
  std::string job_id{};
};

/// A purge or a redrive. It covers the messages that the queue had when it began, and goes on after
/// a restart.
struct Job {
  enum class Kind : std::uint8_t { purge, redrive };
  /// Deleting its queue cancels it too.
  enum class Status : std::uint8_t { running, done, cancelled };

  /// Empty for a dry run, which is not kept.
  std::string id;
  Kind kind = Kind::purge;
  std::string queue;
  /// In a list it lacks `where`.
  Filter filter;
  Rate rate;
  Status status = Status::running;
  /// How many messages the queue had at the start.
  std::uint64_t total = 0;
  /// How many it has dropped or moved, or in a dry run would.
  std::uint64_t done = 0;
  /// How many passed the filter and were left, such as those that a consumer held.
  std::uint64_t skipped = 0;
  /// For people: what it waits for, or else why it last skipped a message.
  std::string note;
  Timestamp start_time;
};

}  // namespace weir
