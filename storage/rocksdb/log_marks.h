#pragma once

#include <rocksdb/file_system.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

/// A small file that says how far each recent log has been synced. A log alone cannot tell damage
/// to its last commit, or the loss of its end or of all of it, from a write that a power cut tore.
/// The marks are never synced, so they cost a commit nothing; a stale or lost one only proves less.
namespace weir::storage::rocks {

inline constexpr const char* marks_name = "MARKS";

struct LogMark {
  std::uint64_t log_id = 0;
  std::uint64_t synced = 0;
  /// That in the log's name, once the name is sure to be durable. Until then zero.
  std::uint64_t number = 0;
};

/// Zero if `path` is not a log's.
[[nodiscard]] std::uint64_t log_number(const std::filesystem::path& path);
[[nodiscard]] std::string log_name(std::uint64_t number);
/// The highest number of a log among `names`, or zero.
[[nodiscard]] std::uint64_t newest_log(const std::vector<std::string>& names);

/// Leaves out those that cannot be read.
[[nodiscard]] std::vector<LogMark> read_marks(rocksdb::FileSystem& files,
                                              const std::filesystem::path& folder);

/// Keeps one log's mark.
class MarkWriter {
 public:
  /// `earlier_logs` gives it a place in the file, which is used again long after the log has gone.
  rocksdb::IOStatus open(rocksdb::FileSystem& files, const std::filesystem::path& log,
                         std::size_t earlier_logs);
  rocksdb::IOStatus write(std::uint64_t log_id, std::uint64_t synced);

 private:
  std::unique_ptr<rocksdb::FSRandomRWFile> file_;
  std::uint64_t offset_ = 0;
  std::uint64_t number_ = 0;
  std::uint64_t synced_ = 0;
};

}  // namespace weir::storage::rocks
