#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "storage/rocksdb/catalogue.h"
#include "storage/rocksdb/database.h"
#include "storage/rocksdb/format.h"
#include "storage/rocksdb/reserve.h"
#include "storage/rocksdb/space.h"
#include "storage/store.h"

namespace weir::storage::rocks {

/// The one writer: it knows who owns each namespace, and turns their commits into synced writes.
/// Only the commit thread uses it.
class Committer {
 public:
  struct List {
    Store::Done<std::vector<std::string>> done;
  };
  struct Erase {
    std::string name;
    Store::Done<void> done;
  };
  struct Acquire {
    std::string name;
    Store::Done<Ownership> done;
  };
  struct Commit {
    Ownership owner;
    Batch batch;
    Store::Done<Committed> done;
  };
  using Job = std::variant<List, Erase, Acquire, Commit>;

  Committer(Database& database, Reserve& reserve);

  /// Does the jobs and answers them, in order. Neighbouring commits share a sync.
  void run(std::span<Job> jobs);

 private:
  struct Namespace {
    std::string name;
    NamespaceRecord record;
    /// Why its owner's commits fail, once one has.
    Result<> health;
  };

  Result<Ownership> acquire(const std::string& name);
  Result<> erase(const std::string& name);
  /// The owner's namespace, if the owner may still write to it.
  Result<Namespace*> admit(Ownership owner);
  Result<> write_group(std::span<const Database::Part> parts);
  void commit_group();

  Database& database_;
  Reserve& reserve_;
  Catalogue catalogue_{database_};
  SpaceGauge space_;
  /// Those acquired from this store, by id.
  std::map<std::uint32_t, Namespace> namespaces_;
  /// The commits that the next write will hold.
  std::vector<Commit*> group_;
  std::size_t group_bytes_ = 0;
};

}  // namespace weir::storage::rocks
