#include <bit>
#include <optional>

#include "storage/rocksdb/checksum.h"
#include "storage/rocksdb/salvage/files.h"

namespace weir::storage::rocks {
namespace {

constexpr std::size_t blob_file_head_bytes = 30;
constexpr std::size_t blob_file_foot_bytes = 32;
/// The lengths of the key and the value, an expiry, and checksums of those and of what follows.
constexpr std::size_t blob_head_bytes = 32;

bool has_checksum(std::string_view bytes, std::uint32_t stored) {
  return std::rotr(crc32c(bytes), 15) + 0xa282'ead8 == stored;
}

/// The key and value together, if `rest` starts with a sound blob.
std::optional<std::string_view> blob_at(std::string_view rest) {
  const auto key_bytes = little_endian<std::uint64_t>(rest, 0);
  if (key_bytes == 0 || key_bytes > rest.size() - blob_head_bytes ||
      !has_checksum(rest.substr(0, 24), little_endian<std::uint32_t>(rest, 24))) {
    return std::nullopt;
  }
  const auto blob = rest.substr(blob_head_bytes, key_bytes + little_endian<std::uint64_t>(rest, 8));
  return blob.size() >= key_bytes && has_checksum(blob, little_endian<std::uint32_t>(rest, 28))
             ? std::optional(blob)
             : std::nullopt;
}

}  // namespace

void read_blob_file(std::string_view bytes, const Findings& findings) {
  std::size_t sound_until = blob_file_head_bytes;
  for (std::size_t at = sound_until; at + blob_head_bytes < bytes.size();) {
    const auto blob = blob_at(bytes.substr(at));
    if (!blob) {
      ++at;
      continue;
    }
    if (at != sound_until) {
      findings.damage(sound_until, at);
    }
    const auto key_bytes = little_endian<std::uint64_t>(bytes, at);
    findings.blob(blob->substr(0, key_bytes), blob->substr(key_bytes));
    sound_until = at += blob_head_bytes + blob->size();
  }
  if (sound_until + blob_file_foot_bytes != bytes.size()) {
    findings.damage(std::min(sound_until, bytes.size()), bytes.size());
  }
}

}  // namespace weir::storage::rocks
