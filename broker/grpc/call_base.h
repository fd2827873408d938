#pragma once

#include <memory>
#include <utility>
#include <variant>
#include <vector>

#include "broker/grpc/call.h"
#include "proto/wire/limits.h"

namespace weir::rpc {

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

  /// Until a stream names its namespace it waits in the default one, so that it is told of a stop.
  void wait_in_default() {
    space_ = site_.directory.find(wire::default_namespace).value();
    id_ = space_->attach(*this);
  }

  /// Takes the first frame to the namespace that it names. It ends with `run`.
  void enter();

  /// For a stream's frames after the first.
  Result<> submit_later(wire::Frame& frame);

  Result<> tell(const core::Command& command) { return space_->submit(id_, command); }

  /// Tells the core, once, that its consumer has gone.
  void leave(bool abandoning) {
    if (std::exchange(consuming_, false)) {
      // A core that is not serving has no consumers.
      static_cast<void>(tell(core::Leave{abandoning}));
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
  /// Sees each of the client's commands before the namespace does.
  virtual void on_command(core::Command& command) = 0;

  Site& site_;
  const Codec& codec_;
  grpc::ServerContext context_;
  grpc::ByteBuffer incoming_;
  Outflow::Account account_{site_.outflow, context_};

 private:
  Result<> submit(core::Command& command);

  std::shared_ptr<runtime::Resident> space_;
  /// The loop that the call has moved to, if it has. Only the completion queue's thread uses it.
  runtime::Loop* away_ = nullptr;
  core::CallerId id_{};
  bool consuming_ = false;
  int outstanding_ = 0;
  Tag done_ = step([this](bool) {
    detach();
    account_.close();
    on_done(context_.IsCancelled());
  });
};

}  // namespace weir::rpc
