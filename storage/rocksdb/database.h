#pragma once

#include <rocksdb/db.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <shared_mutex>
#include <span>

#include "storage/rocksdb/log_chain.h"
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

  enum class Access : std::uint8_t { read_only, read_write };
  /// A moment that reads can go back to, until it is unpinned or the database is opened again.
  enum class Pin : std::uint64_t { now };

  /// Makes an empty database, in place of whatever an unfinished attempt left.
  static Result<> create(const std::filesystem::path& folder, rocksdb::Env& env);

  /// Removes its files, as far as it can, and the folder too unless it holds others.
  static void destroy(const std::filesystem::path& folder);

  Database(std::filesystem::path folder, rocksdb::Env& env, Access access = Access::read_write);
  ~Database();

  /// Does nothing while the database is open and sound. After a failed write it closes and opens
  /// it again, which settles for good whether that write happened.
  Result<> ensure_open();

  /// One atomic, synced write. After one fails, all do until `ensure_open` succeeds.
  Result<> write(std::span<const Part> parts);

  /// Sees whole writes only.
  Result<ReadResult> read(std::uint32_t namespace_id, const Read& read, Pin pin = Pin::now);
  /// A page of all that a namespace has in `table`, for a reader that passes over it once.
  Result<ReadResult> scan(std::uint32_t namespace_id, Table table, const std::string& from,
                          std::size_t page_bytes, Pin pin);

  [[nodiscard]] Pin pin();
  void unpin(Pin pin);

  /// Reads every block of every table file, those that a scan does not need too.
  Result<> verify_tables();

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }

 private:
  struct Instance;

  template <typename Look>
  Result<ReadResult> look_at(Pin pin, const Look& look);

  std::filesystem::path folder_;
  Access access_;
  LogChain chain_;
  std::unique_ptr<rocksdb::Env> env_;
  /// Why writes fail, if they do.
  Result<> health_;
  /// Keeps readers out while the instance is replaced, or its pins change.
  std::shared_mutex replacing_;
  Result<std::unique_ptr<Instance>> instance_;
  std::uint64_t last_pin_ = 0;
};

}  // namespace weir::storage::rocks
