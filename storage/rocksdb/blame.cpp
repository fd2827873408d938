#include "storage/rocksdb/blame.h"

#include <absl/strings/str_replace.h>

#include <cstdint>
#include <string>
#include <utility>

namespace weir::storage::rocks {
namespace {

using rocksdb::FileOptions;
using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;
using rocksdb::Slice;

thread_local std::string last_read;

class NotedSequentialFile final : public rocksdb::FSSequentialFileOwnerWrapper {
 public:
  NotedSequentialFile(std::unique_ptr<FSSequentialFile> file, std::string path)
      : FSSequentialFileOwnerWrapper(std::move(file)), path_(std::move(path)) {}

  IOStatus Read(std::size_t bytes, const IOOptions& options, Slice* result, char* scratch,
                IODebugContext* debug) override {
    last_read = path_;
    return target()->Read(bytes, options, result, scratch, debug);
  }

 private:
  std::string path_;
};

class NotedRandomAccessFile final : public rocksdb::FSRandomAccessFileOwnerWrapper {
 public:
  NotedRandomAccessFile(std::unique_ptr<FSRandomAccessFile> file, std::string path)
      : FSRandomAccessFileOwnerWrapper(std::move(file)), path_(std::move(path)) {}

  IOStatus Read(std::uint64_t offset, std::size_t bytes, const IOOptions& options, Slice* result,
                char* scratch, IODebugContext* debug) const override {
    last_read = path_;
    return target()->Read(offset, bytes, options, result, scratch, debug);
  }

 private:
  std::string path_;
};

class NotingReads final : public rocksdb::FileSystemWrapper {
 public:
  using FileSystemWrapper::FileSystemWrapper;

  [[nodiscard]] const char* Name() const override { return "NotingReads"; }

  IOStatus NewSequentialFile(const std::string& path, const FileOptions& options,
                             std::unique_ptr<rocksdb::FSSequentialFile>* result,
                             IODebugContext* debug) override {
    auto status = target()->NewSequentialFile(path, options, result, debug);
    if (status.ok()) {
      *result = std::make_unique<NotedSequentialFile>(std::move(*result), path);
    }
    return status;
  }

  IOStatus NewRandomAccessFile(const std::string& path, const FileOptions& options,
                               std::unique_ptr<rocksdb::FSRandomAccessFile>* result,
                               IODebugContext* debug) override {
    // A file can be found too short without being read.
    last_read = path;
    auto status = target()->NewRandomAccessFile(path, options, result, debug);
    if (status.ok()) {
      *result = std::make_unique<NotedRandomAccessFile>(std::move(*result), path);
    }
    return status;
  }
};

class BackgroundBlame final : public rocksdb::EventListener {
 public:
  void OnBackgroundError(rocksdb::BackgroundErrorReason, rocksdb::Status* error) override {
    *error = blame(*error);
  }
};

}  // namespace

std::shared_ptr<rocksdb::FileSystem> noting_reads(
    const std::shared_ptr<rocksdb::FileSystem>& files) {
  return std::make_shared<NotingReads>(files);
}

rocksdb::Status blame(const rocksdb::Status& status) {
  // CURRENT has no checksum, so damage to it looks like a manifest that has gone.
  if (status.IsPathNotFound() && status.ToString().find("/MANIFEST-") != std::string::npos) {
    return rocksdb::Status::Corruption(status.getState(), "CURRENT names it, and may be wrong");
  }
  if (!status.IsCorruption()) {
    return status;
  }
  std::string cause = status.getState() != nullptr ? status.getState() : "";
  absl::StrReplaceAll({{"Corruption: ", ""}}, &cause);
  // RocksDB looks for a missing table under LevelDB's name too, and reports only that one.
  if (const auto suffix = cause.find(".ldb:"); suffix != std::string::npos) {
    cause.replace(suffix, 4, ".sst");
  }
  // Files are always named by their absolute paths.
  if (cause.find('/') == std::string::npos) {
    cause += " in " + last_read;
  }
  return {rocksdb::Status::Corruption(cause), status.severity()};
}

std::shared_ptr<rocksdb::EventListener> background_blame() {
  return std::make_shared<BackgroundBlame>();
}

}  // namespace weir::storage::rocks
