#pragma once

#include <cstddef>
#include <cstdint>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <string_view>

/// Frames that carry messages are read and written field by field with protozero, so that a payload
/// is never copied into an object of its own. Field numbers come from the generated classes.
/// protozero throws `protozero::exception` on malformed input.
namespace weir::wire {

using Reader = protozero::pbf_reader;
using Writer = protozero::pbf_writer;

/// What `Reader::tag_and_type()` gives for a string, bytes or message field.
constexpr std::uint32_t bytes_field(int number) {
  return protozero::tag_and_type(number, protozero::pbf_wire_type::length_delimited);
}

/// What `Reader::tag_and_type()` gives for an integer, enum or bool field.
constexpr std::uint32_t number_field(int number) {
  return protozero::tag_and_type(number, protozero::pbf_wire_type::varint);
}

inline Reader read(std::string_view encoded) {
  return {encoded.data(), encoded.size()};
}

inline std::string_view take_bytes(Reader& reader) {
  const protozero::data_view view = reader.get_view();
  return {view.data(), view.size()};
}

/// Merges the reader's current field into a generated message.
template <typename Proto>
[[nodiscard]] bool take_proto(Reader& reader, Proto& proto) {
  return proto.MergeFromString(reader.get_string());
}

inline void put_bytes(Writer& writer, int number, std::string_view bytes) {
  writer.add_bytes(static_cast<protozero::pbf_tag_type>(number), bytes.data(), bytes.size());
}

}  // namespace weir::wire
