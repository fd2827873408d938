#include "storage/rocksdb/space.h"

#include <algorithm>
#include <cstdint>
#include <utility>

namespace weir::storage::rocks {
namespace {

std::uintmax_t margin_bytes(const std::filesystem::space_info& disk) {
  return std::min(std::uintmax_t{1} << 30, disk.capacity / 10);
}

}  // namespace

bool is_low(const std::filesystem::space_info& disk) {
  return disk.available < margin_bytes(disk);
}

SpaceGauge::SpaceGauge(Probe probe) : probe_(std::move(probe)) {}

bool SpaceGauge::low_after(std::size_t written_bytes, Clock::time_point now) {
  if (written_bytes > 0 && written_bytes < trusted_bytes_ && now < trusted_until_) {
    trusted_bytes_ -= written_bytes;
    return low_;
  }
  const auto space = probe_();
  low_ = is_low(space);
  // Our own writes eat only a little of the margin unnoticed; the time limit catches others'.
  trusted_bytes_ = margin_bytes(space) / 16;
  trusted_until_ = now + std::chrono::seconds(1);
  return low_;
}

}  // namespace weir::storage::rocks
