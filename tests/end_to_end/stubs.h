#pragma once

#include <doctest/doctest.h>
#include <grpcpp/client_context.h>
#include <grpcpp/create_channel.h>

#include <memory>
#include <string>

#include "tests/support/broker.h"
#include "tests/support/eventually.h"
#include "tests/support/text_proto.h"
#include "weir/v1/admin.grpc.pb.h"
#include "weir/v1/broker.grpc.pb.h"

namespace weir::test {

/// A call's context, with a deadline that only a failing test meets.
struct Context : grpc::ClientContext {
  Context() { set_deadline(std::chrono::system_clock::now() + patience); }

  /// From the trailing metadata of a call that has ended.
  [[nodiscard]] std::string reason() const {
    const auto found = GetServerTrailingMetadata().find("weir-reason");
    return found == GetServerTrailingMetadata().end()
               ? ""
               : std::string(found->second.data(), found->second.size());
  }
};

template <typename Response>
struct Answered {
  grpc::Status status;
  std::string reason;
  Response response;
};

/// Stock generated stubs on stock settings, with a connection of their own.
class Stubs {
 public:
  explicit Stubs(const Broker& server)
      : channel(connect(server.address())),
        broker(v1::Broker::NewStub(channel)),
        admin(v1::Admin::NewStub(channel)) {}

  template <typename Stub, typename Request, typename Response>
  using Method = grpc::Status (Stub::*)(grpc::ClientContext*, const Request&, Response*);

  /// The request is a message, or one in Protobuf's text format.
  template <typename Stub, typename Request, typename Response, typename Given>
  Answered<Response> call(Method<Stub, Request, Response> method, const Given& request) const {
    if constexpr (std::is_same_v<Given, Request>) {
      Stub stub(channel);
      Context context;
      Answered<Response> answered;
      answered.status = (stub.*method)(&context, request, &answered.response);
      answered.reason = context.reason();
      return answered;
    } else {
      return call(method, proto<Request>(request));
    }
  }

  /// Requires success.
  template <typename Stub, typename Request, typename Response, typename Given>
  Response must(Method<Stub, Request, Response> method, const Given& request) const {
    auto answered = call(method, request);
    REQUIRE_MESSAGE(answered.status.ok(), answered.status.error_message());
    return std::move(answered.response);
  }

  [[nodiscard]] v1::Queue queue(const std::string& name) const {
    return must(&v1::Admin::Stub::GetQueue, "name: '" + name + "'");
  }

  const std::shared_ptr<grpc::Channel> channel;
  const std::unique_ptr<v1::Broker::Stub> broker;
  const std::unique_ptr<v1::Admin::Stub> admin;

 private:
  static std::shared_ptr<grpc::Channel> connect(const std::string& address) {
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
  }
};

using Data = v1::Broker::Stub;
using Admin = v1::Admin::Stub;

}  // namespace weir::test
