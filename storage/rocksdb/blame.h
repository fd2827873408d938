#pragma once

#include <rocksdb/file_system.h>
#include <rocksdb/listener.h>

#include <memory>

/// RocksDB reports damage to a log, manifest or blob file without the file's name. It does so on
/// the thread that has just read the damaged bytes, so the file is the last one that thread read.
namespace weir::storage::rocks {

/// `files`, noting for each thread which one it read last.
std::shared_ptr<rocksdb::FileSystem> noting_reads(
    const std::shared_ptr<rocksdb::FileSystem>& files);

/// `status`, with the name of the file that this thread read last if it is a nameless corruption.
rocksdb::Status blame(const rocksdb::Status& status);

/// Does the same for flushes and compactions, whose errors are reported by a later write.
std::shared_ptr<rocksdb::EventListener> background_blame();

}  // namespace weir::storage::rocks
