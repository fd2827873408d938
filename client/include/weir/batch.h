#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "weir/message.h"
#include "weir/outcome.h"

namespace weir {

/// Messages stay in their queue, where nothing can lose them, until a batch would be full or its
/// oldest message has waited long enough.
struct BatchSettings {
  /// The most messages: 1 to 10,000. Default 100.
  std::optional<std::uint32_t> size{};
  /// The most bytes, unless one message is larger. Default 8 MiB; at most 64 MiB.
  std::optional<std::uint64_t> bytes{};
  /// From when the oldest ready message came into the queue. Default 1 s.
  std::optional<Duration> wait{};
  /// Each batch has the messages of one `message_group`, and comes when `size` of them are there or
  /// the first has waited. A message with no group comes at once, alone. Such subscribers share
  /// their queue with no other kind of consumer.
  bool by_group = false;

  friend bool operator==(const BatchSettings&, const BatchSettings&) = default;
};

namespace detail {
class Inbox;
}

/// At least one message, in the queue's order.
class Batch {
 public:
  /// For the SDK's use.
  Batch(std::vector<Delivery> messages, bool partial)
      : messages_(std::move(messages)), partial_(partial) {}

  [[nodiscard]] std::size_t size() const { return messages_.size(); }
  [[nodiscard]] const Delivery& operator[](std::size_t index) const { return messages_[index]; }
  [[nodiscard]] auto begin() const { return messages_.begin(); }
  [[nodiscard]] auto end() const { return messages_.end(); }

  /// Whether it has fewer messages than the `size` asked for.
  [[nodiscard]] bool partial() const { return partial_; }
  /// With `by_group`: that of all its messages.
  [[nodiscard]] std::string_view message_group() const { return messages_.front().message_group(); }

  /// Gives one of its messages an outcome of its own, which is sent when the handler ends. A plain
  /// `ack` joins the handler's transaction, if it returns one. Throws `std::out_of_range` if it has
  /// no such message.
  void settle(std::size_t index, Outcome outcome);

 private:
  friend class detail::Inbox;

  std::vector<Delivery> messages_;
  bool partial_;
  std::map<std::size_t, Outcome> outcomes_;
};

/// Its outcome is that of every message that has none of its own. So `ack().and_publish(...)` acks
/// them all and publishes, as one transaction. With no message left to ack, it cannot, and
/// `on_error` is told.
using BatchHandler = std::function<Outcome(Batch&)>;

}  // namespace weir
