#pragma once

#include <chrono>
#include <utility>

#include "broker/core/keys.h"
#include "broker/core/stored.pb.h"
#include "broker/core/types.h"
#include "storage/batch.h"

namespace weir::core {

/// The time that a namespace's deadlines are in. A step of the wall clock leaves it behind or
/// ahead, and that gap is stored with the next commit, so that a restart does not close it and
/// bring a later deadline forward.
class Timeline {
 public:
  void restore(const storage::Record& record, Now now) {
    stored_gap_ = Duration(keys::parse<stored::Timeline>(record.key, record.value).gap());
    shift_ = gap_of(now) - stored_gap_;
  }

  void write_changes(storage::Batch& batch, Now own_now) {
    if (const Duration gap = gap_of(own_now); std::exchange(stored_gap_, gap) != gap) {
      stored::Timeline saved;
      saved.set_gap(gap.count());
      batch.put(keys::timeline(), saved.SerializeAsString());
    }
  }

  [[nodiscard]] Now own(Now callers) const { return {callers.time + shift_, callers.wall}; }
  [[nodiscard]] Time callers(Time own) const { return own == never ? never : own - shift_; }

 private:
  static Duration gap_of(Now now) { return std::chrono::round<WallStep>(now.wall - now.time); }

  Duration stored_gap_{};
  Duration shift_{};
};

}  // namespace weir::core
