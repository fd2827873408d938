#pragma once

#include <rocksdb/file_system.h>

#include <filesystem>
#include <memory>

#include "storage/rocksdb/log_chain.h"

namespace weir::storage::rocks {

/// `files`, except that each write-ahead log in `folder` is written over one that is finished with.
///
/// A sync that allocates no blocks takes less time and half the CPU, and deleting a log can stop
/// every write while the disk discards it. RocksDB can recycle logs by itself, but only in a
/// recovery mode that skips damaged records.
std::shared_ptr<rocksdb::FileSystem> recycling_logs(
    const std::shared_ptr<rocksdb::FileSystem>& files, const std::filesystem::path& folder,
    const LogChain& chain);

/// For a folder that is not in use.
void remove_spare_log(const std::filesystem::path& folder);

}  // namespace weir::storage::rocks
