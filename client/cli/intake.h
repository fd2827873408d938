#pragma once

#include <cstdint>
#include <functional>
#include <latch>
#include <mutex>
#include <optional>
#include <string_view>

#include "client/cli/portion.h"
#include "weir/client.h"

namespace weir::cli {

/// A subscription that admits up to a number of messages, and counts those not yet finished with.
/// `open` and `close` are for its owner, and the rest for any thread.
class Intake {
 public:
  struct Counts {
    std::uint64_t admitted = 0;
    std::uint64_t unfinished = 0;
    /// Whether more may be admitted.
    bool open = true;
  };

  explicit Intake(std::optional<std::uint64_t> limit) : limit_(limit) {}

  /// Whatever `handler` is given must be settled or dropped, and then reported to `finish`.
  Result<> open(Client& client, std::string_view source, SubscribeOptions options,
                ManualHandler handler);
  void finish(std::uint64_t count);
  /// For batches, each of which is finished with when `handler` returns.
  Result<> open(Client& client, std::string_view source, SubscribeOptions options,
                std::function<Handled(const Portion&)> handler);

  /// Admits no more. `close` returns the first `cause` that is an error.
  void stop(const Result<>& cause = {});
  [[nodiscard]] Counts counts();

  /// Waits for the broker to answer what was settled.
  Result<> close();

 private:
  struct Admitted {
    std::size_t messages = 0;
    /// Counts the times that any were admitted.
    std::uint64_t number = 0;
  };

  Result<> keep(Result<Subscription> subscription);
  Admitted admit(std::size_t offered);

  const std::optional<std::uint64_t> limit_;
  std::mutex mutex_;
  Counts counts_;
  std::uint64_t admissions_ = 0;
  Result<> result_;
  /// A handler may start before `subscription_` is set.
  std::latch opened_{1};
  std::optional<Subscription> subscription_;
};

}  // namespace weir::cli
