#include "storage/rocksdb/space.h"

#include <algorithm>
#include <cstdint>
#include <utility>

namespace weir::storage::rocks {

SpaceGauge::SpaceGauge(Probe probe) : probe_(std::move(probe)) {}

bool SpaceGauge::low_after(std::size_t written_bytes, Clock::time_point now) {
  if (written_bytes > 0 && written_bytes < trusted_bytes_ && now < trusted_until_) {
    trusted_bytes_ -= written_bytes;
    return low_;
  }
  const auto space = probe_();
  const auto reserve_bytes = std::min(std::uintmax_t{1} << 30, space.capacity / 10);
  low_ = space.available < reserve_bytes;
  // Our own writes eat only a little of the reserve unnoticed; the time limit catches others'.
  trusted_bytes_ = reserve_bytes / 16;
  trusted_until_ = now + std::chrono::seconds(1);
  return low_;
}

}  // namespace weir::storage::rocks
