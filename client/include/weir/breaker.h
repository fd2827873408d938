#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weir/message.h"

namespace weir {

/// Asks the broker to stop delivering while handlers keep failing, and to try one message now and
/// then until they recover. Setting any field turns the breaker on, and the rest take defaults.
struct BreakerSettings {
  /// How many failures in a row open it. Default 5. With 0 there is none, even if the queue has
  /// one.
  std::optional<std::uint32_t> threshold{};
  /// If set, `threshold` failures within this time open it, whatever acks come between.
  std::optional<Duration> window{};
  /// The types of nack that are failures. Default: any. A lease that runs out always is one.
  std::vector<std::string> error_types{};
  /// How long it stays open before a probe. Default 30 s.
  std::optional<Duration> trip_timeout{};
  /// How many probes, one after another, must be acked for it to close. Default 1.
  std::optional<std::uint32_t> probes{};
  /// How long a probe may take. Default: the subscriber's `handler_timeout`.
  std::optional<Duration> probe_timeout{};
  /// Subscribers that give the same name share one breaker, across queues and processes. The newest
  /// settings win, but the name alone joins a circuit as it is. Default: each has its own.
  std::string circuit{};

  friend bool operator==(const BreakerSettings&, const BreakerSettings&) = default;
};

enum class BreakerState : std::uint8_t { closed, open, half_open };

/// "closed", "open" or "half_open".
[[nodiscard]] std::string_view to_string(BreakerState state);

struct BreakerInfo {
  struct Transition {
    BreakerState state = BreakerState::closed;
    Timestamp time;
    /// For people.
    std::string cause;
  };

  BreakerSettings settings;
  BreakerState state = BreakerState::closed;
  /// Whether an operator holds it in that state.
  bool forced = false;
  /// When it will be half open, if it is open and not forced.
  std::optional<Timestamp> open_until;
  /// While it is closed, those that count towards `threshold`.
  std::uint32_t failures = 0;
  std::uint32_t consumers = 0;
  /// How often it has gone from closed to open.
  std::uint64_t trips = 0;
  /// Oldest first. The latest 16 for a circuit that is asked for by name, and elsewhere the last.
  std::vector<Transition> transitions;
};

enum class Force : std::uint8_t {
  /// Deliver nothing, and send no probes.
  open,
  /// Deliver, whatever fails.
  closed,
  /// Close it, and let failures open it again.
  reset,
};

}  // namespace weir
