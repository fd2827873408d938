#pragma once

#include <absl/strings/escaping.h>

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "client/cli/layout.h"
#include "client/cli/values.h"
#include "proto/wire/text.h"

/// Single values as the fields of a JSON object.
namespace weir::cli {

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

inline Json or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

inline Json or_null(const std::optional<Duration>& duration) {
  return duration ? Json(format_duration(*duration)) : Json();
}

inline Json or_null(const std::optional<Timestamp>& time) {
  return time ? Json(format_time(*time)) : Json();
}

inline Json describe_ttl(const std::optional<Duration>& ttl) {
  return ttl == Duration::zero() ? Json("unlimited") : or_null(ttl);
}

inline void add_unless_null(Json& object, const char* name, Json value) {
  if (!value.is_null()) {
    object[name] = std::move(value);
  }
}

/// As the field `name` if they are UTF-8, and otherwise as `name_base64`.
inline void add_bytes(Json& object, const std::string& name, std::string_view bytes) {
  if (wire::is_utf8(bytes)) {
    object[name] = bytes;
  } else {
    object[name + "_base64"] = absl::Base64Escape({bytes.data(), bytes.size()});
  }
}

}  // namespace weir::cli
