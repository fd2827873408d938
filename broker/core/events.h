#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <variant>

#include "broker/core/commands.h"
#include "broker/core/types.h"

/// What a core did that no answer shows in time. Events ask for nothing, but let a watcher tell in
/// which order things happened.
namespace weir::core {

/// A command takes effect. Told only with `Budgets::tell_outcomes`.
struct Applied {
  CallerId caller{};
  /// The answer that it gets, if that is decided at once. It may yet wait for a commit that fails.
  /// For an `Ask`, that of its publish.
  std::shared_ptr<const Reply> outcome;
};

/// A command has begun to wait for reads, or has ceased to and taken effect.
struct Waited {
  CallerId caller{};
  bool over = false;
};

/// Messages with consecutive ids have moved, or gone, in a queue's own time.
struct Moved {
  enum class Cause : std::uint8_t { delay_over, expired, dropped, purged, redriven };

  Cause cause{};
  std::string queue;
  MessageId first;
  std::uint64_t count = 0;
  /// Tells apart the copies of a fan-out that have met in one queue.
  HistoryPtr history;
};

struct JobEnded {
  std::string id;
};

/// A schedule has published that message for the tick at that wall time.
struct Ticked {
  std::string schedule;
  Time tick;
  MessageId id;
  std::string message;
};

struct Event {
  std::variant<Applied, Waited, Moved, JobEnded, Ticked> what;
  /// How many of the answers came before it.
  std::size_t answers_before = 0;
};

}  // namespace weir::core
