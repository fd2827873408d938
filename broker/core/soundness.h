#pragma once

#include <string_view>

#include "broker/core/stored.pb.h"
#include "broker/core/types.h"

/// Whether a stored value is one that a core could have written under its key. Each is judged
/// alone: what one record says of another is checked where the two meet.
namespace weir::core {

/// Near enough to 1970 that a few such can be added up.
[[nodiscard]] constexpr bool is_sound(Time time) {
  constexpr Duration furthest = std::chrono::years(30'000);
  return Time(-furthest) <= time && time <= Time(furthest);
}

[[nodiscard]] bool is_sound(LaneKind lane, Place place);

/// These four fill in any setting that is absent.
[[nodiscard]] bool is_sound(std::string_view key, stored::Queue& saved);
[[nodiscard]] bool is_sound(std::string_view key, stored::Topic& saved);
[[nodiscard]] bool is_sound(std::string_view key, stored::Schedule& saved);
[[nodiscard]] bool is_sound(std::string_view key, stored::Bucket& saved);

[[nodiscard]] bool is_sound(std::string_view key, const stored::Timeline& saved);
[[nodiscard]] bool is_sound(std::string_view key, const stored::Counters& saved);
[[nodiscard]] bool is_sound(std::string_view key, const stored::Binding& saved);
[[nodiscard]] bool is_sound(std::string_view key, const stored::Circuit& saved);
[[nodiscard]] bool is_sound(std::string_view key, const stored::Backlog& saved);
[[nodiscard]] bool is_sound(std::string_view key, const stored::Group& saved);
[[nodiscard]] bool is_sound(std::string_view key, const stored::Job& saved);
[[nodiscard]] bool is_sound(std::string_view key, const stored::Original& saved);
[[nodiscard]] bool is_sound(std::string_view key, const stored::Originals& saved);
[[nodiscard]] bool is_sound(std::string_view key, const stored::Reference& saved);
[[nodiscard]] bool is_sound(std::string_view key, const stored::Holders& saved);
[[nodiscard]] bool is_sound(std::string_view key, const stored::Evictions& saved);
[[nodiscard]] bool is_sound(std::string_view key, const stored::Entry& saved);

/// Any numbers will do.
[[nodiscard]] inline bool is_sound(std::string_view /*key*/, const stored::Producer& /*saved*/) {
  return true;
}

}  // namespace weir::core
