#pragma once

#include <algorithm>
#include <chrono>

#include "proto/wire/time.h"
#include "weir/message.h"

namespace weir::detail {

/// Cut to where it cannot overflow, which is far outside any range that the broker takes.
[[nodiscard]] constexpr wire::Duration to_wire(Duration duration) {
  constexpr Duration longest = std::chrono::years(10'000);
  return std::clamp(duration, -longest, longest);
}

[[nodiscard]] constexpr wire::WallTime to_wire(Timestamp time) {
  return std::chrono::ceil<wire::Duration>(time);
}

[[nodiscard]] inline google::protobuf::Duration to_proto(Duration duration) {
  return wire::to_proto(to_wire(duration));
}

[[nodiscard]] inline google::protobuf::Timestamp to_proto(Timestamp time) {
  return wire::to_proto(to_wire(time));
}

[[nodiscard]] inline Duration from_proto(const google::protobuf::Duration& duration) {
  return std::chrono::floor<Duration>(wire::from_proto(duration));
}

/// Saturates, since a `Timestamp` spans fewer centuries.
[[nodiscard]] inline Timestamp from_proto(const google::protobuf::Timestamp& time) {
  constexpr auto latest = std::chrono::floor<wire::Duration>(Timestamp::duration::max());
  return Timestamp(std::clamp(wire::from_proto(time).time_since_epoch(), -latest, latest));
}

}  // namespace weir::detail
