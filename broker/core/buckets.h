#pragma once

#include <absl/container/btree_set.h>

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "broker/core/bucket.h"
#include "broker/core/catalog.h"
#include "broker/core/context.h"
#include "broker/core/records.h"
#include "broker/core/watches.h"

namespace weir::core {

/// Which buckets exist, and what follows from every change to an entry: a revision, word to the
/// watchers, a timer and new counts to store.
class Buckets {
 public:
  using ByName = std::map<std::string, Bucket*, std::less<>>;

  Buckets(Context& context, Catalog& catalog, Records& records);

  /// Once the catalog has its counter.
  void restore(const storage::Record& record);
  void write_changes(storage::Batch& batch);

  [[nodiscard]] Result<Bucket*> create(const std::string& name, const v1::BucketSettings& settings);
  /// Its records are left for `next_chore`.
  void remove(Bucket& bucket);
  /// A deleted bucket has no records left.
  void forget(Bucket& bucket);

  [[nodiscard]] Result<Bucket*> bucket(std::string_view name) const;
  /// These give null if there is none. The second also finds one that is deleted, until `forget`.
  [[nodiscard]] Bucket* find(std::string_view name) const;
  [[nodiscard]] Bucket* find(BucketId id);
  [[nodiscard]] const ByName& all() const { return by_name_; }
  [[nodiscard]] v1::Bucket describe(const Bucket& bucket) const;

  [[nodiscard]] std::uint64_t take_revision() { return ++revision_; }
  void put(Bucket& bucket, const Write& write, std::uint64_t revision);
  void erase(Bucket& bucket, std::string_view key, v1::Change::Kind why, std::uint64_t revision);
  [[nodiscard]] Watches& watches() { return watches_; }

  /// A bucket with entries that may have expired, or a deleted one. Each is given once for each
  /// `schedule`.
  [[nodiscard]] Bucket* next_chore();
  [[nodiscard]] Time next_timer() const { return timers_.empty() ? never : timers_.begin()->first; }
  void schedule(const Bucket& bucket);
  /// The same once its expiry records have been read up to `next`.
  void reschedule(Bucket& bucket, Time next);

 private:
  Bucket& add(const stored::Bucket& saved);
  void unschedule(const Bucket& bucket) { timers_.erase({chore_time(bucket), bucket.id()}); }
  [[nodiscard]] static Time chore_time(const Bucket& bucket);
  void note(Bucket& bucket, v1::Change::Kind kind, std::string_view key, const stored::Entry& entry,
            std::string_view value);

  Context& context_;
  Catalog& catalog_;
  Records& records_;
  std::map<BucketId, Bucket> buckets_;
  ByName by_name_;
  absl::btree_set<BucketId> changed_;
  absl::btree_set<std::pair<Time, BucketId>> timers_;
  Watches watches_{context_};
  std::uint64_t revision_;
};

}  // namespace weir::core
