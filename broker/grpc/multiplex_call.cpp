#include <deque>
#include <utility>
#include <vector>

#include "broker/grpc/duplex_call.h"

namespace weir::rpc {
namespace {

/// A stream of independent calls. Each is a caller of its own, so none waits for another.
class MultiplexCall final : public DuplexCall {
 public:
  MultiplexCall(Site& site, const Codec& codec, const AcceptStream& accept)
      : DuplexCall(site, codec, accept, serve_multiplex) {}

 private:
  /// One of those calls. A namespace may still point to it after its reply, so it is only reused.
  struct Leg final : runtime::Caller {
    explicit Leg(MultiplexCall& stream) : owner(stream) {}
    void on_reply(core::Reply reply) override { owner.conclude(*this, std::move(reply)); }
    void flush() override { owner.proceed(); }

    MultiplexCall& owner;
    std::uint64_t id = 0;
    int field = 0;
    core::CallerId caller{};
    bool open = false;
    /// Of a request that waits for replies.
    Seats::Seat seat;
  };

  Result<> submit(Request& request) override {
    for (const auto& [id, field, encoded] : request.calls) {
      if (const Result<> started = start(id, field, encoded); !started) {
        answer(id, field, wire::pass_on(started));
      }
    }
    return {};
  }

  Result<> start(std::uint64_t id, int field, std::string_view encoded) {
    const Codec* codec = multiplexed_codec(field);
    if (codec == nullptr) {
      return wire::refuse(v1::INVALID_REQUEST, "a call needs one of transact, ask and get_entry");
    }
    if (legs_.size() - idle_.size() == wire::max_multiplexed_calls) {
      return wire::refuse(v1::BROKER_BUSY, "{} calls of this stream are unanswered; try again soon",
                          wire::max_multiplexed_calls);
    }
    wire::Frame frame({encoded}, nullptr);
    const Result<Request> request = decode_here(frame, codec->decode);
    Result<Seats::Seat> seat = request.and_then(
        [&](const Request& decoded) { return seat_to_ask(site_, decoded.command); });
    if (!seat) {
      return wire::pass_on(seat);
    }
    if (idle_.empty()) {
      idle_.push_back(&legs_.emplace_back(*this));
    }
    Leg& leg = *idle_.back();
    idle_.pop_back();
    leg.id = id;
    leg.field = field;
    leg.caller = space().attach(leg);
    leg.open = true;
    leg.seat = std::move(*seat);
    Result<> taken = space().submit(leg.caller, request->command);
    if (!taken) {
      close(leg);
    }
    return taken;
  }

  void conclude(Leg& leg, core::Reply reply) {
    close(leg);
    answer(leg.id, leg.field, encode(*multiplexed_codec(leg.field), reply));
  }

  void close(Leg& leg) {
    space().detach(leg.caller);
    leg.open = false;
    leg.seat.reset();
    idle_.push_back(&leg);
  }

  void answer(std::uint64_t id, int field, Result<Encoded> response) {
    if (gathered_.size() + (response ? response->size() : response.error().ByteSizeLong()) >
        wire::mib) {
      seal();
    }
    append_answer(gathered_, id, field, std::move(response));
  }

  void seal() {
    if (!gathered_.bytes.empty()) {
      account_.add(gathered_);
      unsent_bytes_ += gathered_.size();
      unsent_.push_back(std::exchange(gathered_, {}));
    }
  }

  void on_submitted(const Result<>& taken, std::size_t /*frame_bytes*/) override {
    if (!taken) {
      end(taken.error());
    }
  }

  /// The stream itself hears only that its namespace has stopped.
  void on_reply(core::Reply reply) override { end(std::get<v1::Error>(reply)); }
  void flush() override { proceed(); }

  void proceed() override {
    if (over_) {
      return;
    }
    if (!writing_) {
      seal();
    }
    if (!writing_ && !unsent_.empty()) {
      std::vector<grpc::Slice> slices;
      unsent_bytes_ -= unsent_.front().size();
      add_slices(std::move(unsent_.front()), slices);
      unsent_.pop_front();
      writing_ = true;
      stream_.Write(grpc::ByteBuffer(slices.data(), slices.size()), begin(written_));
    }
    if (ending_ && !writing_ && idle_.size() == legs_.size()) {
      finish();
    } else if (!ending_ && !reading_ && unsent_bytes_ < stream_backlog_bytes) {
      read();
    }
  }

  void on_done(bool /*cancelled*/) override {
    over_ = true;
    unsent_.clear();
    for (Leg& leg : legs_) {
      if (leg.open) {
        static_cast<void>(space().submit(leg.caller, core::Leave{}));
        close(leg);
      }
    }
  }

  bool writing_ = false;
  std::deque<Leg> legs_;
  std::vector<Leg*> idle_;
  Encoded gathered_;
  std::deque<Encoded> unsent_;
  std::size_t unsent_bytes_ = 0;

  Tag written_ = step([this](bool ok) {
    writing_ = false;
    account_.sent(1);
    over_ = over_ || !ok;
    proceed();
  });
};

}  // namespace

void serve_multiplex(Site& site, const Codec& codec, const AcceptStream& accept) {
  new MultiplexCall(site, codec, accept);
}

}  // namespace weir::rpc
