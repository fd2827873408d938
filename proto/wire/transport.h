#pragma once

#include <grpcpp/support/byte_buffer.h>

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "proto/wire/frame.h"

/// What the broker and the SDK share of gRPC itself.
namespace weir::wire {

/// How long a peer may leave a ping, or anything else, unacknowledged.
inline constexpr int dead_peer_ms = 20'000;

/// Channel arguments for both ends of a connection.
[[nodiscard]] std::vector<std::pair<std::string, int>> transport_arguments();

/// Lends `bytes` to gRPC without copying them. `owner` keeps them alive and unchanged.
[[nodiscard]] grpc::Slice lend(std::string_view bytes, std::shared_ptr<const void> owner);

/// Hands `bytes` to gRPC without copying them.
[[nodiscard]] grpc::Slice to_slice(std::string bytes);

/// Empties `buffer` without copying its bytes.
[[nodiscard]] Frame take_frame(grpc::ByteBuffer& buffer);

}  // namespace weir::wire
