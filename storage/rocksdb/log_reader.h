#pragma once

#include <rocksdb/file_system.h>

#include <memory>
#include <string>

namespace weir::storage::rocks {

/// Gives the bytes of the log in `path` and no others. A read fails as corruption where bytes that
/// had been synced are damaged or gone.
rocksdb::IOStatus read_log(rocksdb::FileSystem& files, const std::string& path,
                           std::unique_ptr<rocksdb::FSSequentialFile>& log);

}  // namespace weir::storage::rocks
