#include "storage/rocksdb/log_frame.h"

#include "storage/rocksdb/big_endian.h"
#include "storage/rocksdb/checksum.h"

namespace weir::storage::rocks {

std::string FrameHead::encode(std::uint64_t offset) const {
  std::string bytes;
  bytes.reserve(encoded_bytes);
  append(bytes, number);
  append(bytes, previous);
  append(bytes, log_id);
  append(bytes, synced);
  append(bytes, length);
  append(bytes, checksum);
  append(bytes, crc32c(bytes, static_cast<std::uint32_t>(offset)));
  return bytes;
}

std::optional<FrameHead> FrameHead::decode(std::string_view bytes, std::uint64_t offset) {
  FrameHead head;
  auto rest = bytes;
  if (take(rest, head.number) && take(rest, head.previous) && take(rest, head.log_id) &&
      take(rest, head.synced) && take(rest, head.length) && take(rest, head.checksum) &&
      bytes.starts_with(head.encode(offset))) {
    return head;
  }
  return std::nullopt;
}

}  // namespace weir::storage::rocks
