#pragma once

#include <rocksdb/db.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <shared_mutex>
#include <span>

#include "storage/store.h"

namespace weir::storage::rocks {

/// RocksDB behind the store's plain types. Calls block. One thread opens and writes; any may read.
class Database {
 public:
  /// Writes under one namespace's id.
  struct Part {
    std::uint32_t namespace_id;
    /// Null erases all that is under the id.
    const Batch* batch;
  };

  /// Makes an empty database, in place of whatever an unfinished attempt left.
  static Result<> create(const std::filesystem::path& folder, rocksdb::Env& env);

  Database(std::filesystem::path folder, rocksdb::Env& env);
  ~Database();

  /// Does nothing while the database is open and sound. After a failed write it closes and opens
  /// it again, which settles for good whether that write happened.
  Result<> ensure_open();

  /// One atomic, synced write. After one fails, all do until `ensure_open` succeeds.
  Result<> write(std::span<const Part> parts);

  /// Sees whole writes only.
  Result<ReadResult> read(std::uint32_t namespace_id, const Read& read);

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }

 private:
  struct Instance;

  std::filesystem::path folder_;
  std::unique_ptr<rocksdb::Env> env_;
  /// Why writes fail, if they do.
  Result<> health_;
  /// Keeps readers out while the instance is replaced.
  std::shared_mutex replacing_;
  Result<std::unique_ptr<Instance>> instance_;
};

}  // namespace weir::storage::rocks
