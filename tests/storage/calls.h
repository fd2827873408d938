#pragma once

#include <cstddef>
#include <cstdint>
#include <future>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "storage/store.h"

/// A store's calls, in forms that a test can wait on.
namespace weir::test {

/// Ends the test with the failure's message, if there is one.
template <typename T>
T must(storage::Result<T> result) {
  if (!result) {
    throw std::runtime_error(result.error().message);
  }
  return std::move(*result);
}

template <typename T>
bool failed_as(const storage::Result<T>& result, storage::Failure::Kind kind) {
  return !result && result.error().kind == kind;
}

storage::Result<storage::Ownership> acquire(storage::Store& store, std::string name = "default");

storage::Result<> erase(storage::Store& store, std::string name);
/// It must succeed.
std::vector<std::string> list(storage::Store& store);

/// A namespace as its owner sees it.
struct Owner {
  /// Acquires it.
  explicit Owner(storage::Store& from, std::string name = "default");
  Owner(storage::Store& from, storage::Ownership acquired) : store(&from), ownership(acquired) {}

  [[nodiscard]] std::future<storage::Result<storage::Committed>> send(storage::Batch batch) const;
  [[nodiscard]] storage::Result<storage::Committed> commit(storage::Batch batch) const;
  [[nodiscard]] storage::Result<storage::ReadResult> read(storage::Read read) const;

  /// These two must succeed.
  void put(std::string key, std::string value,
           storage::Table table = storage::Table::records) const;
  [[nodiscard]] std::optional<std::string> get(
      std::string key, storage::Table table = storage::Table::records) const;

  storage::Store* store;
  storage::Ownership ownership;
};

storage::Batch putting(std::string key, std::string value,
                       storage::Table table = storage::Table::records);

/// Keys that sort as their numbers do.
std::string numbered(std::size_t number);

/// Incompressible, and the same for the same seed.
std::string noise(std::size_t bytes, std::uint64_t seed);

}  // namespace weir::test
