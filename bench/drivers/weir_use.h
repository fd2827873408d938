#pragma once

#include <functional>
#include <optional>

#include "bench/workload.h"
#include "weir/client.h"

namespace weir::bench {

/// How the driver uses the SDK. A workload's `feature` changes it.
struct WeirUse {
  QueueSettings queue{};
  /// If set, messages go through a topic, to which each queue is bound like this.
  std::optional<Binding> binding{};
  /// Every message, but for its body.
  Message message{};
  /// Changes that for each message, given a random number.
  std::function<void(Message&, std::uint64_t)> vary{};
  /// Whether messages first go to another queue, whose consumer acks and publishes each.
  bool relayed = false;
  /// Whether each message is a request, whose body is checked when it comes back as the reply.
  bool replied = false;
  /// If set, a bucket's readers share a cached reader.
  std::optional<CacheOptions> cache{};
  PublisherOptions publisher{.max_unconfirmed_messages = window};
  /// With a `batch.size`, the handler takes batches.
  SubscribeOptions subscribe{.prefetch = window};
  /// May settle a delivery in the handler's place, so long as it comes again. Each consumer has its
  /// own copy.
  std::function<std::optional<Outcome>(const Delivery&)> divert{};
};

}  // namespace weir::bench
