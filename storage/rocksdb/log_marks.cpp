#include "storage/rocksdb/log_marks.h"

#include "storage/rocksdb/log_frame.h"

namespace weir::storage::rocks {

rocksdb::IOStatus LogMark::open(rocksdb::FileSystem& files, const std::string& path,
                                std::size_t log_count) {
  constexpr std::size_t places = 16;
  offset_ = log_count % places * FrameHead::encoded_bytes;
  auto status = files.FileExists(path, {}, nullptr);
  if (status.IsNotFound()) {
    status = rocksdb::WriteStringToFile(&files, "", path);
  }
  return status.ok() ? files.NewRandomRWFile(path, {}, &file_, nullptr) : status;
}

rocksdb::IOStatus LogMark::write(std::uint64_t log_id, std::uint64_t synced) {
  return file_->Write(offset_, FrameHead{log_id, synced}.encode(offset_), {}, nullptr);
}

std::uint64_t marked_as_synced(std::string_view marks, std::uint64_t log_id) {
  for (std::size_t offset = 0; offset < marks.size(); offset += FrameHead::encoded_bytes) {
    if (const auto mark = FrameHead::decode(marks.substr(offset), offset);
        mark && mark->log_id == log_id) {
      return mark->synced;
    }
  }
  return 0;
}

}  // namespace weir::storage::rocks
