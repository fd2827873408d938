#include <algorithm>
#include <array>
#include <optional>
#include <stdexcept>
#include <string>

#include "storage/rocksdb/big_endian.h"
#include "storage/rocksdb/checksum.h"
#include "storage/rocksdb/log_frame.h"
#include "storage/rocksdb/salvage/files.h"

namespace weir::storage::rocks {
namespace {

/// A checksum, a length and a type.
constexpr std::size_t fragment_head_bytes = 7;
/// A sequence number and a count.
constexpr std::size_t batch_head_bytes = 12;

/// The one record that `bytes` are the fragments of, if they are.
std::optional<std::string> join_fragments(std::string_view bytes) {
  enum Type : char { whole = 1, first, middle, last };
  std::string record;
  for (bool starting = true; bytes.size() >= fragment_head_bytes; starting = false) {
    const std::size_t size = fragment_head_bytes + little_endian<std::uint16_t>(bytes, 4);
    const bool ending = size == bytes.size();
    const Type expected = starting ? (ending ? whole : first) : (ending ? last : middle);
    if (size > bytes.size() || bytes[6] != expected) {
      break;
    }
    record += bytes.substr(fragment_head_bytes, size - fragment_head_bytes);
    bytes.remove_prefix(size);
    if (ending) {
      return record;
    }
  }
  return std::nullopt;
}

/// False if it has anything but puts and erases. RocksDB's own reader would then abort.
bool read_batch(std::string_view batch, const Findings& findings) try {
  // The second three are followed by their column family, which is that of the payloads.
  constexpr std::string_view tags("\x00\x01\x0f\x04\x05\x0e", 6);
  constexpr std::array kinds{Version::Kind::erased, Version::Kind::value,
                             Version::Kind::erased_up_to_value};
  auto sequence = little_endian<std::uint64_t>(take_prefix(batch, batch_head_bytes), 0);
  while (!batch.empty()) {
    const std::size_t tag = tags.find(take_prefix(batch, 1));
    if (tag == std::string_view::npos) {
      return false;
    }
    const Table table = tag >= 3 && take_varint(batch) != 0 ? Table::payloads : Table::records;
    Version version{table, take_prefix(batch, take_varint(batch)), sequence++, kinds.at(tag % 3)};
    if (version.kind != Version::Kind::erased) {
      version.value = take_prefix(batch, take_varint(batch));
    }
    findings.version(version);
  }
  return true;
} catch (const std::out_of_range&) {
  return false;
} catch (const protozero::exception&) {
  return false;
}

/// `bytes` are all that was written between two syncs. False unless that was a whole batch.
bool read_commit(std::string_view bytes, const Findings& findings) {
  // A record starts a new block if too little is left of the last, which is filled with zeros.
  for (std::size_t filling = 0; filling < std::min(fragment_head_bytes, bytes.size()); ++filling) {
    if (const auto record = join_fragments(bytes.substr(filling))) {
      return read_batch(*record, findings);
    }
    if (bytes[filling] != 0) {
      break;
    }
  }
  return false;
}

}  // namespace

void read_log_file(std::string_view bytes, std::uint64_t number, std::uint64_t synced,
                   const Findings& findings) {
  std::string sought;
  append(sought, number);
  std::optional<std::uint64_t> log_id;
  std::size_t sound_until = 0;
  // The commit that is being gathered starts at `start`, and its next frame at `next`.
  std::string commit;
  std::size_t start = 0;
  std::size_t next = 0;
  for (std::size_t at = bytes.find(sought); at < bytes.size(); at = bytes.find(sought, at)) {
    const auto head = FrameHead::decode(bytes.substr(at), at);
    if (!head || head->log_id != log_id.value_or(head->log_id)) {
      ++at;
      continue;
    }
    log_id = head->log_id;
    synced = std::max(synced, head->synced);
    if (head->synced == at) {
      commit.clear();
      start = next = at;
    }
    const std::string_view content = bytes.substr(at + head_bytes, head->length);
    const bool joins = at == next && crc32c(content) == head->checksum;
    at += head_bytes + content.size();
    if (!joins) {
      continue;
    }
    next = at;
    commit += content;
    if (read_commit(commit, findings)) {
      if (start != sound_until) {
        findings.damage(sound_until, start);
      }
      sound_until = at;
      commit.clear();
    }
  }
  if (!log_id || synced > sound_until) {
    findings.damage(sound_until, log_id ? synced : std::max<std::size_t>(synced, bytes.size()));
  }
}

}  // namespace weir::storage::rocks
