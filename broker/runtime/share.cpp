#include "broker/runtime/share.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace weir::runtime {
namespace {

using core::Usage;

/// First those that only consumers can free, then the one that the disk frees, then the caches.
constexpr std::array usage_fields{&Usage::transient_bytes, &Usage::all_temporary_bytes,
                                  &Usage::uncommitted_bytes, &Usage::cache_bytes,
                                  &Usage::reference_bytes};
constexpr std::size_t first_divided = 2;
constexpr std::size_t first_cache = 3;

/// How long a namespace counts as filling its caches after they last grew.
constexpr std::chrono::seconds filling_time{1};
/// Reclaiming looks at every namespace.
constexpr std::chrono::milliseconds reclaim_gap{100};

}  // namespace

Pool::Pool(const core::Budgets& budgets)
    : whole_{budgets.transient_bytes, budgets.all_temporary_bytes, budgets.uncommitted_bytes,
             budgets.cache_bytes, budgets.reference_bytes} {
  static_assert(usage_fields.size() == budget_count);
  static_assert(sizeof(Usage) == budget_count * sizeof(std::size_t));
}

core::Time Pool::reclaim(core::Time now) {
  const std::lock_guard lock(mutex_);
  if (now < reclaim_at_) {
    return reclaim_at_;
  }
  reclaim_at_ = now + reclaim_gap;
  filling_ = std::max<std::size_t>(
      1, std::ranges::count_if(shares_, [&](const Share* each) { return each->is_filling(now); }));
  for (const Share* share : shares_) {
    for (std::size_t cache = first_cache; cache < budget_count; ++cache) {
      if (share->used_[cache] > share->allowance(cache, now)) {
        share->wake_();
        break;
      }
    }
  }
  return core::never;
}

Share::Share(Pool& pool, std::function<void()> wake) : pool_(pool), wake_(std::move(wake)) {
  const std::lock_guard lock(pool_.mutex_);
  pool_.shares_.push_back(this);
}

Share::~Share() {
  update({}, {});
  const std::lock_guard lock(pool_.mutex_);
  std::erase(pool_.shares_, this);
}

Usage Share::update(const Usage& usage, core::Time now) {
  Usage most;
  for (std::size_t budget = 0; budget < Pool::budget_count; ++budget) {
    const auto field = usage_fields[budget];
    if (const std::size_t before = used_[budget], after = usage.*field; after != before) {
      used_[budget].store(after, std::memory_order_relaxed);
      // A decrease wraps around, and so subtracts.
      const std::size_t total = pool_.used_[budget] += after - before;
      if (budget >= first_divided && after > before) {
        filling_until_.store(now + filling_time, std::memory_order_relaxed);
        crowding_ = crowding_ || (total > pool_.whole_.*field && total != after);
      }
    }
    most.*field = allowance(budget, now);
  }
  return most;
}

core::Time Share::reclaim(core::Time now) {
  if (!crowding_) {
    return core::never;
  }
  const core::Time again = pool_.reclaim(now);
  crowding_ = again != core::never;
  return again;
}

bool Share::is_filling(core::Time now) const {
  return now < filling_until_.load();
}

std::size_t Share::allowance(std::size_t budget, core::Time now) const {
  const std::size_t whole = pool_.whole_.*usage_fields[budget];
  const std::size_t total = pool_.used_[budget];
  const std::size_t others = total - std::min(total, used_[budget].load());
  const std::size_t left = whole - std::min(whole, others);
  if (others == 0 || budget < first_divided || (budget >= first_cache && !is_filling(now))) {
    return left;
  }
  return std::max(left, whole / pool_.filling_);
}

}  // namespace weir::runtime
