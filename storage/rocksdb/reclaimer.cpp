#include "storage/rocksdb/reclaimer.h"

#include <pthread.h>
#include <rocksdb/metadata.h>
#include <rocksdb/table_properties.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>

#include "storage/rocksdb/options.h"
#include "storage/rocksdb/space.h"

namespace weir::storage::rocks {
namespace {

using Clock = std::chrono::steady_clock;
using Family = rocksdb::ColumnFamilyHandle;
using Properties = rocksdb::DB::Properties;

/// Less memory or disk than this is not worth winning back.
constexpr std::uint64_t trivial_memory_bytes = 8 * mebibyte;
constexpr std::uint64_t trivial_busy_disk_bytes = 64 * mebibyte;
/// The same when the database is idle, or space is low.
constexpr std::uint64_t trivial_quiet_disk_bytes = 2 * mebibyte;

/// Between these bounds, the pause after a pass keeps passes to a twentieth of the time.
constexpr Clock::duration shortest_pause = std::chrono::seconds(4);
constexpr Clock::duration shortest_pause_when_low = std::chrono::seconds(1);
constexpr Clock::duration longest_pause = std::chrono::seconds(20);
constexpr int pause_per_pass = 20;

std::uint64_t total(rocksdb::DB& db, const std::string& property) {
  std::uint64_t value = 0;
  db.GetAggregatedIntProperty(property, &value);
  return value;
}

std::uint64_t disk_bytes(rocksdb::DB& db) {
  return total(db, Properties::kLiveSstFilesSize) + total(db, Properties::kLiveBlobFileSize);
}

/// An erase frees nothing on disk until it has left the memtable.
bool worth_flushing(rocksdb::DB& db, std::uint64_t trivial_disk_bytes) {
  return total(db, Properties::kCurSizeActiveMemTable) >= trivial_memory_bytes ||
         (total(db, Properties::kNumDeletesActiveMemTable) > 0 &&
          disk_bytes(db) >= trivial_disk_bytes);
}

/// The share of the entries in a table's files that are tombstones. One that erases a whole
/// namespace may cover any number of entries, and so counts for all of them.
double erased_share(rocksdb::DB& db, Family& family) {
  rocksdb::TablePropertiesCollection files;
  db.GetPropertiesOfAllTables(&family, &files).PermitUncheckedError();
  double entries = 0;
  double tombstones = 0;
  for (const auto& [name, file] : files) {
    if (file->num_range_deletions > 0) {
      return 1;
    }
    entries += static_cast<double>(file->num_entries);
    tombstones += static_cast<double>(file->num_deletions);
  }
  return entries > 0 ? tombstones / entries : 0;
}

/// A blob file stays while one of its payloads does. This is the share of the files, oldest first,
/// that should have their payloads moved out: as many as waste more than they hold. So moving never
/// writes more than it frees, and a backlog that drains in order is not moved at all.
double sparse_share(rocksdb::DB& db, Family& family, std::uint64_t trivial_disk_bytes,
                    const std::function<bool(std::uint64_t)>& can_move) {
  // Counting this against each file makes a crowd of tiny ones worth merging.
  constexpr std::uint64_t file_overhead_bytes = mebibyte / 4;
  rocksdb::ColumnFamilyMetaData table;
  db.GetColumnFamilyMetaData(&family, &table);
  std::uint64_t wasted_bytes = 0;
  std::uint64_t held_bytes = 0;
  double files = 0;
  double share = 0;
  for (const auto& file : table.blob_files) {
    ++files;
    wasted_bytes += file.garbage_blob_bytes + file_overhead_bytes;
    held_bytes += file.total_blob_bytes - file.garbage_blob_bytes;
    const bool mostly_waste =
        2 * (file.garbage_blob_bytes + file_overhead_bytes) > file.total_blob_bytes;
    if (mostly_waste && wasted_bytes >= std::max(held_bytes, trivial_disk_bytes) &&
        can_move(held_bytes)) {
      // RocksDB turns the share back into a count by rounding down.
      share = std::min(1.0, (files + 0.5) / static_cast<double>(table.blob_files.size()));
    }
  }
  return share;
}

/// A lack of space leaves the work for a later pass. The next commit reports any other error.
void compact(rocksdb::DB& db, Family& family, double moved_blob_share = 0) {
  rocksdb::CompactRangeOptions options;
  // Otherwise a file of tombstones can be moved to the last level as it is, and stay there.
  options.bottommost_level_compaction = rocksdb::BottommostLevelCompaction::kForceOptimized;
  if (moved_blob_share > 0) {
    options.blob_garbage_collection_policy = rocksdb::BlobGarbageCollectionPolicy::kForce;
    options.blob_garbage_collection_age_cutoff = moved_blob_share;
  }
  db.CompactRange(options, &family, nullptr, nullptr).PermitUncheckedError();
}

}  // namespace

Reclaimer::Reclaimer(rocksdb::DB& db, Family& records, Family& payloads)
    : db_(db),
      records_(records),
      payloads_(payloads),
      reserve_(Reserve::under(*db.GetFileSystem())),
      thread_([this] { run(); }) {
  fit_reserve();
  pthread_setname_np(thread_.native_handle(), "weir-reclaim");
}

Reclaimer::~Reclaimer() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  db_.DisableManualCompaction();
  thread_.join();
}

void Reclaimer::note_write() {
  const std::lock_guard lock(mutex_);
  last_write_ = Clock::now();
  if (!std::exchange(written_, true)) {
    changed_.notify_one();
  }
}

void Reclaimer::run() {
  Clock::duration last_pass{};
  bool finished = false;
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return written_ || stopping_ || !finished; });
    const auto pause =
        std::clamp(pause_per_pass * last_pass,
                   space_low() ? shortest_pause_when_low : shortest_pause, longest_pause);
    if (changed_.wait_for(lock, pause, [this] { return stopping_; })) {
      return;
    }
    written_ = false;
    const bool idle = Clock::now() - last_write_ >= shortest_pause / 2;
    lock.unlock();
    const auto start = Clock::now();
    finished = reclaim(idle || space_low()) && idle;
    last_pass = Clock::now() - start;
    // Under load it would only have to grow again.
    if (idle || space_low()) {
      fit_reserve();
    }
    lock.lock();
  }
}

bool Reclaimer::reclaim(bool thorough) {
  const auto trivial_bytes = thorough ? trivial_quiet_disk_bytes : trivial_busy_disk_bytes;
  bool had_room = true;
  const auto has_room = [&](std::uint64_t bytes) {
    const bool fits = reserve_ == nullptr || reserve_->can_spare(bytes);
    had_room = had_room && fits;
    return fits;
  };
  if (worth_flushing(db_, trivial_bytes)) {
    db_.Flush({}, {&records_, &payloads_}).PermitUncheckedError();
  }
  // Compacting payloads copies only keys, and one tombstone may free a whole blob file.
  if (erased_share(db_, payloads_) > 0) {
    compact(db_, payloads_);
  }
  // Compacting records copies all that remain, so it waits until many have gone.
  if (const double share = erased_share(db_, records_); share >= 0.25) {
    std::uint64_t bytes = 0;
    db_.GetIntProperty(&records_, Properties::kLiveSstFilesSize, &bytes);
    // Each tombstone takes a record with it.
    const double left = std::max(0.0, 1 - (2 * share));
    if (has_room(static_cast<std::uint64_t>(left * static_cast<double>(bytes)))) {
      compact(db_, records_);
    }
  }
  if (const double share = sparse_share(db_, payloads_, trivial_bytes, has_room); share > 0) {
    compact(db_, payloads_, share);
  }
  return had_room;
}

bool Reclaimer::space_low() const {
  return reserve_ != nullptr && is_low(reserve_->disk());
}

void Reclaimer::fit_reserve() {
  if (reserve_ != nullptr) {
    reserve_->shrink(disk_bytes(db_) + total(db_, Properties::kCurSizeAllMemTables));
  }
}

}  // namespace weir::storage::rocks
