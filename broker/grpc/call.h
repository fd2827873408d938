#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/async_stream.h>
#include <grpcpp/support/async_unary_call.h>
#include <grpcpp/support/byte_buffer.h>

#include <atomic>
#include <functional>
#include <string>
#include <string_view>

#include "broker/grpc/codecs.h"
#include "broker/grpc/outflow.h"
#include "broker/grpc/seats.h"
#include "broker/runtime/directory.h"

/// The lives of calls. Each starts on the completion queue's thread, which is the directory's home.
/// If its first frame names a namespace other than the default, the call moves to its thread for
/// good, and the completion queue's thread only passes on its tags.
namespace weir::rpc {

/// What the completion queue hands back, to be called with whether the operation succeeded.
using Tag = std::function<void(bool ok)>;

using UnaryWriter = grpc::ServerAsyncResponseWriter<grpc::ByteBuffer>;
using FrameStream = grpc::ServerAsyncReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer>;

/// What calls share.
struct Site {
  runtime::Directory& directory;
  Outflow outflow;
  /// More than one client of the SDK keeps open by itself, and enough for each of 10,000 queues
  /// to have a publisher and two subscribers.
  Seats streams{30'000};
  Seats long_polls{10'000};
  /// Requests that wait for their replies.
  Seats asks{100'000};
  /// Publish streams that are not being read. gRPC fills a window of many megabytes for each.
  Seats held_back{8};
  /// Calls that exist, those that wait to be accepted included.
  std::atomic<std::size_t> calls = 0;
};

/// Also puts the error's reason in the trailing metadata.
[[nodiscard]] grpc::Status status_of(grpc::ServerContext& context, const v1::Error& error);

/// Each asks gRPC for the method's next call.
using AcceptUnary =
    std::function<void(grpc::ServerContext*, grpc::ByteBuffer*, UnaryWriter*, Tag*)>;
using AcceptStream = std::function<void(grpc::ServerContext*, FrameStream*, Tag*)>;

/// Each serves a method's calls until the server shuts down. The arguments must outlive them.
void serve_unary(Site& site, const Codec& codec, const AcceptUnary& accept);
void serve_streams(Site& site, const Codec& codec, const AcceptStream& accept);
void serve_multiplex(Site& site, const Codec& codec, const AcceptStream& accept);

}  // namespace weir::rpc
