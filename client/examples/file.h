#pragma once

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>

namespace program {

/// A file that is open for writing, and is created if need be.
class File {
 public:
  explicit File(const std::filesystem::path& path)
      : name_(path), descriptor_(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0644)) {
    check(descriptor_);
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() { close(descriptor_); }

  /// Waits until no other `File` has it locked. The lock ends with this object, or its process.
  void lock() const { check(flock(descriptor_, LOCK_EX)); }

  void write(std::size_t offset, std::string_view bytes) const {
    while (!bytes.empty()) {
      const std::size_t written =
          check(pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset)));
      bytes.remove_prefix(written);
      offset += written;
    }
  }

  void sync() const { check(fdatasync(descriptor_)); }

 private:
  std::size_t check(ssize_t result) const {
    if (result < 0) {
      throw std::system_error(errno, std::generic_category(), name_);
    }
    return static_cast<std::size_t>(result);
  }

  std::string name_;
  int descriptor_;
};

}  // namespace program
