#include "tests/storage/contract.h"

#include "storage/rocksdb/open.h"
#include "tests/storage/calls.h"

namespace weir::test {

std::unique_ptr<storage::Store> open_store(const Scratch& place) {
  return must(storage::open_rocksdb(place.path()));
}

}  // namespace weir::test
