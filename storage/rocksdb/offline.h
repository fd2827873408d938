#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "storage/snapshot.h"

/// Work on data folders that no broker is using.
namespace weir::storage {

/// What a broker would find in `folder`, which is not changed. Fails wherever a broker would.
[[nodiscard]] Result<std::unique_ptr<Snapshot>> inspect_rocksdb(
    const std::filesystem::path& folder);

/// Whatever can still be read from the files in `folder`, which is not changed. It may mix records
/// from before and after any commit. Adds a line to `damage` for each part that cannot be read.
/// Holds all keys and records in memory, but few payloads.
[[nodiscard]] Result<std::unique_ptr<Snapshot>> salvage_rocksdb(const std::filesystem::path& folder,
                                                                std::vector<std::string>& damage);

/// A new data folder that is being filled. No broker takes it for one until it is finished, and
/// destroying it sooner removes what it wrote.
class Draft {
 public:
  /// Refuses a folder that holds anything but an earlier draft.
  [[nodiscard]] static Result<std::unique_ptr<Draft>> start(const std::filesystem::path& folder);

  Draft() = default;
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  virtual ~Draft() = default;

  /// Makes the namespace if it is new.
  virtual Result<> add(const Snapshot::Namespace& space, Batch batch) = 0;
  /// The folder then survives a power cut.
  virtual Result<> finish() = 0;
};

}  // namespace weir::storage
