#include "client/src/pending_writes.h"

namespace weir::detail {

std::size_t hash_of_key(std::string_view bucket, std::string_view key) {
  const std::hash<std::string_view> hash;
  return (31 * hash(bucket)) + hash(key);
}

std::shared_ptr<void> PendingWrites::add(std::vector<std::size_t> keys, const Hurry& hurry) {
  const std::lock_guard lock(mutex_);
  const std::uint64_t number = ++last_number_;
  for (const std::size_t key : keys) {
    pending_.emplace(std::pair(key, number), hurry);
  }
  return {nullptr, [self = shared_from_this(), own = std::move(keys), number](void* /*none*/) {
            const std::lock_guard own_lock(self->mutex_);
            for (const std::size_t key : own) {
              self->pending_.erase({key, number});
            }
            self->changed_.notify_all();
          }};
}

void PendingWrites::await(std::size_t key, Time deadline) {
  std::unique_lock lock(mutex_);
  const std::pair last(key, last_number_);
  for (auto first = pending_.lower_bound({key, 0}); first != pending_.end() && first->first <= last;
       first = pending_.lower_bound({key, 0})) {
    const auto [place, hurry] = *first;
    lock.unlock();
    (*hurry)();
    lock.lock();
    if (!changed_.wait_until(lock, deadline, [&] { return !pending_.contains(place); })) {
      return;
    }
  }
}

}  // namespace weir::detail
