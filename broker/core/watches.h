#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "broker/core/context.h"

namespace weir::core {

/// The calls that watch buckets. All that watch one share a command's changes to it.
class Watches {
 public:
  explicit Watches(Context& context) : context_(context) {}

  void add(CallerId caller, BucketId bucket, const v1::WatchRequest& request);
  void leave(CallerId caller);
  /// Ends those of that bucket with the error.
  void dismiss(BucketId bucket, const v1::Error& error);
  [[nodiscard]] std::uint32_t count(BucketId bucket) const;

  /// For a bucket that is watched.
  void note(BucketId bucket, v1::Change change);
  /// Tells of what was noted, once the current command's dependency is durable.
  void flush();

 private:
  struct Wish {
    std::string prefix;
    bool keys_only = false;
  };

  void tell(BucketId bucket, std::vector<v1::Change> changes);

  Context& context_;
  absl::flat_hash_map<BucketId, absl::btree_map<CallerId, Wish>> watchers_;
  absl::flat_hash_map<CallerId, BucketId> bucket_of_;
  std::map<BucketId, std::vector<v1::Change>> noted_;
};

}  // namespace weir::core
