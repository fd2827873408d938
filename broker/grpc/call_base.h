#pragma once

#include <memory>
#include <utility>
#include <variant>
#include <vector>

#include "broker/grpc/call.h"
#include "proto/wire/limits.h"

namespace weir::rpc {

/// A stream is not read while it has this much unanswered and unsent.
inline constexpr std::size_t stream_backlog_bytes = 24 * wire::mib;

[[nodiscard]] tl::unexpected<v1::Error> too_many_unread();

/// Null for any command but `Ask`.
[[nodiscard]] Result<Seats::Seat> seat_to_ask(Site& site, const core::Command& command);

/// Hands a frame to gRPC without copying it.
void add_slices(Encoded frame, std::vector<grpc::Slice>& slices);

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

  /// The same for a stream, which takes a seat. Until it names its namespace it waits in the
  /// default one, so that it is told of a stop.
  Result<> open_stream(Seats::Seat& seat);

  /// Takes the first frame to the namespace that it names. It ends with `run`.
  void enter();

  /// For a stream's frames after the first.
  Result<> submit_later(wire::Frame& frame);
  /// Refuses a request that names another namespace than the call's.
  Result<Request> decode_here(wire::Frame& frame, Codec::Decode decoder) const;
  [[nodiscard]] runtime::Resident& space() const { return *space_; }

  Result<> tell(const core::Command& command) { return space_->submit(id_, command); }

  /// Tells the core, once, that a caller whose command lingers has gone.
  void leave(bool abandoning) {
    if (std::exchange(lingering_, false)) {
      // A core that is not serving has no callers.
      static_cast<void>(tell(core::Leave{abandoning}));
    }
  }

  void detach() {
    if (space_) {
      space_->detach(id_);
    }
  }

  Result<Encoded> encode(const Codec& codec, core::Reply& reply) const;

  /// Whether the namespace took the first frame, and that frame's size.
  virtual void on_entered(const Result<>& taken, std::size_t frame_bytes) = 0;
  virtual void on_done(bool cancelled) = 0;
  /// Gives the namespace one of the client's requests.
  virtual Result<> submit(Request& request);

  Site& site_;
  const Codec& codec_;
  grpc::ServerContext context_;
  grpc::ByteBuffer incoming_;
  Outflow::Account account_{site_.outflow, context_};

 private:
  std::shared_ptr<runtime::Resident> space_;
  /// The loop that the call has moved to, if it has. Only the completion queue's thread uses it.
  runtime::Loop* away_ = nullptr;
  core::CallerId id_{};
  bool lingering_ = false;
  int outstanding_ = 0;
  Tag done_ = step([this](bool) {
    detach();
    account_.close();
    on_done(context_.IsCancelled());
  });
};

}  // namespace weir::rpc
