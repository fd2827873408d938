#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "weir/bucket.h"
#include "weir/definitions.h"
#include "weir/jobs.h"

/// What flags and output call each value of an enum, in the enum's order.
namespace weir::cli {

template <typename Enum>
inline constexpr std::nullptr_t names = nullptr;

template <>
inline constexpr std::array names<State>{"ready", "leased", "retrying", "delayed"};
template <>
inline constexpr std::array names<OnExpiry>{"dead_letter", "drop"};
template <>
inline constexpr std::array names<WhenFull>{"refuse", "drop_oldest"};
template <>
inline constexpr std::array names<OnDeadLetter>{"move_on", "hold_group"};
template <>
inline constexpr std::array names<Unrouted>{"refuse", "drop"};
template <>
inline constexpr std::array names<Job::Kind>{"purge", "redrive"};
template <>
inline constexpr std::array names<Job::Status>{"running", "done", "cancelled"};
template <>
inline constexpr std::array names<Change::Kind>{"put", "erased", "expired"};

template <typename Enum>
[[nodiscard]] std::string_view name_of(Enum value) {
  const auto index = static_cast<std::size_t>(value);
  return index < names<Enum>.size() ? names<Enum>[index] : "unknown";
}

}  // namespace weir::cli
