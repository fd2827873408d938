#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "broker/core/types.h"
#include "storage/batch.h"

namespace weir::audit {

struct QueueReport {
  /// Consecutive ids.
  struct Run {
    core::MessageId first;
    std::uint64_t count = 0;
  };
  /// Why the queue has a name that no user gave it.
  enum class Origin : std::uint8_t { defined, definition_gone, strays };

  std::string name;
  Origin origin = Origin::defined;
  /// Those that can be read.
  std::uint64_t messages = 0;
  /// Those that it is known to have had besides.
  std::uint64_t lost = 0;
  /// Of as many of the lost as can be named.
  std::vector<Run> lost_ids;
};

struct BucketReport {
  std::string name;
  /// Those that can be read, and those that it is known to have had besides.
  std::uint64_t entries = 0;
  std::uint64_t lost = 0;
};

struct Report {
  /// The persistent ones, by name.
  std::vector<QueueReport> queues;
  /// The persistent ones, by name.
  std::vector<BucketReport> buckets;
  /// Each way in which the records disagree, and how often. Empty if they are sound.
  std::map<std::string, std::uint64_t> faults;
  bool forgot_dedup_ids = false;
};

/// Checks one namespace's records against each other, and makes a sound namespace out of whatever
/// is left of a damaged one. It has no I/O. Give it every payload, then every record in key order.
class Audit {
 public:
  using FindPayload = std::function<std::optional<std::string>(const std::string& key)>;

  /// `incomplete` says that records are known to be missing.
  Audit(FindPayload find_payload, bool incomplete);
  ~Audit();

  void add(storage::Table table, storage::Record record);
  [[nodiscard]] Report finish();

  /// The next writes that fill an empty namespace with the sound one. Take the last after `finish`.
  [[nodiscard]] storage::Batch take_mended();

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace weir::audit
