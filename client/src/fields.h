#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "proto/wire/fields.h"

/// For string, bytes and message fields. Those that read throw `protozero::exception`.
namespace weir::detail {

[[nodiscard]] inline bool next_field(wire::Reader& reader, int number) {
  return reader.next(static_cast<protozero::pbf_tag_type>(number),
                     protozero::pbf_wire_type::length_delimited);
}

[[nodiscard]] inline std::optional<std::string_view> find_field(std::string_view encoded,
                                                                int number) {
  wire::Reader reader = wire::read(encoded);
  return next_field(reader, number) ? std::optional(wire::take_bytes(reader)) : std::nullopt;
}

[[nodiscard]] inline std::size_t count_fields(std::string_view encoded, int number) {
  std::size_t count = 0;
  for (wire::Reader reader = wire::read(encoded); next_field(reader, number); reader.skip()) {
    ++count;
  }
  return count;
}

/// The fields of an entry in a Protobuf map.
inline constexpr int map_key_field = 1;
inline constexpr int map_value_field = 2;

}  // namespace weir::detail
