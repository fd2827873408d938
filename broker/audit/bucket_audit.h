#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "broker/audit/audit.h"
#include "broker/core/stored.pb.h"
#include "broker/core/types.h"
#include "storage/batch.h"

namespace weir::audit {

/// The part of an `Audit` that checks buckets. It adds to `report` and `mended`.
class BucketAudit {
 public:
  BucketAudit(Report& report, storage::Batch& mended) : report_(report), mended_(mended) {}

  /// Takes a bucket's definition or one of its records, in key order, and says whose it is. Throws
  /// `Damage`.
  core::BucketId add(storage::Record record);
  /// Returns the definitions. `incomplete` says that records are known to be missing.
  [[nodiscard]] std::vector<storage::Record> finish(bool incomplete);

 private:
  struct Audited {
    std::optional<stored::Bucket> saved;
    /// Only its counts and bounds.
    stored::Bucket found;
    /// Entries with large values, and expiry records, until those are found.
    absl::btree_map<std::string, stored::Entry> awaiting_value;
    absl::btree_set<std::string> expiries;
  };

  void keep(core::BucketId id, Audited& bucket, std::string_view key, const stored::Entry& entry);
  void expect(bool holds, const std::string& otherwise);

  Report& report_;
  storage::Batch& mended_;
  std::map<core::BucketId, Audited> buckets_;
};

}  // namespace weir::audit
