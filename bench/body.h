#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "bench/clock.h"

namespace weir::bench {

/// What a body says about itself.
struct Stamp {
  std::uint32_t producer = 0;
  std::uint64_t sequence = 0;
  /// When its latency starts. Left at zero in a message that is not timed.
  Clock::time_point sent{};
};

/// Fills `body`, of at least 24 bytes, with the stamp and then random bytes that the stamp picks.
/// Bodies compress neither alone nor beside their neighbours.
void write_body(const Stamp& stamp, std::string& body);

/// Compares every byte. Empty unless `write_body` gave this body at this size.
std::optional<Stamp> read_body(std::string_view body, std::size_t expected_bytes);

}  // namespace weir::bench
