#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <functional>
#include <mutex>
#include <vector>

#include "broker/core/types.h"

namespace weir::runtime {

class Share;

/// The budgets of `core::Usage`, which a broker's namespaces draw on from any thread. Each may take
/// what the others leave. Nothing is reserved ahead, so threads that take the last of a budget at
/// the same moment can each pass it by one command.
///
/// The caches and the room for uncommitted messages come back without any client's help. So there a
/// namespace may also take an equal part with the others that are filling them, and whoever has too
/// much cache is woken to shrink.
class Pool {
 public:
  explicit Pool(const core::Budgets& budgets);

 private:
  friend class Share;
  static constexpr std::size_t budget_count = 5;
  using Totals = std::array<std::atomic<std::size_t>, budget_count>;

  /// Wakes those that must shrink, unless that was done lately. Returns `never` if it did, and
  /// otherwise when to ask again.
  core::Time reclaim(core::Time now);

  const core::Usage whole_;
  Totals used_{};
  /// How many were filling their caches when last counted. At least one.
  std::atomic<std::size_t> filling_ = 1;

  std::mutex mutex_;
  std::vector<const Share*> shares_;
  core::Time reclaim_at_;
};

/// One namespace's part of a pool. One thread at a time may call it.
class Share {
 public:
  /// Any thread calls `wake` to ask for an `update`.
  Share(Pool& pool, std::function<void()> wake);
  Share(const Share&) = delete;
  Share& operator=(const Share&) = delete;
  ~Share();

  /// Notes what the namespace uses, and returns how much it may use. Takes no lock.
  core::Usage update(const core::Usage& usage, core::Time now);

  /// Has the others make room, if its caches have grown into theirs. Returns when to call again.
  [[nodiscard]] core::Time reclaim(core::Time now);

 private:
  friend class Pool;

  [[nodiscard]] bool is_filling(core::Time now) const;
  /// What it may use of the budget with this index.
  [[nodiscard]] std::size_t allowance(std::size_t budget, core::Time now) const;

  Pool& pool_;
  const std::function<void()> wake_;
  Pool::Totals used_{};
  std::atomic<core::Time> filling_until_{};
  bool crowding_ = false;
};

}  // namespace weir::runtime
