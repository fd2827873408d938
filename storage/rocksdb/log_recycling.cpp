#include "storage/rocksdb/log_recycling.h"

#include <cstdint>
#include <mutex>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "storage/rocksdb/log_reader.h"
#include "storage/rocksdb/log_writer.h"

namespace weir::storage::rocks {
namespace {

using rocksdb::FileOptions;
using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;

constexpr const char* spare_name = "SPARE";

/// A log that huge commits have stretched past this gives its space back.
constexpr std::uint64_t largest_spare_bytes = std::uint64_t{72} << 20;

bool is_log(const std::string& path) {
  return log_number(path) != 0;
}

/// Reports the failure to start a log at its first write. Told at once, RocksDB 7.8 leaks a
/// reference to a column family, and Debian's build then aborts when the database is closed.
class FailedLog final : public rocksdb::FSWritableFile {
 public:
  explicit FailedLog(IOStatus failure) : failure_(std::move(failure)) {}

  using FSWritableFile::Append;
  IOStatus Append(const rocksdb::Slice&, const IOOptions&, IODebugContext*) override {
    return failure_;
  }
  IOStatus Sync(const IOOptions&, IODebugContext*) override { return failure_; }
  IOStatus Flush(const IOOptions&, IODebugContext*) override { return IOStatus::OK(); }
  IOStatus Close(const IOOptions&, IODebugContext*) override { return IOStatus::OK(); }
  std::uint64_t GetFileSize(const IOOptions&, IODebugContext*) override { return 0; }

 private:
  IOStatus failure_;
};

class LogRecycling final : public rocksdb::FileSystemWrapper {
 public:
  LogRecycling(const std::shared_ptr<FileSystem>& files, const std::filesystem::path& folder,
               const LogChain& chain)
      : FileSystemWrapper(files), folder_(folder), spare_(folder / spare_name), chain_(chain) {}

  [[nodiscard]] const char* Name() const override { return "LogRecycling"; }

  IOStatus NewWritableFile(const std::string& path, const FileOptions& options,
                           std::unique_ptr<rocksdb::FSWritableFile>* result,
                           IODebugContext* debug) override {
    if (!is_log(path)) {
      return target()->NewWritableFile(path, options, result, debug);
    }
    if (auto status = start_on_spare(path, options, *result); !status.ok()) {
      *result = std::make_unique<FailedLog>(std::move(status));
    }
    return IOStatus::OK();
  }

  IOStatus NewSequentialFile(const std::string& path, const FileOptions& options,
                             std::unique_ptr<rocksdb::FSSequentialFile>* result,
                             IODebugContext* debug) override {
    return is_log(path) ? read_log(*target(), path, chain_, *result)
                        : target()->NewSequentialFile(path, options, result, debug);
  }

  /// A log has a buffer of its own, so RocksDB need not copy payloads into another first.
  [[nodiscard]] FileOptions OptimizeForLogWrite(const FileOptions& options,
                                                const rocksdb::DBOptions& database) const override {
    FileOptions optimised = target()->OptimizeForLogWrite(options, database);
    optimised.writable_file_max_buffer_size = 4096;
    return optimised;
  }

  IOStatus DeleteFile(const std::string& path, const IOOptions& options,
                      IODebugContext* debug) override {
    return is_log(path) && keep_as_spare(path) ? IOStatus::OK()
                                               : target()->DeleteFile(path, options, debug);
  }

 private:
  bool has_spare() { return target()->FileExists(spare_, {}, nullptr).ok(); }

  /// Direct I/O spares each commit a copy into the page cache. Some file systems do not have it.
  IOStatus open_spare(FileOptions options, std::unique_ptr<rocksdb::FSWritableFile>& file) {
    const auto open = [&](bool direct) {
      options.use_direct_writes = direct;
      return target()->ReuseWritableFile(spare_, spare_, options, &file, nullptr);
    };
    return open(true).ok() ? IOStatus::OK() : open(false);
  }

  IOStatus start_on_spare(const std::string& path, const FileOptions& options,
                          std::unique_ptr<rocksdb::FSWritableFile>& log) {
    const std::lock_guard lock(spare_mutex_);
    std::unique_ptr<rocksdb::FSWritableFile> file;
    MarkWriter mark;
    auto status = has_spare() ? IOStatus::OK() : rocksdb::WriteStringToFile(target(), "", spare_);
    if (status.ok()) {
      status = open_spare(options, file);
    }
    if (status.ok()) {
      status = mark.open(*target(), path, logs_started_++);
    }
    std::vector<std::string> names;
    if (status.ok()) {
      status = target()->GetChildren(folder_, {}, &names, nullptr);
    }
    // The old log is gone for good before the file takes a name that recovery would replay.
    if (status.ok()) {
      status =
          start_log(std::move(file), std::move(mark), log_number(path), newest_log(names), log);
    }
    // RocksDB syncs the folder along with the first write to a new log.
    return status.ok() ? target()->RenameFile(spare_, path, {}, nullptr) : status;
  }

  /// If a power cut undoes this, the log returns with another's contents. The manifest already says
  /// that it is finished with, so RocksDB does not read it.
  bool keep_as_spare(const std::string& path) {
    const std::lock_guard lock(spare_mutex_);
    std::uint64_t bytes = 0;
    return !has_spare() && target()->GetFileSize(path, {}, &bytes, nullptr).ok() &&
           bytes <= largest_spare_bytes && target()->RenameFile(path, spare_, {}, nullptr).ok();
  }

  std::string folder_;
  std::string spare_;
  const LogChain& chain_;
  std::mutex spare_mutex_;
  std::size_t logs_started_ = 0;
};

}  // namespace

std::shared_ptr<rocksdb::FileSystem> recycling_logs(
    const std::shared_ptr<rocksdb::FileSystem>& files, const std::filesystem::path& folder,
    const LogChain& chain) {
  return std::make_shared<LogRecycling>(files, folder, chain);
}

void remove_spare_log(const std::filesystem::path& folder) {
  std::error_code ignored;
  std::filesystem::remove(folder / spare_name, ignored);
}

}  // namespace weir::storage::rocks
