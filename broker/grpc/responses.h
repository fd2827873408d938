#pragma once

#include <string>

#include "broker/core/commands.h"

/// Turns a core's replies into response frames, or into the error that ends the call.
namespace weir::rpc {

using core::Result;

[[nodiscard]] Result<std::string> encode_publish(const core::Reply& reply);
[[nodiscard]] Result<std::string> encode_publish_batch(const core::Reply& reply);
[[nodiscard]] Result<std::string> encode_settle(const core::Reply& reply);
[[nodiscard]] Result<std::string> encode_settle_batch(const core::Reply& reply);
[[nodiscard]] Result<std::string> encode_receive(const core::Reply& reply);
[[nodiscard]] Result<std::string> encode_peek(const core::Reply& reply);
[[nodiscard]] Result<std::string> encode_subscribe(const core::Reply& reply);
[[nodiscard]] Result<std::string> encode_proto(const core::Reply& reply);

}  // namespace weir::rpc
