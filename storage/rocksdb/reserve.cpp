#include "storage/rocksdb/reserve.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "storage/rocksdb/options.h"

namespace weir::storage::rocks {
namespace {

using rocksdb::FileOptions;
using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;

int open_reserve(const std::filesystem::path& folder, int flags) {
  return ::open((folder / "RESERVE").c_str(), O_WRONLY | O_CLOEXEC | O_NOFOLLOW | flags, 0644);
}

template <typename Write>
IOStatus drawing_on(Reserve& reserve, std::size_t bytes, const Write& write) {
  IOStatus status = write();
  while (status.IsNoSpace() && reserve.release(bytes)) {
    status = write();
  }
  return status;
}

class DrawingFile final : public rocksdb::FSWritableFileOwnerWrapper {
 public:
  DrawingFile(std::unique_ptr<FSWritableFile> file, Reserve& reserve)
      : FSWritableFileOwnerWrapper(std::move(file)), reserve_(reserve) {}

  using FSWritableFileOwnerWrapper::Append;
  IOStatus Append(const rocksdb::Slice& data, const IOOptions& options,
                  IODebugContext* debug) override {
    const std::uint64_t offset = std::exchange(end_, end_ + data.size());
    if (!was_full_) {
      IOStatus status = target()->Append(data, options, debug);
      was_full_ = status.IsNoSpace();
      if (!was_full_) {
        return status;
      }
    }
    return PositionedAppend(data, offset, options, debug);
  }

  using FSWritableFileOwnerWrapper::PositionedAppend;
  IOStatus PositionedAppend(const rocksdb::Slice& data, std::uint64_t offset,
                            const IOOptions& options, IODebugContext* debug) override {
    return drawing_on(reserve_, data.size(),
                      [&] { return target()->PositionedAppend(data, offset, options, debug); });
  }

 private:
  Reserve& reserve_;
  std::uint64_t end_ = 0;
  /// A part of that write may have been made, so the file's own position is of no more use.
  bool was_full_ = false;
};

template <typename Open>
IOStatus open_drawing(Reserve& reserve, std::unique_ptr<rocksdb::FSWritableFile>& file,
                      const Open& open) {
  IOStatus status = drawing_on(reserve, 0, open);
  if (status.ok()) {
    file = std::make_unique<DrawingFile>(std::move(file), reserve);
  }
  return status;
}

}  // namespace

Reserve::Reserve(const std::shared_ptr<FileSystem>& files, std::filesystem::path folder)
    : FileSystemWrapper(files),
      folder_(std::move(folder)),
      capacity_(disk().capacity),
      descriptor_(open_reserve(folder_, 0)) {
  if (struct stat file{}; ::fstat(descriptor_, &file) == 0) {
    // A copy of the folder may have a hole in its place.
    constexpr std::uint64_t block_bytes = 512;
    held_bytes_ = file.st_size;
    if (file.st_blocks * block_bytes < held_bytes_) {
      cut_to(0);
    }
  }
}

Reserve::~Reserve() {
  if (descriptor_ >= 0) {
    ::close(descriptor_);
  }
}

std::uint64_t Reserve::wanted_bytes() const {
  // Two logs of nothing but acks, and then a flush of all that the memtables can hold.
  constexpr std::uint64_t least = 32 * mebibyte;
  constexpr std::uint64_t most = least + (152 * mebibyte);
  constexpr std::uint64_t step = 8 * mebibyte;
  return std::min({least + (stored_bytes_ / step * step), most, capacity_ / 5});
}

bool Reserve::grow(std::uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  stored_bytes_ += bytes;
  const std::uint64_t wanted = wanted_bytes();
  if (held_bytes_ >= wanted || !supported_) {
    return true;
  }
  if (descriptor_ < 0) {
    descriptor_ = open_reserve(folder_, O_CREAT);
  }
  // Taking the disk's last byte would only make the next write give it back.
  const std::uint64_t free = std::max<std::uint64_t>(disk().available, mebibyte) - mebibyte;
  const std::uint64_t missing = wanted - held_bytes_;
  if (const std::uint64_t more = std::min(missing, free); more != 0) {
    if (::fallocate(descriptor_, 0, static_cast<off_t>(held_bytes_), static_cast<off_t>(more)) ==
        0) {
      held_bytes_ += more;
    } else if (errno == EOPNOTSUPP) {
      supported_ = false;
    }
  }
  return free >= missing;
}

void Reserve::shrink(std::uint64_t stored_bytes) {
  const std::lock_guard lock(mutex_);
  stored_bytes_ = stored_bytes;
  cut_to(wanted_bytes());
}

bool Reserve::release(std::uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  return cut_to(held_bytes_ - std::min(held_bytes_, bytes + (mebibyte / 4)));
}

bool Reserve::cut_to(std::uint64_t bytes) {
  if (bytes >= held_bytes_ || ::ftruncate(descriptor_, static_cast<off_t>(bytes)) != 0) {
    return false;
  }
  held_bytes_ = bytes;
  return true;
}

std::filesystem::space_info Reserve::disk() const {
  std::error_code ignored;
  return std::filesystem::space(folder_, ignored);
}

bool Reserve::can_spare(std::uint64_t bytes) const {
  const std::uint64_t free = disk().available;
  const std::lock_guard lock(mutex_);
  return bytes <= free || bytes - free <= held_bytes_ / 2;
}

IOStatus Reserve::GetFreeSpace(const std::string& path, const IOOptions& options,
                               std::uint64_t* bytes, IODebugContext* debug) {
  IOStatus status = target()->GetFreeSpace(path, options, bytes, debug);
  const std::lock_guard lock(mutex_);
  *bytes += status.ok() ? held_bytes_ : 0;
  return status;
}

IOStatus Reserve::NewWritableFile(const std::string& path, const FileOptions& options,
                                  std::unique_ptr<rocksdb::FSWritableFile>* result,
                                  IODebugContext* debug) {
  return open_drawing(*this, *result,
                      [&] { return target()->NewWritableFile(path, options, result, debug); });
}

IOStatus Reserve::ReuseWritableFile(const std::string& path, const std::string& old_path,
                                    const FileOptions& options,
                                    std::unique_ptr<rocksdb::FSWritableFile>* result,
                                    IODebugContext* debug) {
  return open_drawing(*this, *result, [&] {
    return target()->ReuseWritableFile(path, old_path, options, result, debug);
  });
}

}  // namespace weir::storage::rocks
