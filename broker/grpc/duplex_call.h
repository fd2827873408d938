#pragma once

#include <utility>

#include "broker/grpc/call_base.h"
#include "proto/wire/transport.h"

namespace weir::rpc {

/// What two-way streams have in common: how they begin, are read and end.
class DuplexCall : public Call {
 public:
  using Serve = void (*)(Site& site, const Codec& codec, const AcceptStream& accept);

 protected:
  /// `serve` makes the call that waits for the next stream.
  DuplexCall(Site& site, const Codec& codec, const AcceptStream& accept, Serve serve)
      : Call(site, codec), accept_(accept), serve_(serve) {
    accept_(&context_, &stream_, begin(accepted_));
  }

  /// Starts whichever of reading, writing and finishing can start.
  virtual void proceed() = 0;
  /// Whether the namespace took one of its frames, and that frame's size.
  virtual void on_submitted(const Result<>& taken, std::size_t frame_bytes) = 0;
  /// Whether it ends once the client has closed its side.
  [[nodiscard]] virtual bool ends_with_requests() const { return true; }

  /// The stream ends with this error once what came before it is answered.
  void end(const v1::Error& error) {
    ending_ = true;
    if (status_.ok()) {
      status_ = status_of(context_, error);
    }
    leave(true);
  }

  void read() {
    reading_ = true;
    stream_.Read(&incoming_, begin(read_));
  }

  void finish() {
    over_ = true;
    detach();
    stream_.Finish(status_, begin(finished_));
  }

  FrameStream stream_{&context_};
  bool reading_ = false;
  bool read_all_ = false;
  bool ending_ = false;
  bool over_ = false;

 private:
  void on_entered(const Result<>& taken, std::size_t frame_bytes) final {
    reading_ = false;
    on_submitted(taken, frame_bytes);
    proceed();
  }

  const AcceptStream& accept_;
  const Serve serve_;
  Seats::Seat seat_;
  grpc::Status status_;

  Tag accepted_ = step([this](bool ok) {
    if (!ok) {
      return;
    }
    serve_(site_, codec_, accept_);
    if (const Result<> seated = open_stream(seat_)) {
      reading_ = true;
      stream_.Read(&incoming_, begin(first_read_));
    } else {
      end(seated.error());
      proceed();
    }
  });
  Tag first_read_ = [this](bool ok) {
    if (ok && !ending_ && !over_) {
      enter();
    } else {
      read_(false);
    }
  };
  Tag read_ = step([this](bool ok) {
    reading_ = false;
    read_all_ = !ok;
    ending_ = ending_ || (!ok && ends_with_requests());
    if (ending_ || over_ || !ok) {
      incoming_.Clear();
    } else {
      wire::Frame frame = wire::take_frame(incoming_);
      on_submitted(submit_later(frame), frame.size());
    }
    proceed();
  });
  Tag finished_ = step([](bool) {});
};

}  // namespace weir::rpc
