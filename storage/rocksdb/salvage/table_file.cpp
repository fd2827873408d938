#include <xxhash.h>

#include <optional>
#include <stdexcept>

#include "storage/rocksdb/options.h"
#include "storage/rocksdb/salvage/files.h"

namespace weir::storage::rocks {
namespace {

struct BlockHandle {
  explicit BlockHandle(std::string_view& bytes)
      : offset(take_varint(bytes)), size(take_varint(bytes)) {}

  std::uint64_t offset;
  std::uint64_t size;
};

/// The block's entries, unless it is damaged.
std::optional<std::string_view> read_block(std::string_view file, BlockHandle handle) {
  // A byte for the compression, and a checksum.
  constexpr std::size_t trailer_bytes = 5;
  const std::string_view rest = file.substr(std::min<std::size_t>(handle.offset, file.size()));
  if (handle.size < 4 || rest.size() < trailer_bytes || rest.size() - trailer_bytes < handle.size ||
      little_endian<std::uint32_t>(rest, handle.size + 1) !=
          static_cast<std::uint32_t>(XXH3_64bits(rest.data(), handle.size))) {
    return std::nullopt;
  }
  const std::uint64_t restart_points = little_endian<std::uint32_t>(rest, handle.size - 4);
  return rest.substr(0, handle.size - std::min(handle.size, 4 * (restart_points + 1)));
}

template <typename Visit>
void for_each_entry(std::string_view entries, const Visit& visit) {
  for (std::string key; !entries.empty();) {
    const std::size_t shared_bytes = take_varint(entries);
    const std::size_t own_bytes = take_varint(entries);
    const std::size_t value_bytes = take_varint(entries);
    key.erase(shared_bytes).append(take_prefix(entries, own_bytes));
    visit(std::string_view(key), take_prefix(entries, value_bytes));
  }
}

std::optional<std::string_view> find_entry(std::string_view entries, std::string_view name) {
  std::optional<std::string_view> found;
  for_each_entry(entries, [&](std::string_view key, std::string_view value) {
    found = key == name ? value : found;
  });
  return found;
}

Version::Kind kind_of_type(std::uint8_t type) {
  switch (type) {
    case 0x01:
      return Version::Kind::value;
    case 0x0f:
      return Version::Kind::erased_up_to_value;
    case 0x11:
      return Version::Kind::in_blob_file;
    default:
      return Version::Kind::erased;
  }
}

void read_versions(std::string_view file, BlockHandle handle, Table table,
                   const Findings& findings) {
  const auto entries = read_block(file, handle);
  if (!entries) {
    findings.damage(handle.offset, handle.offset + handle.size);
    return;
  }
  for_each_entry(*entries, [&](std::string_view key, std::string_view value) {
    const auto tag = little_endian<std::uint64_t>(key.substr(key.size() - 8), 0);
    findings.version(
        {table, key.substr(0, key.size() - 8), tag >> 8, kind_of_type(tag & 0xff), value});
  });
}

/// Throws if the blocks that describe the others are damaged.
void read_whole_table(std::string_view file, const Findings& findings) {
  // The footer's first byte names the kind of checksum.
  constexpr std::size_t footer_bytes = 53;
  std::string_view footer = file.substr(file.size() - footer_bytes).substr(1);
  const std::string_view meta = read_block(file, BlockHandle(footer)).value();
  std::string_view index = read_block(file, BlockHandle(footer)).value();

  std::string_view handle = find_entry(meta, "rocksdb.properties").value();
  const std::string_view properties = read_block(file, BlockHandle(handle)).value();
  const Table table = find_entry(properties, "rocksdb.column.family.name") == payloads_family
                          ? Table::payloads
                          : Table::records;
  if (auto ranges = find_entry(meta, "rocksdb.range_del")) {
    read_versions(file, BlockHandle(*ranges), table, findings);
  }
  while (!index.empty()) {
    // Each key is whole, and its value has no length.
    take_varint(index);
    take_prefix(index, take_varint(index));
    read_versions(file, BlockHandle(index), table, findings);
  }
}

}  // namespace

void read_table_file(std::string_view bytes, const Findings& findings) {
  try {
    read_whole_table(bytes, findings);
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception&) {
    findings.damage(0, bytes.size());
  }
}

}  // namespace weir::storage::rocks
