#pragma once

#include <rocksdb/db.h>
#include <rocksdb/options.h>

#include <vector>

namespace weir::storage::rocks {

inline constexpr std::size_t mebibyte = std::size_t{1} << 20;

inline constexpr const char* payloads_family = "payloads";

rocksdb::DBOptions database_options(rocksdb::Env& env);

/// One for each `Table`, in its order.
std::vector<rocksdb::ColumnFamilyDescriptor> column_families();

}  // namespace weir::storage::rocks
