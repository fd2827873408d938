#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

namespace weir {

using Duration = std::chrono::milliseconds;
using Timestamp = std::chrono::system_clock::time_point;
using Headers = std::map<std::string, std::string>;

/// What you publish. Everything but the body must be UTF-8.
struct Message {
  std::string body{};
  Headers headers{};
  /// Words joined by dots, which a topic's bindings match.
  std::string routing_key{};
  std::string content_type{};
  std::string reply_to{};
  std::string correlation_id{};
  /// A queue leases one message or batch of a group at a time, in order. Not with `priority`.
  std::string message_group{};
  /// If this id was stored at the destination within its `dedup_window`, nothing is stored.
  std::string dedup_id{};
  /// 0 to 9. The highest goes first.
  std::uint32_t priority = 0;
  /// How long it waits before it takes the queue's tail. Default: the queue's `delay`.
  std::optional<Duration> delay{};
  /// In place of `delay`: when the wait ends.
  std::optional<Timestamp> due_time{};
  /// How long it may stay in a queue after any delay. The queue's `ttl` holds if that is shorter.
  std::optional<Duration> ttl{};
};

/// The broker's confirm of a message.
struct Published {
  std::string id;
  /// Whether nothing was stored, because it repeats the earlier message that has this `id`.
  bool duplicate = false;
};

enum class State : std::uint8_t { ready, leased, retrying, delayed };

/// What a consumer said when it failed.
struct Failure {
  /// A short word for the kind of failure, such as "gateway-down".
  std::string type{};
  std::string text{};
};

/// How a message came to be in a dead-letter queue.
struct DeadLetter {
  std::string source;
  /// "rejected", "attempts_exhausted", "operator" or "expired".
  std::string reason;
  std::uint32_t attempts = 0;
  Timestamp time;
};

namespace detail {
struct Held;
}

/// A message from a queue. It never changes, and is cheap to copy and safe to keep. The views that
/// it returns last as long as it, or a copy of it, does.
class Delivery {
 public:
  /// For the SDK's use.
  explicit Delivery(std::shared_ptr<const detail::Held> held);

  [[nodiscard]] std::string_view id() const;
  [[nodiscard]] std::string_view body() const;
  [[nodiscard]] std::optional<std::string_view> header(std::string_view name) const;
  [[nodiscard]] Headers headers() const;
  [[nodiscard]] std::string_view routing_key() const;
  [[nodiscard]] std::string_view content_type() const;
  [[nodiscard]] std::string_view reply_to() const;
  [[nodiscard]] std::string_view correlation_id() const;
  [[nodiscard]] std::string_view message_group() const;
  [[nodiscard]] std::string_view dedup_id() const;
  [[nodiscard]] std::uint32_t priority() const;
  /// These three are as they were published, whatever the queue's settings.
  [[nodiscard]] std::optional<Duration> delay() const;
  [[nodiscard]] std::optional<Timestamp> due_time() const;
  [[nodiscard]] std::optional<Duration> ttl() const;
  /// Counts from 1.
  [[nodiscard]] std::uint32_t attempt() const;
  [[nodiscard]] Timestamp publish_time() const;
  [[nodiscard]] std::optional<Failure> last_error() const;
  [[nodiscard]] std::optional<DeadLetter> dead_letter() const;

  /// In a peek only: its state, when it will be ready if it waits, and when its TTL ends.
  [[nodiscard]] std::optional<State> state() const;
  [[nodiscard]] std::optional<Timestamp> ready_time() const;
  [[nodiscard]] std::optional<Timestamp> expire_time() const;

  /// Fires when the work should be given up: its `handler_timeout` has passed, its lease is lost,
  /// or its subscription has ended without it. Its callbacks run on a thread of the SDK's, never
  /// on an executor.
  [[nodiscard]] std::stop_token stop_token() const;

 private:
  std::shared_ptr<const detail::Held> held_;
};

}  // namespace weir
