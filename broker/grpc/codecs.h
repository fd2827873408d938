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

/// For a method of `weir.v1.Broker` or `weir.v1.Admin`.
[[nodiscard]] const Codec& codec_for(const std::string& method);

}  // namespace weir::rpc
