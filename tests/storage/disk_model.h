#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "tests/storage/power_cut.h"

namespace weir::test {

/// What has reached a disk, and what has only been asked of it. Callers hold `mutex`.
class DiskModel {
 public:
  struct Write {
    std::uint64_t offset;
    std::string bytes;
  };
  struct File {
    /// Where the real file is. Empty once it has no name.
    std::string path;
    /// Its size when the model met it.
    std::size_t first_size = 0;
    /// The start of what is durable. The rest, up to `first_size`, is untouched in the real file.
    std::string durable;
    std::vector<Write> unsynced;
    bool written_in_place = false;

    /// Call this before the real write.
    void write(std::uint64_t offset, std::string bytes);
    void load(std::size_t end);
  };
  struct Faults {
    std::optional<std::size_t> operations_left;
    std::optional<DiskWork> counted_work;
    bool cut = false;
    bool keep_only_synced = false;
    bool full = false;
    bool fail_next_sync = false;
    bool ignore_syncs = false;
    bool hold_syncs = false;
  };

  explicit DiskModel(std::uint64_t seed) : random_(seed) {}

  /// Counts an operation on `path`. False if there is no power for it.
  bool spend_operation(const std::string& path);

  /// Null if there is none. Call this before changing the real path: a file that the model has not
  /// met is taken to be durable as it stands.
  std::shared_ptr<File> find(const std::string& path);
  /// Call this before the real file at `path` is deleted or replaced.
  void preserve(const std::string& path);
  /// Gives each path to its file, or to none, in one step.
  using Names = std::map<std::string, std::shared_ptr<File>>;
  void rename(const Names& names);

  /// False if it was made to fail.
  bool sync(File& file);
  void sync_folder(const std::string& folder);

  /// Rewrites the real files as a power cut might leave them, and starts afresh.
  void restore();

  std::mutex mutex;
  std::condition_variable syncs_released;
  Faults faults;
  std::size_t syncs = 0;
  std::size_t failures = 0;
  std::function<void(DiskWork)> halt;

 private:
  void tear(File& file);
  std::size_t up_to(std::size_t most) { return random_() % (most + 1); }

  std::mt19937_64 random_;
  Names names_;
  Names durable_names_;
  std::vector<Names> unsynced_names_;
};

}  // namespace weir::test
