#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <protozero/varint.hpp>
#include <string_view>
#include <utility>

#include "storage/batch.h"

/// Readers of single files that carry on past damage, and need no manifest. RocksDB's own repair
/// drops a whole table for one bad block, and all blob files. These know just the formats that
/// `options.cpp` asks for, and trust only bytes whose checksum holds.
namespace weir::storage::rocks {

struct Version {
  enum class Kind : std::uint8_t { erased, value, in_blob_file, erased_up_to_value };

  Table table;
  /// With its namespace's id.
  std::string_view key;
  /// Of two versions of a key, the higher counts.
  std::uint64_t sequence;
  Kind kind;
  std::string_view value;
};

struct Findings {
  std::function<void(const Version&)> version;
  /// `value` points into the file's bytes.
  std::function<void(std::string_view key, std::string_view value)> blob;
  /// The bytes from `from` up to `to` held something that cannot be read.
  std::function<void(std::size_t from, std::size_t to)> damage;
};

void read_table_file(std::string_view bytes, const Findings& findings);
void read_blob_file(std::string_view bytes, const Findings& findings);
/// `synced` is how far the log is known to have been synced.
void read_log_file(std::string_view bytes, std::uint64_t number, std::uint64_t synced,
                   const Findings& findings);

/// These two throw if there are too few bytes.
inline std::uint64_t take_varint(std::string_view& bytes) {
  const char* next = bytes.data();
  const std::uint64_t number = protozero::decode_varint(&next, bytes.data() + bytes.size());
  bytes.remove_prefix(next - bytes.data());
  return number;
}
inline std::string_view take_prefix(std::string_view& bytes, std::size_t size) {
  return std::exchange(bytes, bytes.substr(size)).substr(0, size);
}

/// As RocksDB writes them. `bytes` must be long enough.
template <typename Number>
Number little_endian(std::string_view bytes, std::size_t offset) {
  std::uint64_t number = 0;
  for (std::size_t i = sizeof(Number); i-- > 0;) {
    number = number << 8 | static_cast<unsigned char>(bytes[offset + i]);
  }
  return static_cast<Number>(number);
}

}  // namespace weir::storage::rocks
