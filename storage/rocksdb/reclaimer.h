#pragma once

#include <rocksdb/db.h>

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "storage/rocksdb/reserve.h"

namespace weir::storage::rocks {

/// Gives back the disk and memory that erased data holds. RocksDB does that only as a side effect
/// of further writes, and after a drain there may be none.
///
/// It looks a few seconds after a write, and after opening, and once more, thoroughly, when the
/// writes have ended. Otherwise it sleeps. What it does depends only on the state of the database,
/// so a restart loses nothing.
class Reclaimer {
 public:
  Reclaimer(rocksdb::DB& db, rocksdb::ColumnFamilyHandle& records,
            rocksdb::ColumnFamilyHandle& payloads);
  /// Abandons a compaction that is under way.
  ~Reclaimer();

  void note_write();

 private:
  void run();
  /// False if it left work for lack of room.
  bool reclaim(bool thorough);
  [[nodiscard]] bool space_low() const;
  void fit_reserve();

  rocksdb::DB& db_;
  rocksdb::ColumnFamilyHandle& records_;
  rocksdb::ColumnFamilyHandle& payloads_;
  /// Null if the database has none.
  Reserve* reserve_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool written_ = true;
  std::chrono::steady_clock::time_point last_write_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace weir::storage::rocks
