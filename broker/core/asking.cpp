#include "broker/core/asking.h"

#include <algorithm>
#include <string>

#include "broker/core/checks.h"
#include "proto/wire/message.h"

namespace weir::core {
namespace {

/// A resend has the same one, so that it gets the replies to the message that was stored.
std::string address_for(CallerId caller, const Ask& command, std::uint64_t epoch) {
  if (const auto& producer = command.producer) {
    return fmt::format("{}{}:{}:{}", wire::reply_prefix, producer->id(), producer->sequence(),
                       command.destination);
  }
  return fmt::format("{}{:x}-{}", wire::reply_prefix, epoch, static_cast<std::uint64_t>(caller));
}

Result<std::string> as_request(std::string_view encoded, const std::string& address,
                               Duration timeout) {
  wire::MessageView view;
  if (const Result<> parsed = wire::parse_message(encoded, view); !parsed) {
    return pass_on(parsed);
  }
  if (!view.reply_to.empty() || !view.dedup_id.empty() || view.ttl || view.delay || view.due_time) {
    return refuse(v1::FEATURES_CONFLICT,
                  "a request takes no reply_to, dedup_id, ttl, delay or due_time; leave those out");
  }
  v1::Message added;
  added.set_reply_to(address);
  if (view.correlation_id.empty()) {
    added.set_correlation_id(address.substr(wire::reply_prefix.size()));
  }
  *added.mutable_ttl() = wire::to_proto(timeout);
  return std::string(encoded) + added.SerializeAsString();
}

}  // namespace

Result<MessageId> ask(CallerId caller, const Ask& command, Context& context, Intake& intake,
                      Replies& replies) {
  constexpr Duration default_timeout = std::chrono::seconds(30);
  Checks checks(v1::INVALID_REQUEST);
  const Duration timeout =
      checks.duration("timeout", wire::to_proto(command.timeout.value_or(default_timeout)),
                      {std::chrono::milliseconds(1), wire::max_request_timeout});
  const std::uint32_t most =
      checks.number("max_replies", command.max_replies.value_or(UINT32_MAX), 1, UINT32_MAX);
  const Destination destination = checks.take(intake.destination(command.destination));
  if (!checks.verdict()) {
    return pass_on(checks.verdict());
  }
  const std::string address = address_for(caller, command, context.epoch);
  return as_request(command.message, address, timeout).and_then([&](const std::string& request) {
    return intake
        .publish({command.destination, {request}, command.producer, Publish::Kind::request})
        .and_then([](const Published& published) { return published.runs.front().first; })
        .map([&](MessageId id) {
          const std::uint32_t reached = intake.reach({command.destination, request});
          replies.await(address,
                        {caller, std::string(command.destination), destination.topic != nullptr,
                         context.now.time + timeout, reached, std::min(reached, most)});
          return id;
        });
  });
}

}  // namespace weir::core
