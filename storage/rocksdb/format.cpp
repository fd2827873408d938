#include "storage/rocksdb/format.h"

#include "storage/rocksdb/big_endian.h"
#include "storage/rocksdb/failure.h"

namespace weir::storage::rocks {

tl::unexpected<Failure> newer_format(std::string_view what, std::uint32_t version) {
  return fail(Failure::Kind::foreign,
              "{} has format {}, and this Weir reads only up to format {}; run a newer Weir", what,
              version, format_version);
}

std::string stored_key(std::uint32_t namespace_id, std::string_view key) {
  std::string bytes;
  bytes.reserve(sizeof(namespace_id) + key.size());
  append(bytes, namespace_id);
  bytes += key;
  return bytes;
}

std::string_view without_namespace(std::string_view stored_key) {
  return stored_key.substr(sizeof(NamespaceRecord::id));
}

std::string encode(const NamespaceRecord& record) {
  std::string bytes;
  append(bytes, format_version);
  append(bytes, record.id);
  append(bytes, record.epoch);
  append(bytes, record.commit_number);
  return bytes;
}

Result<NamespaceRecord> decode_namespace(std::string_view bytes, std::string_view what) {
  std::uint32_t version = 0;
  if (take(bytes, version) && version > format_version) {
    return newer_format(what, version);
  }
  NamespaceRecord record;
  if (take(bytes, record.id) && take(bytes, record.epoch) && take(bytes, record.commit_number)) {
    return record;
  }
  return fail(Failure::Kind::damaged, "{} is damaged: its record is too short", what);
}

}  // namespace weir::storage::rocks
