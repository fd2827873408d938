#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "storage/store.h"

namespace weir::storage {

/// The version of everything that is stored.
inline constexpr std::uint32_t format_version = 1;

/// All that a store held at one moment, between two commits. Calls block.
class Snapshot {
 public:
  struct Namespace {
    std::string name;
    /// A copy's owners must have higher ones.
    std::uint64_t epoch = 0;
    /// Means something only to the snapshot.
    std::uint32_t id = 0;
  };

  Snapshot() = default;
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;
  virtual ~Snapshot() = default;

  [[nodiscard]] virtual const std::vector<Namespace>& namespaces() const = 0;
  /// The keys from `from` on, up to the one that takes the page to `page_bytes`.
  virtual Result<ReadResult> scan(const Namespace& space, Table table, const std::string& from,
                                  std::size_t page_bytes) = 0;
  virtual Result<std::optional<std::string>> payload(const Namespace& space,
                                                     const std::string& key) = 0;
};

/// A store that a whole broker can run on.
class Backend : public Store {
 public:
  /// What a commit would say of space now, for those who own no namespace.
  [[nodiscard]] virtual bool is_space_low() const = 0;

  /// It has every commit that succeeded before the call, and keeps their space from being reused.
  /// It must not outlive the store, and may fail after a commit has. Blocks.
  virtual Result<std::unique_ptr<Snapshot>> snapshot() = 0;
};

}  // namespace weir::storage
