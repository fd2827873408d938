#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weir/batch.h"
#include "weir/breaker.h"
#include "weir/executor.h"
#include "weir/message.h"
#include "weir/outcome.h"
#include "weir/result.h"

namespace weir {

class Client;

namespace detail {
class Inbox;
class Session;
}  // namespace detail

/// A delivery that you settle yourself, from any thread. The SDK extends its lease until then,
/// or until `handler_timeout`. Dropping it unsettled releases the message, or nacks it if an
/// exception in a handler does so.
class Lease {
 public:
  /// For the SDK's use.
  Lease(std::shared_ptr<detail::Inbox> inbox, std::shared_ptr<detail::Held> held);
  Lease(Lease&& other) noexcept;
  Lease& operator=(Lease&& other) noexcept;
  ~Lease();

  /// Stays valid after settling.
  [[nodiscard]] const Delivery& delivery() const { return delivery_; }

  /// Sends the outcome without waiting. Only the first call counts. If the broker refuses it, the
  /// subscription's `on_error` is told.
  void settle(Outcome outcome);

  /// Sends the outcome and waits for the answer. An ack that succeeds is on disk.
  Result<> settle_and_wait(Outcome outcome);

 private:
  friend class Client;

  std::shared_ptr<detail::Inbox> inbox_;
  std::shared_ptr<detail::Held> held_;
  Delivery delivery_;
};

enum class AckMode : std::uint8_t {
  /// A `Handler`'s outcome settles the message. An exception is a nack of type "exception".
  automatic,
  /// A `ManualHandler` gets a `Lease` to settle when it likes.
  manual,
  /// The ack is confirmed before the `Handler` runs, whose outcome is unused and may not publish:
  /// at most once.
  immediate,
};

using Handler = std::function<Outcome(const Delivery&)>;
using ManualHandler = std::function<void(Lease)>;

/// A number, as in `8`, or a range, as in `{2, 32}`. Within a range it follows this subscriber's
/// share of its queue's demand: up at once, and down after two seconds.
struct Concurrency {
  // NOLINTNEXTLINE(google-explicit-constructor): a plain number is the usual way to give one.
  constexpr Concurrency(std::uint32_t fixed = 1) : min(fixed), max(fixed) {}
  constexpr Concurrency(std::uint32_t least, std::uint32_t most) : min(least), max(most) {}

  std::uint32_t min;
  std::uint32_t max;
};

struct SubscribeOptions {
  /// How many unsettled messages, or batches, to hold: 1 to 65,535. By default it starts at
  /// `concurrency` and follows the handlers' pace, to about 100 ms of work and at most 1,000
  /// messages or two batches for each handler.
  std::optional<std::uint32_t> prefetch{};
  /// How many handlers run at once, each on its own thread. With 1 they run in order.
  Concurrency concurrency{};
  /// For a `BatchHandler`.
  BatchSettings batch{};
  AckMode ack_mode = AckMode::automatic;
  /// Takes the place of the queue's, as a whole. Default: the queue's.
  BreakerSettings breaker{};
  /// A message that is not settled this long after its handler began is nacked, with the type
  /// "timeout", and its `stop_token` fires. The handler keeps its thread until it returns. At most
  /// 30 days.
  Duration handler_timeout = std::chrono::minutes(30);
  /// How many unsettled bytes to hold. Default 8 MiB.
  std::optional<std::uint64_t> prefetch_bytes{};
  /// How soon others get this subscriber's messages if it freezes. Default: the queue's `lease`.
  std::optional<Duration> lease{};
  /// On a topic only: which messages to listen to, as in `Binding`.
  std::optional<std::string> routing_key{};
  std::vector<std::string> where{};
  /// How long `close` and the destructor wait for running handlers and for the broker.
  Duration drain_timeout = std::chrono::seconds(30);
  /// What stats call this subscriber. Default: its host and process id.
  std::string name{};
  /// Runs the handlers and the callbacks below. Default: threads of the subscription's own.
  Executor executor{};
  /// If off, `subscribe` returns at once and connects behind it, and a refusal goes to `on_error`.
  bool wait_for_broker = true;
  /// Told of what the subscription rides out, such as a lost connection or lease, and of what ends
  /// it. The callbacks run one at a time, may call the SDK, and must not throw.
  std::function<void(const Error&)> on_error{};
  /// On a topic only: told how many more messages were dropped because this listener fell behind.
  std::function<void(std::uint64_t count)> on_dropped{};
  /// Told each time that the subscriber's breaker opens, goes half open or closes.
  std::function<void(const BreakerInfo&)> on_breaker{};
};

/// Runs a handler on a queue's messages until it is closed, reconnecting whenever it must. Any
/// thread may call.
class Subscription {
 public:
  /// For the SDK's use; call `Client::subscribe`.
  Subscription(std::shared_ptr<detail::Session> session, std::shared_ptr<detail::Inbox> inbox);
  Subscription(Subscription&& other) noexcept;
  Subscription& operator=(Subscription&& other) noexcept;
  /// Closes.
  ~Subscription();

  /// Starts no further handler and releases the messages that wait for one. Does not block, so a
  /// handler may call it. In immediate mode, messages that are already acked are still handled.
  void stop();

  /// Whether it still takes messages. False once stopped, or ended by an error such as the deletion
  /// of its queue, which `close` then returns.
  [[nodiscard]] bool active() const;

  /// How many handlers may run at once just now.
  [[nodiscard]] std::uint32_t concurrency() const;

  /// Stops, then waits up to `drain_timeout` for running handlers, unsettled leases and the
  /// broker's answers. Succeeds if all of them came. A handler that is still running then is left
  /// to run, its `stop_token` fires, and its message goes to another consumer. Called from a
  /// handler, it returns at once and the closing goes on behind it, so that handler's outcome still
  /// counts.
  Result<> close();

  /// The same without blocking. `done` is the last of your code to run, and runs where the
  /// callbacks do. This object may be destroyed at once.
  void close(std::function<void(const Result<>&)> done);

 private:
  std::shared_ptr<detail::Session> session_;
  std::shared_ptr<detail::Inbox> inbox_;
};

}  // namespace weir
