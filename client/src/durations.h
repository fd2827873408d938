#pragma once

#include "client/src/clock.h"
#include "proto/wire/time.h"

namespace weir::detail {

[[nodiscard]] inline google::protobuf::Duration to_proto(Duration duration) {
  return wire::to_proto(bounded(duration));
}

[[nodiscard]] inline Duration from_proto(const google::protobuf::Duration& duration) {
  return std::chrono::floor<Duration>(wire::from_proto(duration));
}

}  // namespace weir::detail
