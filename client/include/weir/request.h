#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "weir/message.h"

namespace weir {

struct RequestOptions {
  /// How long to wait for replies, after which the request is dropped unless a consumer holds it.
  /// At most an hour. Default: the client's `timeout`. If the broker itself is silent, the call
  /// waits a second more and fails with "OUTCOME_UNKNOWN".
  std::optional<Duration> timeout{};
};

struct GatherOptions {
  /// As in `RequestOptions`.
  std::optional<Duration> timeout{};
  /// Returns as soon as so many are in. Default: one for each queue reached.
  std::optional<std::uint32_t> max_replies{};
};

struct Gathered {
  struct Reply {
    Delivery message;
    /// The queue that it answers for. Empty unless it came with the request's ack.
    std::string queue;
  };

  /// In the order that they came.
  std::vector<Reply> replies;
  /// How many queues the request reached.
  std::uint32_t reached = 0;
  /// Replies that came and are left out, since together they may take 4 MiB.
  std::uint32_t dropped = 0;
};

}  // namespace weir
