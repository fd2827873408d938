#include "storage/rocksdb/log_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "storage/rocksdb/checksum.h"
#include "storage/rocksdb/log_frame.h"
#include "storage/rocksdb/log_marks.h"

namespace weir::storage::rocks {
namespace {

using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;

class LogReader final : public rocksdb::FSSequentialFile {
 public:
  LogReader(std::unique_ptr<rocksdb::FSRandomAccessFile> file, std::string path,
            std::vector<LogMark> marks)
      : file_(std::move(file)), path_(std::move(path)), marks_(std::move(marks)) {}

  IOStatus Read(std::size_t bytes, const IOOptions&, rocksdb::Slice* result, char* scratch,
                IODebugContext*) override {
    std::size_t filled = 0;
    while (status_.ok() && filled < bytes && !ended_) {
      if (unread_.empty()) {
        next_frame();
      }
      const std::size_t copied = unread_.copy(scratch + filled, bytes - filled);
      unread_.remove_prefix(copied);
      filled += copied;
    }
    *result = {scratch, filled};
    return status_;
  }

  /// Zero if its first frame is damaged, which a read then reports.
  std::uint64_t previous_log() {
    const auto head = own_head(read_at(0, head_bytes), 0);
    return head ? head->previous : 0;
  }

  IOStatus Skip(std::uint64_t) override { return IOStatus::NotSupported("skipping in a log"); }

 private:
  /// Short if the file ends first, or cannot be read. Valid until the next call.
  std::string_view read_at(std::uint64_t offset, std::size_t size) {
    scratch_.resize(size);
    rocksdb::Slice result;
    if (status_.ok()) {
      status_ = file_->Read(offset, size, {}, &result, scratch_.data(), nullptr);
    }
    return result.ToStringView();
  }

  [[nodiscard]] std::optional<FrameHead> own_head(std::string_view bytes,
                                                  std::uint64_t offset) const {
    const auto head = FrameHead::decode(bytes, offset);
    return head && head->number == number_ && head->log_id == log_id_.value_or(head->log_id)
               ? head
               : std::nullopt;
  }

  void next_frame() {
    const auto head = own_head(read_at(offset_, head_bytes), offset_);
    if (head) {
      log_id_ = head->log_id;
    }
    if (head && head->length != 0) {
      const std::string_view bytes = read_at(offset_ + head_bytes, head->length);
      if (bytes.size() == head->length && crc32c(bytes) == head->checksum) {
        unread_ = bytes;
        offset_ += head_bytes + head->length;
        return;
      }
    }
    ended_ = true;
    const bool torn = !head || head->length != 0;
    const auto marks_it_synced = [&](const LogMark& mark) {
      return mark.log_id == log_id_ && mark.synced > offset_;
    };
    const bool damaged =
        !log_id_ || std::ranges::any_of(marks_, marks_it_synced) || (torn && synced_later());
    if (damaged && status_.ok()) {
      status_ = IOStatus::Corruption(
          path_, fmt::format("what was written from byte {} on is damaged or gone", offset_));
    }
  }

  /// Whether a frame further on was written after the one at `offset_` had been synced.
  bool synced_later() {
    constexpr std::size_t step = std::size_t{1} << 20;
    const std::string sought = FrameHead{number_}.encode(0).substr(0, sizeof(number_));
    for (std::uint64_t start = offset_;; start += step) {
      const std::string_view bytes = read_at(start, step + head_bytes);
      for (auto at = bytes.find(sought); at < step; at = bytes.find(sought, at + 1)) {
        if (const auto head = own_head(bytes.substr(at), start + at);
            head && head->synced > offset_) {
          return true;
        }
      }
      if (bytes.size() <= step) {
        return false;
      }
    }
  }

  std::unique_ptr<rocksdb::FSRandomAccessFile> file_;
  std::string path_;
  std::uint64_t number_ = log_number(path_);
  std::vector<LogMark> marks_;
  /// From the first head, which was synced before the file was named as a log.
  std::optional<std::uint64_t> log_id_;
  /// Of the next frame.
  std::uint64_t offset_ = 0;
  std::string scratch_;
  std::string_view unread_;
  bool ended_ = false;
  IOStatus status_;
};

}  // namespace

IOStatus read_log(rocksdb::FileSystem& files, const std::string& path, const LogChain& chain,
                  std::unique_ptr<rocksdb::FSSequentialFile>& log) {
  const auto folder = std::filesystem::path(path).parent_path();
  std::unique_ptr<rocksdb::FSRandomAccessFile> file;
  if (auto status = files.NewRandomAccessFile(path, {}, &file, nullptr); !status.ok()) {
    return status;
  }
  auto reader = std::make_unique<LogReader>(std::move(file), path, read_marks(files, folder));
  if (const std::uint64_t previous = reader->previous_log();
      chain.needs(previous) &&
      files.FileExists(folder / log_name(previous), {}, nullptr).IsNotFound()) {
    std::string manifest;
    rocksdb::ReadFileToString(&files, folder / "CURRENT", &manifest).PermitUncheckedError();
    return IOStatus::Corruption(fmt::format("either {} has gone, or {} has lost its end",
                                            (folder / log_name(previous)).string(),
                                            manifest.substr(0, manifest.find('\n'))));
  }
  log = std::move(reader);
  return IOStatus::OK();
}

}  // namespace weir::storage::rocks
