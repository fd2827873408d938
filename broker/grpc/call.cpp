#include "broker/grpc/call.h"

#include <absl/strings/str_replace.h>

#include <deque>
#include <memory>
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

Result<Request> decode(wire::Frame& frame, Codec::Decode decoder) {
  try {
    return decoder(frame);
  } catch (const protozero::exception&) {
    return wire::refuse(v1::INVALID_REQUEST, "the request is not well-formed Protobuf");
  }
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
  virtual ~Call() {
    // A server that is stopping waits at home for the last call.
    if (--site_.calls == 0) {
      site_.directory.home().post([] {});
    }
  }

  /// Makes a tag that runs `handle` on the call's thread.
  template <typename Handle>
  Tag step(Handle handle) {
    return [this, handle](bool ok) { run([handle, ok] { handle(ok); }); };
  }

  /// Runs `task` on the call's thread, and counts out the tag that led to it. Only the completion
  /// queue's thread calls this, and must not touch the call afterwards.
  template <typename Task>
  void run(const Task& task) {
    const auto counted = [this, task] {
      task();
      if (--outstanding_ == 0) {
        delete this;
      }
    };
    if (away_ == nullptr) {
      counted();
    } else {
      away_->post(counted);
    }
  }

  Tag* begin(Tag& tag) {
    ++outstanding_;
    return &tag;
  }

  /// gRPC reports the end only of a call that it has started.
  void started() { begin(done_); }

  /// Until a stream names its namespace it waits in the default one, so that it is told of a stop.
  void wait_in_default() {
    space_ = site_.directory.find(wire::default_namespace).value();
    id_ = space_->attach(*this);
  }

  /// Takes the first frame to the namespace that it names. It ends with `run`.
  void enter() {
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

  /// For a stream's frames after the first.
  Result<> submit_later(wire::Frame& frame) {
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

  /// Tells the core, once, that its consumer has gone.
  void leave(bool abandoning) {
    if (std::exchange(consuming_, false)) {
      // A core that is not serving has no consumers.
      static_cast<void>(space_->submit(id_, core::Leave{abandoning}));
    }
  }

  void detach() {
    if (space_) {
      space_->detach(id_);
    }
  }

  Result<Encoded> encode(core::Reply& reply) const {
    if (auto* error = std::get_if<v1::Error>(&reply)) {
      return tl::unexpected(std::move(*error));
    }
    return codec_.encode(reply);
  }

  /// Whether the namespace took the first frame, and that frame's size.
  virtual void on_entered(const Result<>& taken, std::size_t frame_bytes) = 0;
  virtual void on_done(bool cancelled) = 0;

  Site& site_;
  const Codec& codec_;
  grpc::ServerContext context_;
  grpc::ByteBuffer incoming_;
  /// A subscriber's, if it set it.
  std::uint64_t prefetch_bytes_ = 0;

 private:
  Result<> submit(core::Command& command) {
    if (auto* subscribe = std::get_if<core::Subscribe>(&command)) {
      subscribe->address = address_of(context_);
      prefetch_bytes_ = subscribe->start.prefetch_bytes();
    }
    consuming_ = consuming_ || std::holds_alternative<core::Subscribe>(command) ||
                 std::holds_alternative<v1::ReceiveRequest>(command);
    return space_->submit(id_, command);
  }

  std::shared_ptr<runtime::Resident> space_;
  /// The loop that the call has moved to, if it has. Only the completion queue's thread uses it.
  runtime::Loop* away_ = nullptr;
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
  void on_entered(const Result<>& taken, std::size_t /*frame_bytes*/) override {
    if (!taken) {
      on_reply(taken.error());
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

  void on_entered(const Result<>& taken, std::size_t frame_bytes) override {
    reading_ = false;
    on_submitted(taken, frame_bytes);
    proceed();
  }

  void on_submitted(const Result<>& taken, std::size_t frame_bytes) {
    if (!taken) {
      end(taken.error());
      return;
    }
    unanswered_.push_back(frame_bytes + frame_overhead_bytes);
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
      status_ = status_of(context_, error);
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
      wait_in_default();
      reading_ = true;
      stream_.Read(&incoming_, begin(first_read_));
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
    ending_ = ending_ || !ok;
    if (!ending_ && !over_) {
      wire::Frame frame = wire::take_frame(incoming_);
      on_submitted(submit_later(frame), frame.size());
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

grpc::Status status_of(grpc::ServerContext& context, const v1::Error& error) {
  context.AddTrailingMetadata(wire::reason_metadata_key, v1::Reason_Name(error.reason()));
  return {static_cast<grpc::StatusCode>(error.code()), error.message()};
}

void serve_unary(Site& site, const Codec& codec, const AcceptUnary& accept) {
  new UnaryCall(site, codec, accept);
}

void serve_streams(Site& site, const Codec& codec, const AcceptStream& accept) {
  new StreamCall(site, codec, accept);
}

}  // namespace weir::rpc
