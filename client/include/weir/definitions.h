#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "weir/breaker.h"
#include "weir/message.h"
#include "weir/stats.h"

namespace weir {

/// For `max_attempts`, `max_messages` and `max_bytes`.
inline constexpr std::uint32_t unlimited = 0;

/// A setting that is left out takes the broker's default, and is not compared with an existing
/// queue's. Those that the broker reports are all filled in.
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
  /// Publishers wait while the queue is at either bound. Default `unlimited`.
  std::optional<std::uint64_t> max_messages{};
  std::optional<std::uint64_t> max_bytes{};
  /// The breaker of each consumer that asks for none itself. Default: none.
  BreakerSettings breaker{};
  /// After a broken stream or a broker start, how long messages wait for the subscribers that were
  /// running them. Default 1 s.
  std::optional<Duration> reclaim_grace{};
};

struct QueueInfo {
  std::string name;
  QueueSettings settings;
  /// Whether it serves a topic's listener and ends with it.
  bool temporary = false;
  std::uint64_t ready = 0;
  std::uint64_t leased = 0;
  std::uint64_t retrying = 0;
  std::uint64_t bytes = 0;
  std::uint32_t subscribers = 0;
  QueueStats stats;
};

enum class Unrouted : std::uint8_t { refuse, drop };

/// What happens to a message that no queue is bound for. Set at most one. Default: refuse.
struct TopicSettings {
  std::optional<Unrouted> unrouted{};
  std::optional<std::string> unrouted_queue{};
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

enum class State : std::uint8_t { ready, leased, retrying };

struct PeekOptions {
  State state = State::ready;
  /// The most messages in the page: 1 to 1,000. A page of large messages may hold fewer.
  std::uint32_t page_size = 100;
  /// From the previous page. Empty starts at the head.
  std::string page_token{};
};

struct PeekPage {
  std::vector<Delivery> messages;
  /// Empty on the last page.
  std::string next_page_token;
};

}  // namespace weir
