#include <vector>

#include "broker/grpc/call_base.h"

namespace weir::rpc {
namespace {

class UnaryCall final : public Call {
 public:
  UnaryCall(Site& site, const Codec& codec, const AcceptUnary& accept)
      : Call(site, codec), accept_(accept) {
    accept_(&context_, &incoming_, &writer_, begin(accepted_));
  }

 private:
  void on_entered(const Result<>& taken, std::size_t /*frame_bytes*/) override {
    if (!taken) {
      on_reply(taken.error());
    }
  }

  Result<> submit(Request& request) override {
    Result<Seats::Seat> seat = seat_to_ask(site_, request.command);
    if (!seat) {
      return wire::pass_on(seat);
    }
    seat_ = std::move(*seat);
    if (auto* receive = std::get_if<v1::ReceiveRequest>(&request.command)) {
      seat_ = site_.long_polls.take();
      // With no room to wait, it may still have what is ready.
      hurried_ = !seat_ && (!receive->has_wait() || receive->wait().ByteSizeLong() != 0);
      if (hurried_) {
        receive->mutable_wait()->Clear();
      }
    }
    return Call::submit(request);
  }

  /// Whether the answer to a receive or peek may go out.
  Result<> admit(const core::Delivered& delivered) const {
    if (hurried_ && delivered.deliveries.empty()) {
      return wire::refuse(v1::BROKER_BUSY,
                          "no message is ready, and {} receives are waiting already; try again "
                          "soon, or subscribe",
                          site_.long_polls.count());
    }
    if (account_.crowds(delivered.wire_bytes)) {
      return too_many_unread();
    }
    return {};
  }

  void on_reply(core::Reply reply) override {
    detach();
    if (const auto* delivered = std::get_if<core::Delivered>(&reply)) {
      if (const Result<> admitted = admit(*delivered); !admitted) {
        leave(false);
        reply = admitted.error();
      }
    }
    if (Result<Encoded> response = encode(codec_, reply)) {
      account_.add(*response);
      std::vector<grpc::Slice> slices;
      add_slices(std::move(*response), slices);
      writer_.Finish(grpc::ByteBuffer(slices.data(), slices.size()), grpc::Status::OK,
                     begin(finished_));
    } else {
      writer_.FinishWithError(status_of(context_, response.error()), begin(finished_));
    }
  }

  void on_done(bool cancelled) override {
    // A receive whose answer never left has started on nothing.
    if (cancelled) {
      leave(false);
    }
  }

  const AcceptUnary& accept_;
  UnaryWriter writer_{&context_};
  Seats::Seat seat_;
  bool hurried_ = false;
  Tag accepted_ = [this](bool ok) {
    if (ok) {
      serve_unary(site_, codec_, accept_);
      started();
      enter();
    } else {
      run([] {});
    }
  };
  Tag finished_ = step([](bool) {});
};

}  // namespace

void serve_unary(Site& site, const Codec& codec, const AcceptUnary& accept) {
  new UnaryCall(site, codec, accept);
}

}  // namespace weir::rpc
