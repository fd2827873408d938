#pragma once

#include <google/protobuf/duration.pb.h>
#include <google/protobuf/timestamp.pb.h>

#include <algorithm>
#include <chrono>
#include <cstdint>

namespace weir::wire {

using Duration = std::chrono::microseconds;
using WallTime = std::chrono::sys_time<Duration>;

/// Saturates, so that an absurd value fails a range check instead of overflowing.
[[nodiscard]] inline Duration from_parts(std::int64_t seconds, std::int32_t nanos) {
  constexpr std::int64_t most_seconds = 1'000'000'000'000;
  return std::chrono::seconds(std::clamp(seconds, -most_seconds, most_seconds)) +
         std::chrono::floor<Duration>(std::chrono::nanoseconds(nanos));
}

[[nodiscard]] inline Duration from_proto(const google::protobuf::Duration& duration) {
  return from_parts(duration.seconds(), duration.nanos());
}

[[nodiscard]] inline google::protobuf::Duration to_proto(Duration duration) {
  const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(duration);
  google::protobuf::Duration result;
  result.set_seconds(seconds.count());
  result.set_nanos(static_cast<std::int32_t>(std::chrono::nanoseconds(duration - seconds).count()));
  return result;
}

[[nodiscard]] inline WallTime from_proto(const google::protobuf::Timestamp& time) {
  return WallTime(from_parts(time.seconds(), time.nanos()));
}

[[nodiscard]] inline google::protobuf::Timestamp to_proto(WallTime time) {
  const google::protobuf::Duration since_1970 = to_proto(time.time_since_epoch());
  google::protobuf::Timestamp result;
  result.set_seconds(since_1970.seconds());
  result.set_nanos(since_1970.nanos());
  return result;
}

}  // namespace weir::wire
