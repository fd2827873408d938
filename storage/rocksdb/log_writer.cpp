#include "storage/rocksdb/log_writer.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <new>
#include <random>
#include <string_view>
#include <utility>

#include "storage/rocksdb/checksum.h"
#include "storage/rocksdb/log_frame.h"

namespace weir::storage::rocks {
namespace {

using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;

constexpr std::size_t disk_page_bytes = 4096;

/// One huge page, which reaches the disk as one piece where small pages are a piece each. It is
/// mapped afresh, as the allocator would give memory that is already made of small ones.
class Buffer {
 public:
  static constexpr std::size_t size = std::size_t{2} << 20;

  Buffer() {
    if (mapping_ == MAP_FAILED) {
      throw std::bad_alloc();
    }
    std::size_t space = mapped_bytes;
    ::madvise(std::align(size, size, bytes_, space), size, MADV_HUGEPAGE);
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { ::munmap(mapping_, mapped_bytes); }

  [[nodiscard]] char* bytes() const { return static_cast<char*>(bytes_); }

 private:
  static constexpr std::size_t mapped_bytes = 2 * size;

  void* mapping_ =
      ::mmap(nullptr, mapped_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  void* bytes_ = mapping_;
};

std::uint64_t new_log_id() {
  std::random_device random;
  return std::uniform_int_distribution<std::uint64_t>()(random);
}

class LogWriter final : public rocksdb::FSWritableFile {
 public:
  LogWriter(std::unique_ptr<FSWritableFile> file, MarkWriter mark, FrameHead first)
      : file_(std::move(file)), mark_(std::move(mark)), head_(first) {}

  using FSWritableFile::Append;
  IOStatus Append(const rocksdb::Slice& data, const IOOptions&, IODebugContext*) override {
    log_bytes_ += data.size();
    for (std::string_view rest = data.ToStringView(); !rest.empty();) {
      if (room() == 0) {
        if (auto status = write_frame(); !status.ok()) {
          return status;
        }
      }
      const std::string_view piece = rest.substr(0, room());
      put(end(), piece);
      head_.length += piece.size();
      head_.checksum = crc32c(piece, head_.checksum);
      rest.remove_prefix(piece.size());
    }
    return IOStatus::OK();
  }

  IOStatus Sync(const IOOptions&, IODebugContext*) override {
    return head_.length == 0 ? IOStatus::OK() : write_and_sync();
  }

  IOStatus write_and_sync() {
    auto status = write_frame();
    if (status.ok()) {
      status = file_->Sync({}, nullptr);
    }
    if (!status.ok()) {
      return status;
    }
    head_.synced = offset_;
    return mark_.write(head_.log_id, head_.synced);
  }

  /// Every write is synced, and until then nothing needs to see it.
  IOStatus Flush(const IOOptions&, IODebugContext*) override { return IOStatus::OK(); }
  IOStatus Close(const IOOptions& options, IODebugContext* debug) override {
    return file_->Close(options, debug);
  }
  std::uint64_t GetFileSize(const IOOptions&, IODebugContext*) override { return log_bytes_; }

 private:
  // These count from the start of the file.
  [[nodiscard]] std::uint64_t buffer_start() const { return offset_ - (offset_ % disk_page_bytes); }
  [[nodiscard]] std::uint64_t end() const { return offset_ + head_bytes + head_.length; }

  [[nodiscard]] std::size_t room() const {
    return buffer_start() + Buffer::size - head_bytes - end();
  }

  void put(std::uint64_t offset, std::string_view bytes) {
    bytes.copy(buffer_.bytes() + (offset - buffer_start()), bytes.size());
  }

  /// Writes the open frame and an empty one after it, which is then the open frame.
  IOStatus write_frame() {
    put(offset_, head_.encode(offset_));
    const std::uint64_t next = head_.length == 0 ? offset_ : end();
    head_.length = head_.checksum = 0;
    put(next, head_.encode(next));

    char* const bytes = buffer_.bytes();
    const std::uint64_t start = buffer_start();
    const std::size_t used = next + head_bytes - start;
    const std::size_t size = (used + disk_page_bytes - 1) / disk_page_bytes * disk_page_bytes;
    std::fill(bytes + used, bytes + size, '\0');
    auto status = file_->PositionedAppend({bytes, size}, start, {}, nullptr);
    // The page that the next frame starts in is written again with it.
    offset_ = next;
    std::memmove(bytes, bytes + (buffer_start() - start), offset_ - buffer_start());
    return status;
  }

  std::unique_ptr<FSWritableFile> file_;
  MarkWriter mark_;
  Buffer buffer_;
  /// The open frame's.
  FrameHead head_;
  std::uint64_t offset_ = 0;
  std::uint64_t log_bytes_ = 0;
};

}  // namespace

IOStatus start_log(std::unique_ptr<rocksdb::FSWritableFile> file, MarkWriter mark,
                   std::uint64_t number, std::uint64_t previous,
                   std::unique_ptr<rocksdb::FSWritableFile>& log) {
  auto writer = std::make_unique<LogWriter>(std::move(file), std::move(mark),
                                            FrameHead{number, previous, new_log_id()});
  auto status = writer->write_and_sync();
  log = std::move(writer);
  return status;
}

}  // namespace weir::storage::rocks
