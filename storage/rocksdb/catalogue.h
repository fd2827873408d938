#pragma once

#include <optional>
#include <string>
#include <vector>

#include "storage/rocksdb/database.h"
#include "storage/rocksdb/format.h"

namespace weir::storage::rocks {

/// Reads the records under `catalogue_id`, and hands out ids and epochs. Only the one writer may
/// use it, or an answer could be out of date.
class Catalogue {
 public:
  explicit Catalogue(Database& database) : database_(database) {}

  /// In order.
  Result<std::vector<std::string>> names();
  Result<std::optional<NamespaceRecord>> find(const std::string& name);

  /// The record to write for the namespace's next owner. No namespace has had its epoch nor, if it
  /// is new, its id.
  Result<NamespaceRecord> next_record(const std::string& name);
  /// The writes that take a namespace out of the catalogue.
  Result<Batch> erasure_of(const std::string& name);

 private:
  Result<std::vector<Record>> records_before(std::string end);
  [[nodiscard]] Result<NamespaceRecord> decode(const Record& record) const;
  Result<> learn_highest();

  Database& database_;
  /// The highest id and the highest epoch that were ever handed out.
  std::optional<NamespaceRecord> highest_;
};

}  // namespace weir::storage::rocks
