#pragma once

#include <string>
#include <string_view>

#include "broker/core/commands.h"
#include "proto/wire/frame.h"

/// Turns request frames into commands, which point into the frame. Each may throw
/// `protozero::exception`.
namespace weir::rpc {

struct Request {
  /// Empty for the default, or on a stream for the same as before.
  std::string namespace_name;
  core::Command command;
};

using core::Result;

[[nodiscard]] Result<Request> decode_publish(wire::Frame& frame);
[[nodiscard]] Result<Request> decode_publish_batch(wire::Frame& frame);
[[nodiscard]] Result<Request> decode_transact(wire::Frame& frame);
[[nodiscard]] Result<Request> decode_settle(wire::Frame& frame);
[[nodiscard]] Result<Request> decode_settle_batch(wire::Frame& frame);
[[nodiscard]] Result<Request> decode_subscribe_first(wire::Frame& frame);
[[nodiscard]] Result<Request> decode_subscribe_later(wire::Frame& frame);

/// Refuses a large frame before parsing it, since it could take many times its size in memory.
[[nodiscard]] Result<> parse_small(std::string_view frame, google::protobuf::Message& into);

/// For the requests that are commands as they are.
template <typename Proto>
[[nodiscard]] Result<Request> decode_proto(wire::Frame& frame) {
  Proto proto;
  if (const Result<> parsed = parse_small(frame.whole(), proto); !parsed) {
    return wire::pass_on(parsed);
  }
  return Request{proto.namespace_(), std::move(proto)};
}

}  // namespace weir::rpc
