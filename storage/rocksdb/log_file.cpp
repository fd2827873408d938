#include "storage/rocksdb/log_file.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "storage/rocksdb/big_endian.h"
#include "storage/rocksdb/checksum.h"

namespace weir::storage::rocks {
namespace {

using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;
using rocksdb::Slice;

constexpr std::size_t mark_page_bytes = 4096;

struct Mark {
  std::uint64_t durable_bytes = 0;
  std::uint64_t pending_bytes = 0;
  std::uint32_t pending_checksum = 0;
};

std::string encode(const Mark& mark) {
  std::string bytes;
  append(bytes, mark.durable_bytes);
  append(bytes, mark.pending_bytes);
  append(bytes, mark.pending_checksum);
  append(bytes, crc32c(bytes));
  return bytes;
}

std::optional<Mark> decode_mark(std::string_view page) {
  Mark mark;
  auto rest = page;
  if (take(rest, mark.durable_bytes) && take(rest, mark.pending_bytes) &&
      take(rest, mark.pending_checksum) && page.starts_with(encode(mark))) {
    return mark;
  }
  return std::nullopt;
}

class LogWriter final : public rocksdb::FSWritableFile {
 public:
  explicit LogWriter(std::unique_ptr<rocksdb::FSRandomRWFile> file) : file_(std::move(file)) {}

  using FSWritableFile::Append;
  IOStatus Append(const Slice& data, const IOOptions& options, IODebugContext* debug) override {
    auto status = file_->Write(mark_page_bytes + size(), data, options, debug);
    if (status.ok()) {
      mark_.pending_bytes += data.size();
      mark_.pending_checksum = crc32c(data.ToStringView(), mark_.pending_checksum);
    }
    return status;
  }

  IOStatus Sync(const IOOptions& options, IODebugContext* debug) override {
    if (mark_.pending_bytes == 0) {
      return IOStatus::OK();
    }
    auto status = write_mark();
    if (status.ok()) {
      status = file_->Sync(options, debug);
    }
    if (!status.ok()) {
      return status;
    }
    // This needs no sync. Once the kernel has written it, damage to the last commit can no longer
    // be taken for a write that a power cut tore.
    mark_ = {.durable_bytes = size()};
    return write_mark();
  }

  IOStatus Flush(const IOOptions&, IODebugContext*) override { return IOStatus::OK(); }
  IOStatus Close(const IOOptions& options, IODebugContext* debug) override {
    return file_->Close(options, debug);
  }
  std::uint64_t GetFileSize(const IOOptions&, IODebugContext*) override { return size(); }

 private:
  [[nodiscard]] std::uint64_t size() const { return mark_.durable_bytes + mark_.pending_bytes; }
  IOStatus write_mark() { return file_->Write(0, encode(mark_), {}, nullptr); }

  std::unique_ptr<rocksdb::FSRandomRWFile> file_;
  Mark mark_;
};

class LogReader final : public rocksdb::FSSequentialFile {
 public:
  LogReader(std::unique_ptr<rocksdb::FSRandomAccessFile> file, std::uint64_t log_bytes)
      : file_(std::move(file)), end_(mark_page_bytes + log_bytes) {}

  IOStatus Read(std::size_t bytes, const IOOptions& options, Slice* result, char* scratch,
                IODebugContext* debug) override {
    // RocksDB's files take a read of no bytes for an error.
    if (offset_ == end_) {
      result->clear();
      return IOStatus::OK();
    }
    const auto wanted = std::min<std::uint64_t>(bytes, end_ - offset_);
    auto status = file_->Read(offset_, wanted, options, result, scratch, debug);
    offset_ += result->size();
    return status;
  }

  IOStatus Skip(std::uint64_t bytes) override {
    offset_ = std::min(offset_ + bytes, end_);
    return IOStatus::OK();
  }

 private:
  std::unique_ptr<rocksdb::FSRandomAccessFile> file_;
  std::uint64_t offset_ = mark_page_bytes;
  std::uint64_t end_;
};

/// Leaves `bytes` short if the file ends first.
IOStatus read_at(const rocksdb::FSRandomAccessFile& file, std::uint64_t offset, std::size_t size,
                 std::string& bytes) {
  std::string scratch(size, '\0');
  Slice result;
  auto status = file.Read(offset, size, {}, &result, scratch.data(), nullptr);
  bytes = result.ToString();
  return status;
}

IOStatus find_end(const rocksdb::FSRandomAccessFile& file, const std::string& path,
                  std::uint64_t& log_bytes) {
  std::string bytes;
  if (auto status = read_at(file, 0, mark_page_bytes, bytes); !status.ok()) {
    return status;
  }
  const auto mark = decode_mark(bytes);
  if (!mark) {
    return IOStatus::Corruption(path, "its first page is not the start of a log");
  }
  // Reading from the last durable byte shows that it is still there.
  const auto last_durable = mark_page_bytes + mark->durable_bytes - 1;
  if (auto status = read_at(file, last_durable, 1 + mark->pending_bytes, bytes); !status.ok()) {
    return status;
  }
  if (bytes.empty()) {
    return IOStatus::Corruption(path, "it has been cut short");
  }
  const auto pending = std::string_view(bytes).substr(1);
  const bool whole =
      pending.size() == mark->pending_bytes && crc32c(pending) == mark->pending_checksum;
  log_bytes = mark->durable_bytes + (whole ? mark->pending_bytes : 0);
  return IOStatus::OK();
}

}  // namespace

IOStatus start_log(std::unique_ptr<rocksdb::FSRandomRWFile> file,
                   std::unique_ptr<rocksdb::FSWritableFile>& log) {
  auto page = encode({});
  page.resize(mark_page_bytes);
  auto status = file->Write(0, page, {}, nullptr);
  if (status.ok()) {
    status = file->Sync({}, nullptr);
  }
  if (status.ok()) {
    log = std::make_unique<LogWriter>(std::move(file));
  }
  return status;
}

IOStatus read_log(rocksdb::FileSystem& files, const std::string& path,
                  std::unique_ptr<rocksdb::FSSequentialFile>& log) {
  std::unique_ptr<rocksdb::FSRandomAccessFile> file;
  std::uint64_t log_bytes = 0;
  auto status = files.NewRandomAccessFile(path, {}, &file, nullptr);
  if (status.ok()) {
    status = find_end(*file, path, log_bytes);
  }
  if (status.ok()) {
    log = std::make_unique<LogReader>(std::move(file), log_bytes);
  }
  return status;
}

}  // namespace weir::storage::rocks
