#include "storage/rocksdb/checksum.h"

#include <isa-l/crc.h>

#include <cstddef>
#include <limits>

namespace weir::storage::rocks {

std::uint32_t crc32c(std::string_view bytes, std::uint32_t earlier) {
  std::uint32_t state = ~earlier;
  while (!bytes.empty()) {
    const auto piece = bytes.substr(0, std::numeric_limits<int>::max());
    // ISA-L only reads the bytes, but does not declare them const.
    auto* data = reinterpret_cast<unsigned char*>(const_cast<char*>(piece.data()));
    state = crc32_iscsi(data, static_cast<int>(piece.size()), state);
    bytes.remove_prefix(piece.size());
  }
  return ~state;
}

}  // namespace weir::storage::rocks

namespace rocksdb::crc32c {

/// Takes the place of the shared library's function of the same name. RocksDB runs every byte of
/// its log and blob files through that, and Debian builds it without the processor's CRC
/// instructions, which makes it nearly half of the CPU time of a large commit. The results are the
/// same, so with a build of RocksDB that does not call this one, only the speed differs.
std::uint32_t Extend(std::uint32_t earlier, const char* data, std::size_t size) {
  return weir::storage::rocks::crc32c({data, size}, earlier);
}

}  // namespace rocksdb::crc32c
