#pragma once

#include <cstdint>
#include <string_view>

namespace weir::storage::rocks {

/// The CRC32C of whatever gave `earlier`, followed by `bytes`.
std::uint32_t crc32c(std::string_view bytes, std::uint32_t earlier = 0);

}  // namespace weir::storage::rocks
