#include "storage/rocksdb/options.h"

#include <rocksdb/cache.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/sst_file_manager.h>
#include <rocksdb/table.h>

#include <algorithm>
#include <cstdarg>
#include <cstddef>
#include <memory>

#include "storage/rocksdb/blame.h"
#include "storage/rocksdb/memtable.h"
#include "storage/rocksdb/reserve.h"

namespace weir::storage::rocks {
namespace {

/// In Debian's build, RocksDB's own log aborts the process at its next line after one that did not
/// fit on the disk. Every error reaches us as a status too.
class NoLog final : public rocksdb::Logger {
 public:
  NoLog() : Logger(rocksdb::HEADER_LEVEL) {}

  using Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

rocksdb::ColumnFamilyOptions table_options(const std::shared_ptr<rocksdb::Cache>& cache) {
  rocksdb::BlockBasedTableOptions blocks;
  blocks.block_cache = cache;
  // Otherwise indexes and filters take memory without bound.
  blocks.cache_index_and_filter_blocks = true;
  blocks.pin_l0_filter_and_index_blocks_in_cache = true;
  // Fast in every build of RocksDB, which the default, CRC32C, is not.
  blocks.checksum = rocksdb::kXXH3;
  // `salvage/` reads this format, with that checksum and no compression.
  blocks.format_version = 5;
  blocks.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));

  rocksdb::ColumnFamilyOptions options;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(blocks));
  // Most of what is stored is gone within seconds, and the CPU is better spent on messages.
  options.compression = rocksdb::kNoCompression;
  options.level_compaction_dynamic_level_bytes = true;
  options.memtable_factory = skip_list_with_finger();
  return options;
}

rocksdb::ColumnFamilyOptions records_options(const std::shared_ptr<rocksdb::Cache>& cache) {
  auto options = table_options(cache);
  options.write_buffer_size = 16 * mebibyte;
  // Nearly every dedup id that is looked up is absent. Every write touches the filter, so it is
  // small.
  options.memtable_whole_key_filtering = true;
  options.memtable_prefix_bloom_size_ratio = 0.008;
  options.max_write_buffer_number = 2;
  return options;
}

rocksdb::ColumnFamilyOptions payloads_options(const std::shared_ptr<rocksdb::Cache>& cache) {
  auto options = table_options(cache);
  // A flush takes a dozen syncs, and commits wait behind each, so it should be rare.
  options.write_buffer_size = 60 * mebibyte;
  options.max_write_buffer_number = 2;
  // A backlog is erased at its head while it grows at its tail, so every flush spans all of it and
  // compaction would copy it again and again. In blob files a payload is written once, compaction
  // moves only keys, and a file goes when its last payload does.
  options.enable_blob_files = true;
  options.min_blob_size = 128;
  options.blob_file_size = 64 * mebibyte;
  // Files of keys are tiny, so letting them pile up behind a long compaction beats stalling writes.
  options.level0_slowdown_writes_trigger = 200;
  options.level0_stop_writes_trigger = 400;
  return options;
}

}  // namespace

rocksdb::DBOptions database_options(rocksdb::Env& env) {
  rocksdb::DBOptions options;
  options.env = &env;
  options.listeners.push_back(background_blame());

  // The default mode opens happily and drops everything after a damaged record. In this mode
  // recycle_log_file_num is ignored.
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
  // Opening writes what it recovered to new files. That makes a commit whose sync failed durable,
  // though the kernel may have dropped its pages from the ones that it still has to write.
  options.avoid_flush_during_recovery = false;
  // After an error the store reopens the database, instead of letting it carry on by itself.
  options.max_bgerror_resume_count = 0;

  // Both tables are flushed together, so that a few records never keep a log file alive.
  options.atomic_flush = true;
  // Bounds the time that recovery takes.
  options.max_total_wal_size = 128 * mebibyte;
  if (const Reserve* reserve = Reserve::under(*env.GetFileSystem())) {
    options.max_total_wal_size = std::min(options.max_total_wal_size, reserve->most_log_bytes());
  }
  // Once a compaction has run out of space, the next wait for this much on top of what they need.
  // The default is a memtable's worth, which only those compactions could free.
  options.sst_file_manager.reset(rocksdb::NewSstFileManager(&env));
  options.sst_file_manager->SetCompactionBufferSize(mebibyte);
  // Deleting a log file takes milliseconds, which the commit and read threads cannot spare.
  options.avoid_unnecessary_blocking_io = true;
  // A flush that reached the disk all at once would hold up the log's syncs until it was done.
  options.bytes_per_sync = mebibyte;
  // There is one writer.
  options.allow_concurrent_memtable_write = false;
  // A backlog is read in the order that it was written, so the kernel's read-ahead pays.
  options.advise_random_on_open = false;

  // Leaves most of the usual limit of 1,024 descriptors to connections.
  options.max_open_files = 256;
  options.table_cache_numshardbits = 2;
  options.max_file_opening_threads = 1;
  // Opening replays the whole manifest, which grows with every flush.
  options.max_manifest_file_size = 4 * mebibyte;
  options.info_log = std::make_shared<NoLog>();
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  return options;
}

std::vector<rocksdb::ColumnFamilyDescriptor> column_families() {
  const auto cache = rocksdb::NewLRUCache(32 * mebibyte, /*num_shard_bits=*/2);
  return {{rocksdb::kDefaultColumnFamilyName, records_options(cache)},
          {payloads_family, payloads_options(cache)}};
}

}  // namespace weir::storage::rocks
