#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "weir/message.h"
#include "weir/outcome.h"

namespace weir::cli {

/// A batch, or as much of it as `--count` leaves room for. Never empty.
struct Portion {
  std::span<const Delivery> messages;
  /// Counts from 1.
  std::uint64_t number = 0;
  /// Whether it has fewer messages than `--batch-size`.
  bool partial = false;
};

/// The outcome of a portion's first `count` messages. The others are released.
struct Handled {
  std::size_t count = 0;
  Outcome outcome{};
};

}  // namespace weir::cli
