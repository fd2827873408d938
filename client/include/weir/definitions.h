#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "weir/breaker.h"
#include "weir/jobs.h"
#include "weir/message.h"
#include "weir/stats.h"

namespace weir {

/// For `max_attempts`, `max_messages` and `max_bytes`.
inline constexpr std::uint32_t unlimited = 0;

/// What happens to a message whose TTL ends.
enum class OnExpiry : std::uint8_t { dead_letter, drop };
/// What happens to a publish when the queue is at `max_messages` or `max_bytes`.
enum class WhenFull : std::uint8_t { refuse, drop_oldest };
/// Whether a group goes on after one of its messages is dead-lettered, or waits for a redrive or
/// for `Client::resume_group`.
enum class OnDeadLetter : std::uint8_t { move_on, hold_group };

/// A setting that is left out takes the broker's default in a new queue, is not compared with an
/// existing queue's, and is kept by an update. Those that the broker reports are all filled in.
struct QueueSettings {
  /// Keeps messages in memory only. Default false.
  std::optional<bool> transient{};
  /// How long a consumer has a message unless it extends. Default 30 s.
  std::optional<Duration> lease{};
  /// Failures before a message is dead-lettered. Default 20.
  std::optional<std::uint32_t> max_attempts{};
  /// The wait after the first failure, which then doubles. Default 1 s.
  std::optional<Duration> backoff{};
  /// Default 5 min.
  std::optional<Duration> max_backoff{};
  /// The queue for dead letters. Default: this one's name plus ".dead".
  std::optional<std::string> dead_letter{};
  /// Default 1 MiB; at most 64 MiB.
  std::optional<std::uint64_t> max_message_bytes{};
  /// The queue is full at either bound. Default `unlimited`.
  std::optional<std::uint64_t> max_messages{};
  std::optional<std::uint64_t> max_bytes{};
  /// The breaker of each consumer that asks for none itself. Default: none, as with a
  /// `threshold` of 0.
  BreakerSettings breaker{};
  /// After a broken stream or a broker start, how long messages wait for the subscribers that were
  /// running them. Default 1 s.
  std::optional<Duration> reclaim_grace{};
  /// The delay of a message that has none of its own. Default 0.
  std::optional<Duration> delay{};
  /// The longest that a message stays, after any delay. Default 0, which is unlimited.
  std::optional<Duration> ttl{};
  /// Default `dead_letter`.
  std::optional<OnExpiry> on_expiry{};
  /// Default `refuse`, so that publishers wait.
  std::optional<WhenFull> when_full{};
  /// One subscriber gets everything, until it leaves or lets a lease run out. Default false.
  std::optional<bool> single_active{};
  /// The most deliveries in any period, over all consumers. Default: unlimited.
  std::optional<Rate> rate_limit{};
  /// How long a `dedup_id` is remembered. Default 10 min.
  std::optional<Duration> dedup_window{};
  /// A message with no `dedup_id` is known by the SHA-256 of its body. Default false.
  std::optional<bool> dedup_by_content{};
  /// Default `move_on`.
  std::optional<OnDeadLetter> on_dead_letter{};
};

struct QueueInfo {
  std::string name;
  QueueSettings settings;
  /// Whether it serves a topic's listener and ends with it.
  bool temporary = false;
  bool paused = false;
  std::uint64_t ready = 0;
  std::uint64_t leased = 0;
  std::uint64_t delayed = 0;
  std::uint64_t retrying = 0;
  std::uint64_t bytes = 0;
  std::uint32_t subscribers = 0;
  QueueStats stats;
};

enum class Unrouted : std::uint8_t { refuse, drop };

struct TopicSettings {
  /// What happens to a message that no queue is bound for. Set at most one. Default: refuse.
  std::optional<Unrouted> unrouted{};
  std::optional<std::string> unrouted_queue{};
  /// As in `QueueSettings`. Those of its queues play no part in a publish to a topic.
  std::optional<Duration> dedup_window{};
  std::optional<bool> dedup_by_content{};
};

/// Gives a queue those of a topic's messages that match the pattern and every condition.
struct Binding {
  std::string queue{};
  /// Words joined by dots, where `*` is one word and `#` any number.
  std::string routing_key = "#";
  /// Conditions on headers, such as "amount>=100" or "region in (eu, uk)".
  std::vector<std::string> where{};
};

struct TopicInfo {
  std::string name;
  TopicSettings settings;
  /// Left out in a list.
  std::vector<Binding> bindings;
  std::uint32_t binding_count = 0;
  std::uint32_t listeners = 0;
};

struct PeekOptions {
  /// With neither a state nor an id, it shows those that are ready.
  Filter filter{};
  /// The most messages in the page: 1 to 1,000. It may hold fewer, or none, and not be the last.
  std::uint32_t page_size = 100;
  /// From the previous page. Empty starts at the head.
  std::string page_token{};
};

struct PeekPage {
  std::vector<Delivery> messages;
  /// Empty on the last page.
  std::string next_page_token;
};

struct MessageCounts {
  /// Messages with the same story.
  struct Tally {
    /// As in `DeadLetter`. Empty if they are not dead letters.
    std::string source;
    std::string reason;
    /// Of their last error. Empty if there is none.
    std::string error_type;
    std::uint64_t messages = 0;
  };

  std::uint64_t messages = 0;
  /// The largest first, and at most 1,000.
  std::vector<Tally> tallies;
};

}  // namespace weir
