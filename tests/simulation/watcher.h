#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>

#include "tests/simulation/state.h"
#include "tests/simulation/trace.h"

namespace weir::simulation {

/// The model of one watch. The broker sweeps expired entries in its own time, so it tells of one
/// either as expired or as erased, or not at all if that is put again first.
class Watcher {
 public:
  Watcher(v1::WatchRequest request, const Bucket& bucket, Time now);

  /// The key has been put or erased.
  void expect(const std::string& key, const Entry& entry);
  void tell(const core::Changed& changed, const Now& now, Revision durable, Trace& trace);
  /// For when storage is idle.
  void check_told_all(Time now);

  [[nodiscard]] bool watches(const std::string& bucket) const {
    return !ended && request_.bucket() == bucket;
  }

  /// It is still told of what happened before.
  bool ended = false;

 private:
  void tell_write(const v1::Change& change, const Now& now, Revision durable);
  /// Passes over erasures of what the broker may no longer have had.
  void skip_idle_erasures(const v1::Change& next);

  v1::WatchRequest request_;
  Time began_;
  /// When each key expires that is there, as far as it has been told.
  std::map<std::string, Time> present_;
  std::deque<std::pair<std::string, Entry>> expected_;
  std::uint64_t revision_ = 0;
};

}  // namespace weir::simulation
