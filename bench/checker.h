#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "bench/workload.h"

namespace weir::bench {

/// What one consumer has received. One thread at a time calls `take`.
class alignas(64) Tally {
 public:
  Tally(const Workload& workload, std::uint32_t consumer);

  void take(std::string_view body);

 private:
  friend class Checker;

  std::size_t body_bytes_;
  Rota rota_;
  /// Its queue's place in the rota.
  std::uint32_t turn_;
  /// By producer, then rank.
  std::vector<std::vector<bool>> seen_;
  std::uint64_t corrupted_ = 0;
  std::vector<double> latencies_us_;
  std::atomic<std::uint64_t> taken_ = 0;
};

struct Faults {
  /// A corrupted or misrouted message counts here too.
  std::uint64_t lost = 0;
  std::uint64_t corrupted = 0;
  /// Repeats, and messages that nobody sent.
  std::uint64_t surplus = 0;

  bool operator==(const Faults&) const = default;
};

/// Checks that every queue delivers each of its messages once and intact, in any order.
class Checker {
 public:
  explicit Checker(const Workload& workload);

  /// Consumer `n` reads queue `n % queues`.
  [[nodiscard]] Tally& tally(std::uint32_t consumer) { return tallies_[consumer]; }
  /// Any thread may call, at any time.
  [[nodiscard]] std::uint64_t delivered() const;

  // For when the consumers have stopped.

  /// `sent` is each producer's count.
  [[nodiscard]] Faults faults(const std::vector<std::uint64_t>& sent) const;
  [[nodiscard]] std::vector<double> latencies_us() const;

 private:
  [[nodiscard]] bool arrived(std::size_t copy, std::size_t producer, std::size_t sequence) const;

  std::uint32_t queues_;
  std::uint32_t copies_;
  Rota rota_;
  std::deque<Tally> tallies_;
};

}  // namespace weir::bench
