#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "tests/crash/history.h"

namespace weir::crash {

enum class Anomaly : std::uint8_t {
  /// Confirmed or delivered, and then gone with no ack.
  lost,
  /// Never sent, altered, in the wrong queue, or stored though refused.
  invented,
  stored_twice,
  misordered,
  /// Back after an answered settlement, as if that had not been made.
  returned,
  /// Half a transaction, or half a fan-out.
  torn,
};
inline constexpr std::array anomaly_names = {"lost",       "invented", "stored twice",
                                             "misordered", "returned", "torn"};

struct Violation {
  Anomaly anomaly;
  Key key;
  std::string text;
};

/// What no correct broker could have done, whatever became of the unknown operations. The history
/// must end with every queue empty, and be shorter than the dedup window.
std::vector<Violation> check(const History& history);

}  // namespace weir::crash
