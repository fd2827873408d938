#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <variant>

#include "broker/core/types.h"

/// What a core did that no answer shows in time. Events ask for nothing, but let a watcher tell in
/// which order things happened.
namespace weir::core {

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
};

struct JobEnded {
  std::string id;
};

struct Event {
  std::variant<Waited, Moved, JobEnded> what;
  /// How many of the answers came before it.
  std::size_t answers_before = 0;
};

}  // namespace weir::core
