#include "broker/grpc/call.h"

#include <protozero/exception.hpp>

#include "broker/grpc/call_base.h"
#include "proto/wire/text.h"
#include "proto/wire/transport.h"

namespace weir::rpc {
namespace {

Result<Request> decode(wire::Frame& frame, Codec::Decode decoder) {
  try {
    return decoder(frame);
  } catch (const protozero::exception&) {
    return wire::refuse(v1::INVALID_REQUEST, "the request is not well-formed Protobuf");
  }
}

}  // namespace

void add_slices(Encoded frame, std::vector<grpc::Slice>& slices) {
  const auto own = std::make_shared<const std::string>(std::move(frame.bytes));
  const std::string_view bytes = *own;
  std::size_t added = 0;
  for (auto& [at, message, chunk] : frame.loans) {
    slices.push_back(wire::lend(bytes.substr(added, at - added), own));
    slices.push_back(wire::lend(message, std::move(chunk)));
    added = at;
  }
  slices.push_back(wire::lend(bytes.substr(added), own));
}

grpc::Status status_of(grpc::ServerContext& context, const v1::Error& error) {
  context.AddTrailingMetadata(wire::reason_metadata_key, v1::Reason_Name(error.reason()));
  return {static_cast<grpc::StatusCode>(error.code()), error.message()};
}

void Call::enter() {
  const auto frame = std::make_shared<wire::Frame>(wire::take_frame(incoming_));
  const auto request = std::make_shared<Result<Request>>(decode(*frame, codec_.decode));
  auto space = request->and_then(
      [&](const Request& first) { return site_.directory.find(first.namespace_name); });
  if (!space) {
    run([this, error = space.error()] { on_entered(tl::unexpected(error), 0); });
    return;
  }
  detach();
  space_ = std::move(*space);
  away_ = &space_->loop() == &site_.directory.home() ? nullptr : &space_->loop();
  run([this, frame, request] {
    id_ = space_->attach(*this);
    on_entered(submit((*request)->command), frame->size());
  });
}

Result<> Call::submit_later(wire::Frame& frame) {
  Result<Request> request = decode(frame, codec_.decode_later);
  if (!request) {
    return wire::pass_on(request);
  }
  auto& [name, command] = *request;
  if (!name.empty() && name != space_->name()) {
    return wire::refuse(v1::INVALID_REQUEST,
                        "this stream began in namespace {}; open another for {}",
                        wire::quote(space_->name()), wire::quote(name));
  }
  return submit(command);
}

Result<> Call::submit(core::Command& command) {
  on_command(command);
  consuming_ = consuming_ || std::holds_alternative<core::Subscribe>(command) ||
               std::holds_alternative<v1::ReceiveRequest>(command);
  return tell(command);
}

}  // namespace weir::rpc
