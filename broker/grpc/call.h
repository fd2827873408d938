#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/async_stream.h>
#include <grpcpp/support/async_unary_call.h>
#include <grpcpp/support/byte_buffer.h>

#include <functional>
#include <string>
#include <string_view>

#include "broker/grpc/codecs.h"
#include "broker/runtime/clock.h"
#include "broker/runtime/namespace.h"

/// The lives of calls. All of this runs on the completion queue's thread.
namespace weir::rpc {

/// What the completion queue hands back, to be called with whether the operation succeeded.
using Tag = std::function<void(bool ok)>;

using UnaryWriter = grpc::ServerAsyncResponseWriter<grpc::ByteBuffer>;
using FrameStream = grpc::ServerAsyncReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer>;

/// What calls share.
struct Site {
  runtime::Namespace& space;
  const runtime::Clock& clock;
  /// Calls that exist, those that wait to be accepted included.
  std::size_t calls = 0;
};

/// Each asks gRPC for the method's next call.
using AcceptUnary =
    std::function<void(grpc::ServerContext*, grpc::ByteBuffer*, UnaryWriter*, Tag*)>;
using AcceptStream = std::function<void(grpc::ServerContext*, FrameStream*, Tag*)>;

/// Each serves a method's calls until the server shuts down. The arguments must outlive them.
void serve_unary(Site& site, const Codec& codec, const AcceptUnary& accept);
void serve_streams(Site& site, const Codec& codec, const AcceptStream& accept);

}  // namespace weir::rpc
