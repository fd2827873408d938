#pragma once

#include <rocksdb/file_system.h>

#include <memory>
#include <string>

/// A file that holds one of RocksDB's write-ahead logs, perhaps on top of an older one.
///
/// Its size does not tell where the log ends, so its first page is a mark that does: how many bytes
/// are known to be durable, and the length and checksum of those that are being synced. One sync
/// covers the mark and the bytes, in no order, so after a power cut the bytes that were being
/// synced count only if they match. Damage to any earlier byte is left for RocksDB to refuse. The
/// mark lies within one sector, which a disk writes whole or not at all.
namespace weir::storage::rocks {

/// Makes `file` a durably empty log, and gives the means to append to it.
rocksdb::IOStatus start_log(std::unique_ptr<rocksdb::FSRandomRWFile> file,
                            std::unique_ptr<rocksdb::FSWritableFile>& log);

/// Gives the log's bytes and no others. Refuses a file that has lost durable bytes, or its mark.
rocksdb::IOStatus read_log(rocksdb::FileSystem& files, const std::string& path,
                           std::unique_ptr<rocksdb::FSSequentialFile>& log);

}  // namespace weir::storage::rocks
