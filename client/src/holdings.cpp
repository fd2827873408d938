#include "client/src/holdings.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace weir::detail {
namespace {

/// So a renewal may be late by two thirds of the lease.
constexpr int renewals_per_lease = 3;

}  // namespace

void Holdings::add(const std::shared_ptr<Parcel>& parcel, bool in_batches, Time now) {
  auto& line = in_batches ? gathering_ : waiting_;
  for (Held& held : parcel->messages) {
    held.leased = true;
    line.emplace_back(parcel, &held);
  }
  parcel->leased = parcel->messages.size();
  parcel->renewed_at = now;
  parcel->place = parcels_.insert(parcels_.end(), parcel);
  leased_ += parcel->leased;
}

bool Holdings::end_batch(std::uint32_t size, bool partial) {
  gathering_.front()->batch_size = size;
  gathering_.front()->partial = partial;
  ++waiting_batches_;
  const bool whole = std::all_of(gathering_.begin(), gathering_.begin() + size,
                                 [](const auto& held) { return held->leased; });
  std::move(gathering_.begin(), gathering_.begin() + size, std::back_inserter(waiting_));
  gathering_.erase(gathering_.begin(), gathering_.begin() + size);
  return whole;
}

std::shared_ptr<Held> Holdings::take_first() {
  auto held = std::move(waiting_.front());
  waiting_.pop_front();
  waiting_batches_ -= held->batch_size != 0 ? 1 : 0;
  return held;
}

std::shared_ptr<Held> Holdings::take_last() {
  auto held = std::move(waiting_.back());
  waiting_.pop_back();
  waiting_batches_ -= held->batch_size != 0 ? 1 : 0;
  return held;
}

void Holdings::end_lease(Held& held) {
  if (!std::exchange(held.leased, false)) {
    return;
  }
  --leased_;
  if (--held.parcel->leased == 0) {
    parcels_.erase(held.parcel->place);
  }
}

bool Holdings::drop_unleased() {
  return std::erase_if(waiting_, [this](const auto& held) {
           waiting_batches_ -= !held->leased && held->batch_size != 0 ? 1 : 0;
           return !held->leased;
         }) != 0;
}

void Holdings::end_all_leases() {
  for (const auto& parcel : parcels_) {
    for (Held& held : parcel->messages) {
      held.leased = false;
    }
  }
  parcels_.clear();
  waiting_.clear();
  gathering_.clear();
  waiting_batches_ = 0;
  leased_ = 0;
}

void Holdings::restart_leases(Time now) {
  for (const auto& parcel : parcels_) {
    parcel->renewed_at = now;
  }
}

Holdings::Renewal Holdings::renew(Time now) {
  Renewal renewal;
  const auto has_lapsed = [&](const Parcel& parcel) { return parcel.renewed_at + lease_ <= now; };
  if (!parcels_.empty() && has_lapsed(*parcels_.front())) {
    for (const auto& held : waiting_) {
      if (has_lapsed(*held->parcel)) {
        renewal.lapsed.push_back(held);
        end_lease(*held);
      }
    }
    drop_unleased();
  }

  for (std::size_t left = parcels_.size(); left > 0 && next_renewal() <= now; --left) {
    const std::shared_ptr<Parcel>& parcel = parcels_.front();
    for (Held& held : parcel->messages) {
      if (held.leased) {
        renewal.due.emplace_back(parcel, &held);
      }
    }
    parcel->renewed_at = now;
    parcels_.splice(parcels_.end(), parcels_, parcels_.begin());
  }
  return renewal;
}

Time Holdings::next_renewal() const {
  return parcels_.empty() ? never : parcels_.front()->renewed_at + (lease_ / renewals_per_lease);
}

}  // namespace weir::detail
