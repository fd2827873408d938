#pragma once

#include <cstdint>

namespace weir::crash {

/// What weir-crash-broker can be told to do to its disk. Each calls its namesake in `PowerCut`.
enum class DiskOrder : std::uint8_t {
  nothing,
  cut_after,
  fail_next_sync,
  fill,
  free,
  hold_syncs,
  release_syncs,
  ignore_syncs,
};

/// After a power cut, weir-crash-broker exits with this plus the `DiskWork` that was interrupted.
inline constexpr int first_cut_status = 100;

}  // namespace weir::crash
