#pragma once

#include <filesystem>
#include <memory>

#include "storage/snapshot.h"

namespace rocksdb {
class Env;
}

namespace weir::storage {

/// Opens the data folder, making it if it does not exist or is empty. Refuses, and leaves
/// untouched, a folder that is in use, is not Weir's, or has a newer format.
///
/// Tests pass an `env` that injects faults. It must outlive the store.
[[nodiscard]] Result<std::unique_ptr<Backend>> open_rocksdb(const std::filesystem::path& folder,
                                                            ::rocksdb::Env* env = nullptr);

/// Whether opening failed for lack of space, and so may succeed once some is freed.
[[nodiscard]] bool is_disk_full(const Failure& failure);

}  // namespace weir::storage
