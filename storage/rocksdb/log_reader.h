#pragma once

#include <rocksdb/file_system.h>

#include <memory>
#include <string>

#include "storage/rocksdb/log_chain.h"

namespace weir::storage::rocks {

/// Gives the bytes of the log in `path` and no others. A read fails as corruption where bytes that
/// had been synced are damaged or gone, or the log before it has gone too soon.
rocksdb::IOStatus read_log(rocksdb::FileSystem& files, const std::string& path,
                           const LogChain& chain, std::unique_ptr<rocksdb::FSSequentialFile>& log);

}  // namespace weir::storage::rocks
