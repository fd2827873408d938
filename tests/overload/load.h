#pragma once

#include <grpcpp/generic/generic_stub.h>

#include <cstddef>
#include <memory>
#include <string>

#include "proto/wire/limits.h"
#include "tests/end_to_end/stubs.h"

namespace weir::test {

using wire::kib;
using wire::mib;

/// The second with WEIR_SOAK=1.
[[nodiscard]] std::size_t scaled(std::size_t usual, std::size_t soak);

/// The context of a call that lasts as long as its test.
struct LongContext : Context {
  LongContext() { set_deadline(std::chrono::system_clock::now() + (10 * patience)); }
};

/// Checks nothing under AddressSanitizer, which keeps what is freed.
void check_peak_below(Broker& broker, std::size_t bytes);

/// A connection of its own that takes frames of any size, but buffers little that is not read.
[[nodiscard]] std::shared_ptr<grpc::Channel> narrow_channel(const std::string& address);

[[nodiscard]] v1::PublishBatchRequest batch_of(const std::string& destination, std::size_t count,
                                               std::size_t body_bytes);

/// A call of any method, which reads only when it is told to.
class RawCall {
 public:
  RawCall(const std::shared_ptr<grpc::Channel>& channel, const std::string& method);
  ~RawCall();

  /// Whether gRPC took it.
  bool write(const grpc::ByteBuffer& frame);
  bool write(const google::protobuf::Message& request);
  /// Reads to the end.
  grpc::Status finish();

  LongContext context;

 private:
  bool wait();

  grpc::CompletionQueue queue_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
};

/// A well-behaved client, with one subscription that must last.
class Bystander {
 public:
  explicit Bystander(const Broker& broker);
  ~Bystander() { context_.TryCancel(); }

  /// Requires that a transient message is published, delivered and acked.
  void be_served();

 private:
  Stubs stubs_;
  LongContext context_;
  std::unique_ptr<grpc::ClientReaderWriter<v1::SubscribeRequest, v1::SubscribeResponse>> stream_;
};

}  // namespace weir::test
