#include "broker/grpc/call.h"

#include <absl/strings/str_replace.h>

#include <deque>
#include <optional>
#include <protozero/exception.hpp>
#include <utility>
#include <vector>

#include "proto/wire/limits.h"
#include "proto/wire/text.h"
#include "proto/wire/transport.h"

namespace weir::rpc {
namespace {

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

/// gRPC gives a URI, such as `ipv6:%5B::1%5D:50000`.
std::string address_of(const grpc::ServerContext& context) {
  const std::string peer = context.peer();
  return absl::StrReplaceAll(peer.substr(peer.find(':') + 1), {{"%5B", "["}, {"%5D", "]"}});
}

/// What unary calls and streams have in common. A call owns itself, and goes when gRPC has handed
/// back its last tag.
class Call : public runtime::Caller {
 public:
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

 protected:
  Call(Site& site, const Codec& codec) : site_(site), codec_(codec) {
    ++site_.calls;
    context_.AsyncNotifyWhenDone(&done_);
  }
  virtual ~Call() { --site_.calls; }

  /// Makes a tag that counts itself out after running `handle`.
  template <typename Handle>
  Tag step(Handle handle) {
    return [this, handle](bool ok) {
      handle(ok);
      if (--outstanding_ == 0) {
        delete this;
      }
    };
  }

  Tag* begin(Tag& tag) {
    ++outstanding_;
    return &tag;
  }

  /// gRPC reports the end only of a call that it has started.
  void started() {
    begin(done_);
    id_ = site_.space.attach(*this);
  }

  Result<> submit(wire::Frame& frame, Codec::Decode decode) {
    Result<Request> request;
    try {
      request = decode(frame);
    } catch (const protozero::exception&) {
      return wire::refuse(v1::INVALID_REQUEST, "the request is not well-formed Protobuf");
    }
    if (!request) {
      return wire::pass_on(request);
    }
    auto& [name, command] = *request;
    if (!name.empty() && name != site_.space.name()) {
      return wire::refuse(v1::NAMESPACE_NOT_FOUND, "there is no namespace named {}; use {}",
                          wire::quote(name), wire::quote(site_.space.name()));
    }
    if (auto* subscribe = std::get_if<core::Subscribe>(&command)) {
      subscribe->address = address_of(context_);
      prefetch_bytes_ = subscribe->start.prefetch_bytes();
    }
    consuming_ = consuming_ || std::holds_alternative<core::Subscribe>(command) ||
                 std::holds_alternative<v1::ReceiveRequest>(command);
    return site_.space.submit(id_, command, site_.clock.now());
  }

  /// Tells the core, once, that its consumer has gone.
  void leave(bool abandoning) {
    if (std::exchange(consuming_, false)) {
      // A core that is not serving has no consumers.
      static_cast<void>(site_.space.submit(id_, core::Leave{abandoning}, site_.clock.now()));
    }
  }

  void detach() { site_.space.detach(id_); }

  Result<Encoded> encode(core::Reply& reply) const {
    if (auto* error = std::get_if<v1::Error>(&reply)) {
      return tl::unexpected(std::move(*error));
    }
    return codec_.encode(reply);
  }

  grpc::Status status_of(const v1::Error& error) {
    context_.AddTrailingMetadata(wire::reason_metadata_key, v1::Reason_Name(error.reason()));
    return {static_cast<grpc::StatusCode>(error.code()), error.message()};
  }

  virtual void on_done(bool cancelled) = 0;

  Site& site_;
  const Codec& codec_;
  grpc::ServerContext context_;
  grpc::ByteBuffer incoming_;
  /// A subscriber's, if it set it.
  std::uint64_t prefetch_bytes_ = 0;

 private:
  core::CallerId id_{};
  bool consuming_ = false;
  int outstanding_ = 0;
  Tag done_ = step([this](bool) {
    detach();
    on_done(context_.IsCancelled());
  });
};

class UnaryCall final : public Call {
 public:
  UnaryCall(Site& site, const Codec& codec, const AcceptUnary& accept)
      : Call(site, codec), accept_(accept) {
    accept_(&context_, &incoming_, &writer_, begin(accepted_));
  }

 private:
  void on_accepted() {
    serve_unary(site_, codec_, accept_);
    started();
    wire::Frame frame = wire::take_frame(incoming_);
    if (Result<> taken = submit(frame, codec_.decode); !taken) {
      on_reply(std::move(taken.error()));
    }
  }

  void on_reply(core::Reply reply) override {
    detach();
    if (Result<Encoded> response = encode(reply)) {
      std::vector<grpc::Slice> slices;
      add_slices(std::move(*response), slices);
      writer_.Finish(grpc::ByteBuffer(slices.data(), slices.size()), grpc::Status::OK,
                     begin(finished_));
    } else {
      writer_.FinishWithError(status_of(response.error()), begin(finished_));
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
  Tag accepted_ = step([this](bool ok) {
    if (ok) {
      on_accepted();
    }
  });
  Tag finished_ = step([](bool) {});
};

class StreamCall final : public Call {
 public:
  StreamCall(Site& site, const Codec& codec, const AcceptStream& accept)
      : Call(site, codec), accept_(accept) {
    accept_(&context_, &stream_, begin(accepted_));
  }

 private:
  struct Unsent {
    Encoded frame;
    bool joins_next = false;
  };

  /// What a waiting frame takes besides its bytes.
  static constexpr std::size_t frame_overhead_bytes = 512;

  void on_read() {
    wire::Frame frame = wire::take_frame(incoming_);
    const auto decode = std::exchange(first_, false) ? codec_.decode : codec_.decode_later;
    if (const Result<> taken = submit(frame, decode); !taken) {
      end(taken.error());
      return;
    }
    unanswered_.push_back(frame.size() + frame_overhead_bytes);
    backlog_bytes_ += unanswered_.back();
  }

  void on_reply(core::Reply reply) override { replies_.push_back(std::move(reply)); }

  void flush() override {
    for (core::Reply& reply : std::exchange(replies_, {})) {
      queue(reply);
    }
    proceed();
  }

  void queue(core::Reply& reply) {
    const bool pushed = std::holds_alternative<core::Delivered>(reply) ||
                        std::holds_alternative<core::Dropped>(reply) ||
                        std::holds_alternative<v1::Breaker>(reply);
    if (pushed && ending_) {
      return;
    }
    if (Result<Encoded> frame = encode(reply)) {
      if (!pushed) {
        backlog_bytes_ -= unanswered_.front();
        unanswered_.pop_front();
      }
      backlog_bytes_ += frame->size() + frame_overhead_bytes;
      unsent_.push_back({std::move(*frame), std::holds_alternative<core::Settled>(reply) ||
                                                std::holds_alternative<core::Dropped>(reply)});
    } else {
      unanswered_.clear();
      end(frame.error());
    }
  }

  /// The stream ends with this error once what came before it is answered.
  void end(const v1::Error& error) {
    ending_ = true;
    if (status_.ok()) {
      status_ = status_of(error);
    }
    leave(true);
  }

  /// Starts whichever of reading, writing and finishing can start.
  void proceed() {
    // A client that does not read its responses is not read from, which bounds both directions.
    constexpr std::size_t backlog_limit_bytes = 24 * wire::mib;
    if (over_) {
      return;
    }
    if (!writing_ && !unsent_.empty()) {
      write();
    }
    if (!reading_ && !ending_ && backlog_bytes_ < backlog_limit_bytes + prefetch_bytes_) {
      reading_ = true;
      stream_.Read(&incoming_, begin(read_));
    }
    if (!writing_ && ending_ && unanswered_.empty()) {
      over_ = true;
      detach();
      stream_.Finish(status_, begin(finished_));
    }
  }

  /// Every frame costs both ends several system calls, so a subscriber's small replies go in one
  /// with the deliveries that follow them. Joining encoded messages merges them.
  void write() {
    std::vector<grpc::Slice> parts;
    std::size_t bytes = 0;
    for (bool join = true; join && !unsent_.empty(); unsent_.pop_front()) {
      auto& [frame, joins_next] = unsent_.front();
      if (!parts.empty() && bytes + frame.size() > wire::stock_frame_bytes) {
        break;
      }
      join = joins_next;
      bytes += frame.size();
      backlog_bytes_ -= frame.size() + frame_overhead_bytes;
      add_slices(std::move(frame), parts);
    }
    writing_ = true;
    stream_.Write(grpc::ByteBuffer(parts.data(), parts.size()), begin(written_));
  }

  void on_done(bool cancelled) override {
    over_ = true;
    // Only now does gRPC tell a stream that was closed from one that broke.
    leave(cancelled);
  }

  const AcceptStream& accept_;
  FrameStream stream_{&context_};
  bool first_ = true;
  bool reading_ = false;
  bool writing_ = false;
  bool ending_ = false;
  bool over_ = false;
  grpc::Status status_;
  /// The size of each request that awaits its answer.
  std::deque<std::size_t> unanswered_;
  /// Encoded only when flushed, so that a large frame of deliveries holds up no earlier confirm.
  std::vector<core::Reply> replies_;
  std::deque<Unsent> unsent_;
  std::size_t backlog_bytes_ = 0;

  Tag accepted_ = step([this](bool ok) {
    if (ok) {
      serve_streams(site_, codec_, accept_);
      started();
      proceed();
    }
  });
  Tag read_ = step([this](bool ok) {
    reading_ = false;
    ending_ = ending_ || !ok;
    if (!ending_ && !over_) {
      on_read();
    }
    proceed();
  });
  Tag written_ = step([this](bool ok) {
    writing_ = false;
    over_ = over_ || !ok;
    proceed();
  });
  Tag finished_ = step([](bool) {});
};

}  // namespace

void serve_unary(Site& site, const Codec& codec, const AcceptUnary& accept) {
  new UnaryCall(site, codec, accept);
}

void serve_streams(Site& site, const Codec& codec, const AcceptStream& accept) {
  new StreamCall(site, codec, accept);
}

}  // namespace weir::rpc
