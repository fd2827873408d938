#pragma once

#include <rocksdb/memtablerep.h>

#include <memory>

namespace weir::storage::rocks {

/// RocksDB's own skip list, in which each insert searches from where the last one went. A batch in
/// order of key then takes a few comparisons a key, rather than some thirty. For one writer, and
/// bytewise keys.
///
/// memtable_insert_with_hint_prefix_extractor would do the same, but must stay unset: before
/// RocksDB 9.2 it corrupts a memtable that holds a range delete.
[[nodiscard]] std::shared_ptr<rocksdb::MemTableRepFactory> skip_list_with_finger();

}  // namespace weir::storage::rocks
