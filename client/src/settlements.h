#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <future>
#include <memory>
#include <optional>
#include <string>

#include "client/src/parcel.h"
#include "weir/subscription.h"

namespace weir::detail {

class Transactions;

/// Something to tell the broker about one delivery.
struct Settlement {
  enum class Purpose : std::uint8_t {
    /// What a handler decided.
    outcome,
    /// The ack that lets a handler start, in immediate mode.
    advance_ack,
    /// Releases a message that no handler has seen.
    give_back,
    extend,
    /// Takes a lease over from an earlier stream.
    reclaim,
    /// Has no `held`, and only keeps the place of the next of the `Transactions`.
    transaction,
  };

  /// What few settlements have, kept apart so that a plain ack allocates nothing.
  struct Extras {
    /// Further fields of the `v1::Settlement`, encoded.
    std::string fields;
    /// Of a nack.
    std::string error_type;
    std::optional<std::promise<Result<>>> waiter;
  };

  [[nodiscard]] static Settlement of(std::shared_ptr<Held> held, const Outcome& outcome);

  /// Has the broker's answer go to the caller instead of `on_error`.
  [[nodiscard]] std::future<Result<>> await();
  [[nodiscard]] bool awaited() const { return extras && extras->waiter; }

  std::shared_ptr<Held> held;
  Purpose purpose = Purpose::outcome;
  Outcome::Action action = Outcome::Action::release;
  /// Whether it was sent on an earlier stream, where it may have taken effect.
  bool resent = false;
  /// Whether it may open the breaker, so that no handler starts until it is answered.
  bool pauses = false;
  std::unique_ptr<Extras> extras{};
};

/// A subscriber's settlements and changes of prefetch, from `add` until the broker answers them.
class Settlements {
 public:
  void add(Settlement settlement) { queue_.push_back(std::move(settlement)); }

  /// A `v1::SubscribeRequest` with as many of the unsent as fit.
  [[nodiscard]] std::string take_frame(std::optional<std::uint32_t> prefetch,
                                       Transactions& transactions, Time now);

  /// Whether the oldest unanswered frame had `count` settlements. If so it is now answered, and
  /// `take_oldest` must be called for each.
  [[nodiscard]] bool answer_frame(std::size_t count);
  [[nodiscard]] Settlement take_oldest();

  /// The stream is gone. What still matters is sent again on the next, after reclaiming the leases
  /// that it needs. Transactions lose their places.
  void rewind();

  [[nodiscard]] bool empty() const { return queue_.empty(); }
  [[nodiscard]] std::size_t unsent() const { return queue_.size() - sent_; }
  [[nodiscard]] bool awaiting_answer() const { return !flights_.empty(); }
  [[nodiscard]] bool prefetch_in_flight() const;

 private:
  struct Flight {
    std::size_t count;
    bool sets_prefetch;
  };

  std::deque<Settlement> queue_;
  std::size_t sent_ = 0;
  std::deque<Flight> flights_;
};

}  // namespace weir::detail
