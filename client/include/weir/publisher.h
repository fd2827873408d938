#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "weir/executor.h"
#include "weir/message.h"
#include "weir/result.h"

namespace weir {

struct PublisherOptions {
  /// `send` waits while this many messages, or bytes, are unconfirmed. One message always fits.
  std::size_t max_unconfirmed_messages = 10'000;
  std::size_t max_unconfirmed_bytes = std::size_t{8} << 20;
  /// How long a message is resent, through a full queue or an absent broker, before it fails. The
  /// time starts again whenever an earlier message is confirmed.
  /// Default: the client's `timeout`.
  std::optional<Duration> timeout{};
  /// Told each message's confirm or error, in the order sent. `index` counts the messages taken
  /// from 0. It may call the SDK, but must not throw.
  std::function<void(std::uint64_t index, const Result<Published>& result)> on_result{};
  /// Runs the callbacks, one at a time. `flush` and the destructor do not wait for it, and the
  /// destructor drops what it has not begun, so use `close`. Default: a thread of the publisher's.
  Executor executor{};
};

/// Consecutive messages that failed in the same way.
struct FailedRun {
  /// Counts the messages taken from 0.
  std::uint64_t first_index = 0;
  std::uint64_t count = 0;
  Error error;
};

/// What became of the messages sent since the last flush, but for those with their own callback.
struct [[nodiscard]] Flushed {
  std::uint64_t confirmed = 0;
  /// How many of the confirmed repeated an earlier message.
  std::uint64_t duplicates = 0;
  std::vector<FailedRun> failures;

  /// Whether every message was confirmed.
  explicit operator bool() const { return failures.empty(); }
};

/// Told one message's confirm or error, as `on_result` is.
using Confirmation = std::function<void(const Result<Published>& result)>;

namespace detail {
class Outbox;
class Session;
}  // namespace detail

/// Publishes to one queue or topic without waiting for each confirm. Messages are stored once and
/// in the order sent, across lost connections and broker restarts. Any thread may call.
class Publisher {
 public:
  /// For the SDK's use; call `Client::publisher`.
  Publisher(std::shared_ptr<detail::Session> session, std::shared_ptr<detail::Outbox> outbox);
  Publisher(Publisher&& other) noexcept;
  Publisher& operator=(Publisher&& other) noexcept;
  /// Waits like `flush`, but cannot tell you of failures.
  ~Publisher();

  /// Copies the message into the pipeline, first waiting for room. Its result goes to `done`, or
  /// without one to `flush`, and to `on_result` in any case.
  void send(const Message& message, Confirmation done = {});

  /// The same without blocking. Returns false, and takes nothing, if there is no room. Each result
  /// makes room.
  [[nodiscard]] bool try_send(const Message& message, Confirmation done = {});

  /// Waits until every message sent so far has its result, which takes at most `timeout` from the
  /// last confirm, and the callbacks have been told.
  Flushed flush();

  /// Flushes without blocking. `done` is the last of your code to run, and runs where the callbacks
  /// do. This object may be destroyed at once. It takes no more: `try_send` returns false, and
  /// `send` fails with "CLOSED".
  void close(std::function<void(const Flushed&)> done);

 private:
  std::shared_ptr<detail::Session> session_;
  std::shared_ptr<detail::Outbox> outbox_;
};

}  // namespace weir
