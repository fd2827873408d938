#pragma once

#include <rocksdb/file_system.h>

#include <memory>

#include "storage/rocksdb/log_marks.h"

namespace weir::storage::rocks {

/// Makes `file` a durably empty log, and gives the means to append to it. `file` is written only in
/// whole, aligned pages, so it may be open for direct I/O.
rocksdb::IOStatus start_log(std::unique_ptr<rocksdb::FSWritableFile> file, MarkWriter mark,
                            std::uint64_t number, std::uint64_t previous,
                            std::unique_ptr<rocksdb::FSWritableFile>& log);

}  // namespace weir::storage::rocks
