#pragma once

#include <memory>

#include "storage/store.h"
#include "tests/support/scratch.h"

namespace weir::test {

/// Opens the store that belongs to `place`: empty the first time, and later as it was left.
///
/// To hold a store to the contract, define this and link `weir_test_store_contract`.
std::unique_ptr<storage::Store> open_store(const Scratch& place);

}  // namespace weir::test
