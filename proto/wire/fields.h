#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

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

/// Reads the fields of `Frame::runs` as if they were one message.
class RunReader : public Reader {
 public:
  explicit RunReader(std::vector<std::string_view> runs) : runs_(std::move(runs)) {}

  bool next() {
    while (!Reader::next()) {
      if (next_run_ == runs_.size()) {
        return false;
      }
      Reader::operator=(read(runs_[next_run_++]));
    }
    return true;
  }

 private:
  std::vector<std::string_view> runs_;
  std::size_t next_run_ = 0;
};

inline std::string_view take_bytes(Reader& reader) {
  const protozero::data_view view = reader.get_view();
  return {view.data(), view.size()};
}

inline void put_bytes(Writer& writer, int number, std::string_view bytes) {
  writer.add_bytes(static_cast<protozero::pbf_tag_type>(number), bytes.data(), bytes.size());
}

/// The encoded size of a field numbered below 16 that holds `bytes`.
inline std::size_t field_size(std::size_t bytes) {
  return 1 + static_cast<std::size_t>(protozero::length_of_varint(bytes)) + bytes;
}

/// Starts field `outer` and its own first field, `inner`. The caller then appends that one's
/// `inner_bytes`, and `rest_bytes` of further fields. Once for each message, this beats nested
/// writers, which append a byte at a time.
inline void put_nested_heads(std::string& frame, int outer, int inner, std::size_t inner_bytes,
                             std::size_t rest_bytes) {
  std::array<char, 4 * protozero::max_varint_length> heads;
  char* end = heads.data();
  end += protozero::add_varint_to_buffer(end, bytes_field(outer));
  end += protozero::add_varint_to_buffer(end, field_size(inner_bytes) + rest_bytes);
  end += protozero::add_varint_to_buffer(end, bytes_field(inner));
  end += protozero::add_varint_to_buffer(end, inner_bytes);
  frame.append(heads.data(), end - heads.data());
}

/// The same, with the inner field's bytes.
inline void start_nested(std::string& frame, int outer, int inner, std::string_view bytes,
                         std::size_t rest_bytes) {
  put_nested_heads(frame, outer, inner, bytes.size(), rest_bytes);
  frame.append(bytes);
}

}  // namespace weir::wire
