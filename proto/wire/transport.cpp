#include "proto/wire/transport.h"

#include <grpc/grpc.h>

#include "proto/wire/limits.h"

namespace weir::wire {

std::vector<std::pair<std::string, int>> transport_arguments() {
  constexpr int ping_ms = 10'000;
  return {
      {GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, max_frame_bytes},
      // The bandwidth probe stays on: without it the connection's window is 64 KiB whatever a
      // stream's is, and every large frame takes a round trip.
      {GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 8 * mib},
      {GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 4 * mib},
      // Each end notices a dead peer within half a minute, and tolerates the other's pings.
      {GRPC_ARG_KEEPALIVE_TIME_MS, ping_ms},
      {GRPC_ARG_KEEPALIVE_TIMEOUT_MS, dead_peer_ms},
      {GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0},
      {GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0},
  };
}

grpc::Slice lend(std::string_view bytes, std::shared_ptr<const void> owner) {
  using Owner = std::shared_ptr<const void>;
  // gRPC only reads what it sends.
  return {const_cast<char*>(bytes.data()), bytes.size(),
          [](void* kept) { delete static_cast<Owner*>(kept); }, new Owner(std::move(owner))};
}

grpc::Slice to_slice(std::string bytes) {
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  return lend(*owner, owner);
}

Frame take_frame(grpc::ByteBuffer& buffer) {
  const auto slices = std::make_shared<std::vector<grpc::Slice>>();
  // Fails only for a buffer that holds no frame, which then reads as empty.
  static_cast<void>(buffer.Dump(slices.get()));
  buffer.Clear();
  std::vector<std::string_view> views;
  views.reserve(slices->size());
  for (const grpc::Slice& slice : *slices) {
    views.emplace_back(reinterpret_cast<const char*>(slice.begin()), slice.size());
  }
  return {std::move(views), slices};
}

}  // namespace weir::wire
