#pragma once

#include <rocksdb/db.h>
#include <rocksdb/options.h>

#include <vector>

namespace weir::storage::rocks {

rocksdb::DBOptions database_options(rocksdb::Env& env);

/// One for each `Table`, in its order.
std::vector<rocksdb::ColumnFamilyDescriptor> column_families();

}  // namespace weir::storage::rocks
