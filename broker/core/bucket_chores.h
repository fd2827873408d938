#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "broker/core/buckets.h"
#include "broker/core/context.h"
#include "broker/core/records.h"

namespace weir::core {

/// Erases expired entries, and the records of deleted buckets, a page at a time. Reads treat an
/// entry as gone from the moment that it expires, so they do not wait for this.
class BucketChores {
 public:
  BucketChores(Context& context, Buckets& buckets, Records& records)
      : context_(context), buckets_(buckets), records_(records) {}

  /// Does what it can. Returns when to call again, short of a read or commit.
  [[nodiscard]] Time step();
  void take_page(const ForBucket& purpose, storage::ReadResult page);

 private:
  struct Chore {
    bool sweeping = false;
    /// Its read must see this commit.
    Commit after = 0;
    std::string from;
    bool reading = false;
    std::optional<storage::ReadResult> page;
    /// Whether the page has been cut to what has expired, and when the rest begins to.
    bool chosen = false;
    Time next = never;
    /// The entries that the page names.
    std::vector<Records::Pin> entries;
  };

  static void begin(Bucket& bucket, Chore& chore);
  /// Returns whether it is over.
  [[nodiscard]] bool advance(Bucket& bucket, Chore& chore);
  [[nodiscard]] bool sweep(Bucket& bucket, Chore& chore);
  [[nodiscard]] bool expire(Bucket& bucket, Chore& chore);

  Context& context_;
  Buckets& buckets_;
  Records& records_;
  std::map<BucketId, Chore> chores_;
};

}  // namespace weir::core
