#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string_view>
#include <utility>
#include <vector>

#include "client/src/clock.h"

namespace weir::detail {

[[nodiscard]] std::size_t hash_of_key(std::string_view bucket, std::string_view key);

/// The keys that a client's handlers have written in transactions which are not yet answered. A
/// read waits for those, so that each handler sees what the one before it wrote, and yet handlers
/// that use other keys do not wait for the disk. Any thread may call.
class PendingWrites : public std::enable_shared_from_this<PendingWrites> {
 public:
  /// Has a transaction sent without waiting for others.
  using Hurry = std::shared_ptr<const std::function<void()>>;

  /// The keys are pending for as long as the result is kept.
  [[nodiscard]] std::shared_ptr<void> add(std::vector<std::size_t> keys, const Hurry& hurry);
  /// Waits for the writes to that key that are pending now.
  void await(std::size_t key, Time deadline);

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::uint64_t last_number_ = 0;
  /// By key, and then in order.
  std::map<std::pair<std::size_t, std::uint64_t>, Hurry> pending_;
};

}  // namespace weir::detail
