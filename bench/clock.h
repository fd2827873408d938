#pragma once

#include <chrono>

namespace weir::bench {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// A broker that moves no message for this long has stalled.
inline constexpr std::chrono::seconds patience{20};

}  // namespace weir::bench
