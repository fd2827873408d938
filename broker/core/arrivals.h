#pragma once

#include <cstdint>
#include <vector>

#include "broker/core/stored.pb.h"
#include "broker/core/types.h"

namespace weir::core {

/// When a queue's references arrived in it, in bounded space, so that the oldest is known without
/// reading lanes that are in another order. Times that are close are merged once there are too
/// many, which can only make the oldest seem older.
class Arrivals {
 public:
  void restore(const stored::Backlog::Arrivals& saved);
  void save(stored::Backlog::Arrivals& saved) const;

  void add(Time time);
  void remove(Time time);
  [[nodiscard]] Time oldest() const { return spans_.empty() ? never : spans_.front().first; }

 private:
  struct Span {
    Time first;
    Time last;
    std::uint64_t references = 0;
  };

  /// The span that has `time`, or else the next.
  [[nodiscard]] std::vector<Span>::iterator span_for(Time time);
  void merge_closest();

  /// In order, and apart.
  std::vector<Span> spans_;
};

}  // namespace weir::core
