#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "broker/core/commands.h"
#include "proto/wire/frame.h"

/// Turns request frames into commands, which point into the frame. Each may throw
/// `protozero::exception`.
namespace weir::rpc {

/// A `v1::MultiplexRequest::Call`, whose request is in that field and is yet to be decoded.
struct Multiplexed {
  std::uint64_t id = 0;
  int field = 0;
  std::string_view request;
};

struct Request {
  /// Empty for the default, or on a stream for the same as before.
  std::string namespace_name;
  core::Command command;
  /// In place of the command, on a Multiplex stream.
  std::vector<Multiplexed> calls;
};

using core::Result;

[[nodiscard]] Result<Request> decode_publish(wire::Frame& frame);
[[nodiscard]] Result<Request> decode_publish_batch(wire::Frame& frame);
[[nodiscard]] Result<Request> decode_transact(wire::Frame& frame);
[[nodiscard]] Result<Request> decode_write_entry(wire::Frame& frame);
[[nodiscard]] Result<Request> decode_ask(wire::Frame& frame);
[[nodiscard]] Result<Request> decode_multiplex(wire::Frame& frame);
[[nodiscard]] Result<Request> decode_watch_later(wire::Frame& frame);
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
