#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "broker/core/commands.h"

/// Turns a core's replies into response frames, or into the error that ends the call.
namespace weir::rpc {

using core::Result;

/// A response frame. Large messages are not copied into it, but lent from their chunks.
struct Encoded {
  struct Loan {
    /// Where in `bytes` the message goes.
    std::size_t at = 0;
    std::string_view message;
    core::ChunkPtr chunk;
  };

  std::string bytes{};
  std::vector<Loan> loans{};

  [[nodiscard]] std::size_t size() const;
};

[[nodiscard]] Result<Encoded> encode_publish(const core::Reply& reply);
[[nodiscard]] Result<Encoded> encode_publish_batch(const core::Reply& reply);
[[nodiscard]] Result<Encoded> encode_settle(const core::Reply& reply);
[[nodiscard]] Result<Encoded> encode_settle_batch(const core::Reply& reply);
[[nodiscard]] Result<Encoded> encode_receive(const core::Reply& reply);
[[nodiscard]] Result<Encoded> encode_peek(const core::Reply& reply);
[[nodiscard]] Result<Encoded> encode_subscribe(const core::Reply& reply);
[[nodiscard]] Result<Encoded> encode_ask(const core::Reply& reply);
[[nodiscard]] Result<Encoded> encode_entry(const core::Reply& reply);
[[nodiscard]] Result<Encoded> encode_watch(const core::Reply& reply);
[[nodiscard]] Result<Encoded> encode_proto(const core::Reply& reply);

/// Adds to a `v1::MultiplexResponse`. `field` is that of the call's request.
void append_answer(Encoded& frame, std::uint64_t id, int field, Result<Encoded> response);

}  // namespace weir::rpc
