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
};

/// What a consumer said when it failed.
struct Failure {
  /// A short word for the kind of failure, such as "gateway-down".
  std::string type{};
  std::string text{};
};

/// How a message came to be in a dead-letter queue.
struct DeadLetter {
  std::string source;
  /// "rejected", "attempts_exhausted" or "operator".
  std::string reason;
  std::uint32_t attempts = 0;
  std::chrono::system_clock::time_point time;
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
  /// Counts from 1.
  [[nodiscard]] std::uint32_t attempt() const;
  [[nodiscard]] std::chrono::system_clock::time_point publish_time() const;
  [[nodiscard]] std::optional<Failure> last_error() const;
  [[nodiscard]] std::optional<DeadLetter> dead_letter() const;

  /// Fires when the work should be given up: its `handler_timeout` has passed, its lease is lost,
  /// or its subscription has ended without it. Its callbacks run on a thread of the SDK's, never
  /// on an executor.
  [[nodiscard]] std::stop_token stop_token() const;

 private:
  std::shared_ptr<const detail::Held> held_;
};

}  // namespace weir
