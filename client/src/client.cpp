#include "weir/client.h"

#include <absl/synchronization/mutex.h>
#include <fmt/core.h>

#include <unistd.h>

#include <array>
#include <climits>
#include <utility>

#include "client/src/call.h"
#include "client/src/durations.h"
#include "client/src/errors.h"
#include "client/src/identity.h"
#include "client/src/inbox.h"
#include "client/src/outbox.h"
#include "client/src/session.h"
#include "client/src/stats.h"
#include "proto/wire/limits.h"
#include "proto/wire/text.h"
#include "weir/v1/broker.pb.h"

namespace weir {
namespace {

using detail::fail;
using detail::Inbox;

/// Checks what the broker does not see.
Result<> check(const SubscribeOptions& options, const Inbox::Callbacks& callbacks) {
  for (const auto& [name, value] : {std::pair{"concurrency", options.concurrency.min},
                                    std::pair{"concurrency", options.concurrency.max},
                                    std::pair{"prefetch", options.prefetch.value_or(1)}}) {
    if (value < 1 || value > wire::max_prefetch) {
      return fail(v1::INVALID_SETTING,
                  fmt::format("{} is {}; give 1 to {}", name, value, wire::max_prefetch));
    }
  }
  if (options.concurrency.min > options.concurrency.max) {
    return fail(v1::INVALID_SETTING, fmt::format("concurrency is {} to {}; give the lower first",
                                                 options.concurrency.min, options.concurrency.max));
  }
  if (callbacks.batch_handler ? options.ack_mode != AckMode::automatic
                              : options.batch != BatchSettings()) {
    return fail(v1::INVALID_SETTING,
                "batches need a handler that takes a Batch, and AckMode::automatic");
  }
  if (options.ack_mode == AckMode::manual ? !callbacks.manual_handler
                                          : !callbacks.handler && !callbacks.batch_handler) {
    return fail(v1::INVALID_SETTING,
                "the handler does not suit ack_mode; give one that takes a Lease with "
                "AckMode::manual, and one that returns an Outcome otherwise");
  }
  if (options.ack_mode == AckMode::immediate && options.breaker != BreakerSettings() &&
      options.breaker.threshold != 0U) {
    return fail(
        v1::INVALID_SETTING,
        "a breaker never hears of a failure under AckMode::immediate; leave one of them out");
  }
  return {};
}

std::string host_and_process() {
  std::array<char, HOST_NAME_MAX + 1> host{};
  ::gethostname(host.data(), HOST_NAME_MAX);
  return fmt::format("{}:{}", wire::cut_text(host.data(), HOST_NAME_MAX), ::getpid());
}

v1::BatchSettings batch_proto(const BatchSettings& settings) {
  v1::BatchSettings proto;
  if (settings.size) {
    proto.set_size(*settings.size);
  }
  if (settings.bytes) {
    proto.set_bytes(*settings.bytes);
  }
  if (settings.wait) {
    *proto.mutable_wait() = detail::to_proto(*settings.wait);
  }
  proto.set_by_group(settings.by_group);
  return proto;
}

Result<std::string> start_request(const detail::Session& session, std::string_view source,
                                  const SubscribeOptions& options, bool batched) {
  v1::SubscribeRequest request;
  v1::SubscribeStart& start = *request.mutable_start();
  start.set_namespace_(session.namespace_name());
  start.set_source(std::string(source));
  if (options.prefetch_bytes) {
    start.set_prefetch_bytes(*options.prefetch_bytes);
  }
  if (options.lease) {
    *start.mutable_lease() = detail::to_proto(*options.lease);
  }
  if (options.routing_key) {
    start.set_routing_key(*options.routing_key);
  }
  start.mutable_where()->Add(options.where.begin(), options.where.end());
  if (options.breaker != BreakerSettings()) {
    *start.mutable_breaker() = detail::to_proto(options.breaker);
  }
  *start.mutable_handler_timeout() = detail::to_proto(options.handler_timeout);
  if (batched) {
    *start.mutable_batch() = batch_proto(options.batch);
  }
  start.set_follow_demand(options.concurrency.min != options.concurrency.max);
  start.set_subscriber_id(detail::new_unique_id());
  start.set_name(options.name.empty() ? host_and_process() : options.name);
  return detail::serialize(request);
}

Result<Subscription> open_subscription(const std::shared_ptr<detail::Session>& session,
                                       std::string_view source, SubscribeOptions options,
                                       Inbox::Callbacks callbacks) {
  if (const auto checked = check(options, callbacks); !checked) {
    return tl::unexpected(checked.error());
  }
  auto start = start_request(*session, source, options, callbacks.batch_handler != nullptr);
  if (!start) {
    return tl::unexpected(start.error());
  }
  callbacks.on_error = std::move(options.on_error);
  callbacks.on_dropped = std::move(options.on_dropped);
  callbacks.on_breaker = std::move(options.on_breaker);
  callbacks.executor = options.executor;
  auto inbox = std::make_shared<Inbox>(*session, *std::move(start), options, std::move(callbacks));
  if (const auto opened = inbox->open(); !opened) {
    return tl::unexpected(opened.error());
  }
  return Subscription(session, std::move(inbox));
}

}  // namespace

Client::Client(ClientOptions options)
    : session_(std::make_shared<detail::Session>(std::move(options))) {}

Result<Published> Client::publish(std::string_view destination, const Message& message) {
  // Each such address is used once, and so is not worth a stream.
  if (destination.starts_with(wire::reply_prefix)) {
    auto replied = transact({}, {{std::string(destination), message}});
    return replied ? Result<Published>(replied->published.at(0)) : tl::unexpected(replied.error());
  }
  return session_->outboxes().find(destination)->publish(message);
}

Publisher Client::publisher(std::string_view destination, PublisherOptions options) {
  return {session_, std::make_shared<detail::Outbox>(*session_, destination, std::move(options))};
}

Result<Subscription> Client::subscribe(std::string_view source, SubscribeOptions options,
                                       Handler handler) {
  return open_subscription(session_, source, std::move(options), {.handler = std::move(handler)});
}

Result<Subscription> Client::subscribe(std::string_view source, SubscribeOptions options,
                                       ManualHandler handler) {
  return open_subscription(session_, source, std::move(options),
                           {.manual_handler = std::move(handler)});
}

Result<Subscription> Client::subscribe(std::string_view source, SubscribeOptions options,
                                       BatchHandler handler) {
  return open_subscription(session_, source, std::move(options),
                           {.batch_handler = std::move(handler)});
}

void disable_deadlock_detection() {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
}

}  // namespace weir
