#pragma once

#include <rocksdb/file_system.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

/// A small file that says how far each recent log has been synced. A log alone cannot tell damage
/// to its last commit, or the loss of its end, from a write that a power cut tore. The marks are
/// never synced, so they cost a commit nothing; one that is stale or lost only proves less.
namespace weir::storage::rocks {

/// One log's place in the file.
class LogMark {
 public:
  /// `log_count` is how many logs were started before this one. Its place is used again long after
  /// it is finished with.
  rocksdb::IOStatus open(rocksdb::FileSystem& files, const std::string& path,
                         std::size_t log_count);
  rocksdb::IOStatus write(std::uint64_t log_id, std::uint64_t synced);

 private:
  std::unique_ptr<rocksdb::FSRandomRWFile> file_;
  std::uint64_t offset_ = 0;
};

/// How far the file's contents, `marks`, say that the log was synced.
[[nodiscard]] std::uint64_t marked_as_synced(std::string_view marks, std::uint64_t log_id);

}  // namespace weir::storage::rocks
