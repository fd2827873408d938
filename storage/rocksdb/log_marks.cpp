#include "storage/rocksdb/log_marks.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <string_view>
#include <utility>

#include "storage/rocksdb/big_endian.h"
#include "storage/rocksdb/checksum.h"

namespace weir::storage::rocks {
namespace {

constexpr std::size_t mark_bytes = 28;

std::string encode(const LogMark& mark) {
  std::string bytes;
  append(bytes, mark.log_id);
  append(bytes, mark.synced);
  append(bytes, mark.number);
  append(bytes, crc32c(bytes));
  return bytes;
}

}  // namespace

std::uint64_t log_number(const std::filesystem::path& path) {
  const std::string stem = path.extension() == ".log" ? path.stem() : "";
  std::uint64_t number = 0;
  std::from_chars(stem.data(), stem.data() + stem.size(), number);
  return number;
}

std::string log_name(std::uint64_t number) {
  return fmt::format("{:06}.log", number);
}

std::uint64_t newest_log(const std::vector<std::string>& names) {
  std::uint64_t newest = 0;
  for (const std::string& name : names) {
    newest = std::max(newest, log_number(name));
  }
  return newest;
}

std::vector<LogMark> read_marks(rocksdb::FileSystem& files, const std::filesystem::path& folder) {
  std::string bytes;
  rocksdb::ReadFileToString(&files, folder / marks_name, &bytes).PermitUncheckedError();
  std::vector<LogMark> marks;
  for (std::size_t offset = 0; offset < bytes.size(); offset += mark_bytes) {
    const std::string_view whole = std::string_view(bytes).substr(offset, mark_bytes);
    std::string_view rest = whole;
    if (LogMark mark; take(rest, mark.log_id) && take(rest, mark.synced) &&
                      take(rest, mark.number) && whole == encode(mark)) {
      marks.push_back(mark);
    }
  }
  return marks;
}

rocksdb::IOStatus MarkWriter::open(rocksdb::FileSystem& files, const std::filesystem::path& log,
                                   std::size_t earlier_logs) {
  constexpr std::size_t places = 16;
  offset_ = earlier_logs % places * mark_bytes;
  number_ = log_number(log);
  const std::string path = log.parent_path() / marks_name;
  auto status = files.FileExists(path, {}, nullptr);
  if (status.IsNotFound()) {
    status = rocksdb::WriteStringToFile(&files, "", path);
  }
  return status.ok() ? files.NewRandomRWFile(path, {}, &file_, nullptr) : status;
}

rocksdb::IOStatus MarkWriter::write(std::uint64_t log_id, std::uint64_t synced) {
  // RocksDB syncs the folder after a log's first commit.
  const bool named = std::exchange(synced_, synced) != 0;
  return file_->Write(offset_, encode(LogMark{log_id, synced, named ? number_ : 0}), {}, nullptr);
}

}  // namespace weir::storage::rocks
