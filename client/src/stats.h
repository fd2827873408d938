#pragma once

#include <optional>
#include <utility>

#include "weir/breaker.h"
#include "weir/stats.h"
#include "weir/v1/breaker.pb.h"
#include "weir/v1/stats.pb.h"

/// Breakers and stats, between the SDK's structs and the API's messages.
namespace weir::detail {

template <typename T>
[[nodiscard]] std::optional<T> present_if(bool present, T value) {
  return present ? std::optional(std::move(value)) : std::nullopt;
}

[[nodiscard]] v1::BreakerSettings to_proto(const BreakerSettings& settings);
[[nodiscard]] BreakerSettings from_proto(const v1::BreakerSettings& settings);
[[nodiscard]] BreakerInfo from_proto(const v1::Breaker& breaker);
[[nodiscard]] QueueStats from_proto(const v1::QueueStats& stats);

}  // namespace weir::detail
