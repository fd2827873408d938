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

tl::unexpected<v1::Error> too_many_unread() {
  return wire::refuse(v1::BROKER_BUSY,
                      "the broker holds too many responses that clients have yet to read; try "
                      "again soon, or ask for less");
}

Result<Seats::Seat> seat_to_ask(Site& site, const core::Command& command) {
  if (!std::holds_alternative<core::Ask>(command)) {
    return nullptr;
  }
  if (Seats::Seat seat = site.asks.take()) {
    return seat;
  }
  return wire::refuse(v1::BROKER_BUSY, "{} requests wait for replies already; try again soon",
                      site.asks.count());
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
    on_entered(submit(**request), frame->size());
  });
}

Result<> Call::open_stream(Seats::Seat& seat) {
  started();
  seat = site_.streams.take();
  if (!seat) {
    return wire::refuse(v1::BROKER_BUSY,
                        "the broker has {} streams open, which is the limit; close publishers and "
                        "subscriptions that are not in use",
                        site_.streams.count());
  }
  space_ = site_.directory.find(wire::default_namespace).value();
  id_ = space_->attach(*this);
  return {};
}

Result<Request> Call::decode_here(wire::Frame& frame, Codec::Decode decoder) const {
  Result<Request> request = decode(frame, decoder);
  if (request && !request->namespace_name.empty() && request->namespace_name != space_->name()) {
    return wire::refuse(v1::INVALID_REQUEST,
                        "this stream began in namespace {}; open another for {}",
                        wire::quote(space_->name()), wire::quote(request->namespace_name));
  }
  return request;
}

Result<> Call::submit_later(wire::Frame& frame) {
  Result<Request> request = decode_here(frame, codec_.decode_later);
  return request ? submit(*request) : wire::pass_on(request);
}

Result<> Call::submit(Request& request) {
  lingering_ = lingering_ || core::lingers(request.command);
  return tell(request.command);
}

Result<Encoded> Call::encode(const Codec& codec, core::Reply& reply) const {
  if (auto* error = std::get_if<v1::Error>(&reply)) {
    return tl::unexpected(std::move(*error));
  }
  if (const auto* found = std::get_if<core::Found>(&reply);
      found != nullptr && account_.crowds(found->entry.size())) {
    return too_many_unread();
  }
  return codec.encode(reply);
}

}  // namespace weir::rpc
