#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

namespace weir::rpc {

/// Limits how many calls do something at once. Any thread may call.
class Seats {
  struct Vacate {
    void operator()(Seats* seats) const { --seats->taken_; }
  };

 public:
  using Seat = std::unique_ptr<Seats, Vacate>;

  explicit Seats(std::size_t count) : count_(count) {}

  [[nodiscard]] std::size_t count() const { return count_; }

  /// Null if all are taken.
  [[nodiscard]] Seat take() {
    Seat seat(this);
    return ++taken_ <= count_ ? std::move(seat) : nullptr;
  }

 private:
  const std::size_t count_;
  std::atomic<std::size_t> taken_ = 0;
};

}  // namespace weir::rpc
