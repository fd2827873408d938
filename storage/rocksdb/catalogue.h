#pragma once

#include <optional>
#include <string>
#include <vector>

#include "storage/rocksdb/database.h"
#include "storage/rocksdb/format.h"

/// Reads the records under `catalogue_id`. Only the one writer may call, or an answer could be out
/// of date.
namespace weir::storage::rocks {

/// In order.
Result<std::vector<std::string>> namespace_names(Database& database);

Result<std::optional<NamespaceRecord>> find_namespace(Database& database, const std::string& name);

/// A record with an id that was never used, and the last epoch that its name can have had.
Result<NamespaceRecord> new_namespace(Database& database);

/// The writes that take a namespace out of the catalogue.
Result<Batch> erasure_of(Database& database, const std::string& name,
                         const NamespaceRecord& record);

}  // namespace weir::storage::rocks
