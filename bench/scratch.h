#pragma once

#include <sys/types.h>

#include <filesystem>

namespace weir::bench {

/// A new folder, which is removed with this object or, however this process ends, just after it.
class Scratch {
 public:
  explicit Scratch(const std::filesystem::path& parent);
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  int janitor_pipe_ = -1;
  pid_t janitor_ = 0;
};

/// Waits until the file system that holds `folder` has nothing left to write.
void sync_file_system(const std::filesystem::path& folder);

/// Drops the files under `folder` from the page cache.
void evict_from_cache(const std::filesystem::path& folder);

}  // namespace weir::bench
