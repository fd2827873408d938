#pragma once

#include <fmt/format.h>
#include <rocksdb/status.h>

#include <filesystem>
#include <utility>

#include "storage/store.h"

namespace weir::storage::rocks {

template <typename... Arguments>
tl::unexpected<Failure> fail(Failure::Kind kind, fmt::format_string<Arguments...> text,
                             Arguments&&... arguments) {
  return tl::unexpected(Failure{kind, fmt::format(text, std::forward<Arguments>(arguments)...)});
}

/// What RocksDB's answer about `path` means to the user of a store.
inline Result<> check(const rocksdb::Status& status, const std::filesystem::path& path) {
  if (status.ok()) {
    return {};
  }
  // Apart from corruption, these are how RocksDB reports a file or a table that has gone.
  if (status.IsCorruption() || status.IsPathNotFound() || status.IsInvalidArgument()) {
    return fail(Failure::Kind::damaged, "{} is damaged: {}", path.string(), status.ToString());
  }
  return fail(Failure::Kind::unknown, "storage in {} failed: {}", path.string(), status.ToString());
}

}  // namespace weir::storage::rocks
