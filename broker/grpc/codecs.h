#pragma once

#include <string>

#include "broker/grpc/requests.h"
#include "broker/grpc/responses.h"

namespace weir::rpc {

/// How one method's frames map to commands and back.
struct Codec {
  using Decode = Result<Request> (*)(wire::Frame& frame);

  Decode decode = nullptr;
  Result<Encoded> (*encode)(const core::Reply& reply) = nullptr;
  /// For a stream's frames after the first. Null for a unary method.
  Decode decode_later = nullptr;
};

/// For a method of a service that works within a namespace.
[[nodiscard]] const Codec& codec_for(const std::string& method);
/// For that field of a `v1::MultiplexRequest::Call`. Null if it is not a request.
[[nodiscard]] const Codec* multiplexed_codec(int field);

}  // namespace weir::rpc
