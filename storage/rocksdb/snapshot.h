#pragma once

#include <memory>

#include "storage/rocksdb/database.h"
#include "storage/snapshot.h"

namespace weir::storage::rocks {

/// `owner` lives as long as the snapshot does.
Result<std::unique_ptr<Snapshot>> take_snapshot(Database& database,
                                                std::shared_ptr<void> owner = nullptr);

}  // namespace weir::storage::rocks
