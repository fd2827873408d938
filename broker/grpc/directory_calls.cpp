#include "broker/grpc/directory_calls.h"

#include <map>
#include <utility>

#include "proto/wire/transport.h"
#include "weir/v1/namespaces.pb.h"

namespace weir::rpc {
namespace {

/// Takes the encoded response.
using Respond = std::function<void(Result<std::string>)>;
using Method = void (*)(runtime::Directory& directory, std::string_view frame,
                        const Respond& respond);

void create_namespace(runtime::Directory& directory, std::string_view frame,
                      const Respond& respond) {
  v1::CreateNamespaceRequest request;
  if (const Result<> parsed = parse_small(frame, request); !parsed) {
    respond(wire::pass_on(parsed));
    return;
  }
  v1::Namespace response;
  response.set_name(request.name());
  directory.create(request.name(), [respond, response](const Result<>& created) {
    respond(created.map([&] { return response.SerializeAsString(); }));
  });
}

void list_namespaces(runtime::Directory& directory, std::string_view frame,
                     const Respond& respond) {
  v1::ListNamespacesRequest request;
  respond(parse_small(frame, request).map([&] {
    v1::ListNamespacesResponse response;
    for (std::string& name : directory.names()) {
      response.add_namespaces()->set_name(std::move(name));
    }
    return response.SerializeAsString();
  }));
}

void delete_namespace(runtime::Directory& directory, std::string_view frame,
                      const Respond& respond) {
  v1::DeleteNamespaceRequest request;
  if (const Result<> parsed = parse_small(frame, request); !parsed) {
    respond(wire::pass_on(parsed));
    return;
  }
  directory.erase(request.name(), [respond](const Result<>& erased) {
    respond(erased.map([] { return v1::DeleteNamespaceResponse().SerializeAsString(); }));
  });
}

/// It owns itself. What it asks for goes ahead even if its client leaves, so it is always answered.
class DirectoryCall {
 public:
  DirectoryCall(Site& site, Method method, const AcceptUnary& accept)
      : site_(site), method_(method), accept_(accept) {
    ++site_.calls;
    accept_(&context_, &incoming_, &writer_, &accepted_);
  }
  DirectoryCall(const DirectoryCall&) = delete;
  DirectoryCall& operator=(const DirectoryCall&) = delete;

 private:
  ~DirectoryCall() { --site_.calls; }

  void finish(Result<std::string> response) {
    if (response) {
      const grpc::Slice slice = wire::to_slice(std::move(*response));
      writer_.Finish(grpc::ByteBuffer(&slice, 1), grpc::Status::OK, &finished_);
    } else {
      writer_.FinishWithError(status_of(context_, response.error()), &finished_);
    }
  }

  Site& site_;
  const Method method_;
  const AcceptUnary& accept_;
  grpc::ServerContext context_;
  grpc::ByteBuffer incoming_;
  UnaryWriter writer_{&context_};
  Tag accepted_ = [this](bool ok) {
    if (!ok) {
      delete this;
      return;
    }
    new DirectoryCall(site_, method_, accept_);
    method_(site_.directory, wire::take_frame(incoming_).whole(),
            [this](Result<std::string> response) { finish(std::move(response)); });
  };
  Tag finished_ = [this](bool) { delete this; };
};

}  // namespace

void serve_directory(Site& site, const std::string& method, const AcceptUnary& accept) {
  static const std::map<std::string, Method> methods{{"CreateNamespace", create_namespace},
                                                     {"ListNamespaces", list_namespaces},
                                                     {"DeleteNamespace", delete_namespace}};
  new DirectoryCall(site, methods.at(method), accept);
}

}  // namespace weir::rpc
