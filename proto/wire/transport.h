#pragma once

#include <grpcpp/support/byte_buffer.h>

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

/// What the broker and the SDK share of gRPC itself.
namespace weir::wire {

/// Channel arguments for both ends of a connection.
[[nodiscard]] std::vector<std::pair<std::string, int>> transport_arguments();

/// Lends `bytes` to gRPC without copying them. `owner` keeps them alive and unchanged.
[[nodiscard]] grpc::Slice lend(std::string_view bytes, std::shared_ptr<const void> owner);

/// Hands `bytes` to gRPC without copying them.
[[nodiscard]] grpc::ByteBuffer to_buffer(std::string bytes);

/// A received frame in one piece. Copies only if it arrived in several.
[[nodiscard]] grpc::Slice flatten(const grpc::ByteBuffer& buffer);

[[nodiscard]] inline std::string_view view_of(const grpc::Slice& slice) {
  return {reinterpret_cast<const char*>(slice.begin()), slice.size()};
}

}  // namespace weir::wire
