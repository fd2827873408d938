#include "broker/core/watches.h"

#include <algorithm>
#include <memory>
#include <utility>

namespace weir::core {

void Watches::add(CallerId caller, BucketId bucket, const v1::WatchRequest& request) {
  watchers_[bucket].emplace(caller, Wish{request.prefix(), request.keys_only()});
  bucket_of_.emplace(caller, bucket);
}

void Watches::leave(CallerId caller) {
  if (const auto bucket = bucket_of_.extract(caller)) {
    const auto watchers = watchers_.find(bucket.mapped());
    watchers->second.erase(caller);
    if (watchers->second.empty()) {
      watchers_.erase(watchers);
    }
  }
}

void Watches::dismiss(BucketId bucket, const v1::Error& error) {
  if (const auto watchers = watchers_.extract(bucket)) {
    for (const auto& [caller, wish] : watchers.mapped()) {
      bucket_of_.erase(caller);
      context_.journal.answer(caller, error);
    }
  }
}

std::uint32_t Watches::count(BucketId bucket) const {
  const auto found = watchers_.find(bucket);
  return found == watchers_.end() ? 0 : found->second.size();
}

void Watches::note(BucketId bucket, v1::Change change) {
  noted_[bucket].push_back(std::move(change));
}

void Watches::flush() {
  for (auto& [bucket, changes] : std::exchange(noted_, {})) {
    std::vector<v1::Change> frame;
    std::size_t bytes = 0;
    for (v1::Change& change : changes) {
      if (bytes >= context_.budgets.frame_bytes) {
        tell(bucket, std::exchange(frame, {}));
        bytes = 0;
      }
      bytes += change.ByteSizeLong();
      frame.push_back(std::move(change));
    }
    tell(bucket, std::move(frame));
  }
}

void Watches::tell(BucketId bucket, std::vector<v1::Change> changes) {
  const auto shared = std::make_shared<const std::vector<v1::Change>>(std::move(changes));
  for (const auto& [caller, wish] : watchers_.at(bucket)) {
    if (Changed changed{shared, wish.prefix, wish.keys_only};
        std::ranges::any_of(*shared, [&](const v1::Change& each) { return changed.has(each); })) {
      context_.journal.answer(caller, std::move(changed));
    }
  }
}

}  // namespace weir::core
