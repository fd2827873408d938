#pragma once

#include <rocksdb/wal_filter.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>

namespace weir::storage::rocks {

/// RocksDB replays whichever logs it finds, so it misses one that has gone, and a manifest that has
/// lost its latest flushes. Each of our logs therefore names the one before it, which must exist
/// unless the manifest is done with it. This learns which logs the manifest still needs.
class LogChain final : public rocksdb::WalFilter {
 public:
  [[nodiscard]] const char* Name() const override { return "LogChain"; }

  /// Called before any log is read. The tables are flushed together, but an empty one is left out.
  void ColumnFamilyLogNumberMap(const std::map<std::uint32_t, std::uint64_t>& first_logs,
                                const std::map<std::string, std::uint32_t>&) override {
    first_needed_ = 1;
    for (const auto& [family, number] : first_logs) {
      first_needed_ = std::max(first_needed_, number);
    }
  }

  [[nodiscard]] bool needs(std::uint64_t log) const { return log >= first_needed_; }

 private:
  std::uint64_t first_needed_ = 1;
};

}  // namespace weir::storage::rocks
