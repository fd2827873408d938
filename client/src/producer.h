#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "client/src/clock.h"

namespace weir::detail {

/// A `v1::Producer`: what lets the broker know a resend.
struct Numbering {
  std::string_view producer_id;
  std::uint64_t sequence = 0;
  std::uint64_t settled_below = 0;
  std::optional<Clock::duration> first_sent_ago{};

  void append_to(std::string& request, int field) const;
};

/// The producers of `Client::transact`. A call borrows one, so that calls do not wait for each
/// other, and yet the broker need not keep a record for each. Any thread may call.
class Producers {
 public:
  struct Producer {
    std::string id;
    std::uint64_t next_sequence = 0;
  };

  [[nodiscard]] Producer borrow();
  void give_back(Producer producer);

 private:
  std::mutex mutex_;
  std::vector<Producer> idle_;
};

}  // namespace weir::detail
