#include <absl/strings/str_replace.h>

#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "broker/core/consumer.h"
#include "broker/grpc/duplex_call.h"

namespace weir::rpc {
namespace {

/// gRPC gives a URI, such as `ipv6:%5B::1%5D:50000`.
std::string address_of(const grpc::ServerContext& context) {
  const std::string peer = context.peer();
  return absl::StrReplaceAll(peer.substr(peer.find(':') + 1), {{"%5B", "["}, {"%5D", "]"}});
}

class StreamCall final : public DuplexCall {
 public:
  StreamCall(Site& site, const Codec& codec, const AcceptStream& accept)
      : DuplexCall(site, codec, accept, serve_streams) {}

 private:
  struct Unsent {
    Encoded frame;
    bool joins_next = false;
  };

  /// What a waiting frame takes besides its bytes.
  static constexpr std::size_t frame_overhead_bytes = 512;
  /// Stands in `unanswered_` for a request that the client did not make.
  static constexpr std::size_t own_request = 0;

  [[nodiscard]] bool ends_with_requests() const override { return !watching_; }

  Result<> submit(Request& request) override {
    core::Command& command = request.command;
    watching_ = watching_ || std::holds_alternative<v1::WatchRequest>(command);
    if (auto* subscribe = std::get_if<core::Subscribe>(&command)) {
      subscribe->address = address_of(context_);
      prefetch_ = subscribe->prefetch.value_or(core::Terms().prefetch);
      prefetch_bytes_ = subscribe->start.prefetch_bytes();
    } else if (auto* settle = std::get_if<core::Settle>(&command);
               settle != nullptr && settle->prefetch) {
      prefetch_ = settle->prefetch;
      // One that is out of range goes on, to be refused.
      settle->prefetch = paused_ && *prefetch_ <= wire::max_prefetch ? 0 : *prefetch_;
    }
    return Call::submit(request);
  }

  void on_submitted(const Result<>& taken, std::size_t frame_bytes) override {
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
    const bool changed = std::holds_alternative<core::Changed>(reply);
    const bool pushed = changed || std::holds_alternative<core::Delivered>(reply) ||
                        std::holds_alternative<core::Dropped>(reply) ||
                        std::holds_alternative<core::Demand>(reply) ||
                        std::holds_alternative<v1::Breaker>(reply);
    if (changed && (backlog_bytes_ > stream_backlog_bytes || account_.crowds())) {
      end(wire::make_error(v1::BROKER_BUSY,
                           "the watch has fallen too far behind; watch again, and read afresh what "
                           "you need"));
    }
    if (pushed && ending_) {
      return;
    }
    if (std::holds_alternative<core::Settled>(reply) && unanswered_.front() == own_request) {
      unanswered_.pop_front();
    } else if (Result<Encoded> frame = encode(codec_, reply)) {
      account_.add(*frame);
      if (!pushed) {
        backlog_bytes_ -= unanswered_.front();
        unanswered_.pop_front();
      }
      backlog_bytes_ += frame->size() + frame_overhead_bytes;
      unsent_.push_back({std::move(*frame), changed ||
                                                std::holds_alternative<core::Settled>(reply) ||
                                                std::holds_alternative<core::Dropped>(reply)});
    } else {
      unanswered_.clear();
      end(frame.error());
    }
  }

  void proceed() override {
    if (over_) {
      return;
    }
    if (writing_ == 0 && !unsent_.empty()) {
      write();
    }
    pace_deliveries();
    const bool to_read = !reading_ && !read_all_ && pace_requests();
    if (writing_ == 0 && ending_ && unanswered_.empty()) {
      finish();
    } else if (to_read) {
      read();
    }
  }

  /// While responses crowd memory, a subscriber gets no more until it has taken those that it has.
  void pace_deliveries() {
    if (prefetch_ && !ending_ && paused_ != account_.crowds()) {
      paused_ = !paused_;
      if (tell(core::Settle{.prefetch = paused_ ? 0 : *prefetch_, .from_client = false})) {
        unanswered_.push_back(own_request);
      }
    }
  }

  /// Whether to read another. A stream that is ending drops them, or gRPC would keep them.
  bool pace_requests() {
    // A client that does not read its responses is not read from, which bounds both directions.
    const bool publishing = !prefetch_ && !watching_;
    if (ending_ || (backlog_bytes_ < stream_backlog_bytes + prefetch_bytes_ &&
                    !(publishing && account_.crowds()))) {
      held_back_.reset();
      return true;
    }
    if (publishing && !held_back_) {
      held_back_ = site_.held_back.take();
      if (!held_back_) {
        end(wire::make_error(v1::BROKER_BUSY,
                             "this stream and many others are far ahead of their answers; open "
                             "another soon, and send again what was not answered"));
      }
    }
    return ending_;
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
      ++writing_;
    }
    stream_.Write(grpc::ByteBuffer(parts.data(), parts.size()), begin(written_));
  }

  void on_done(bool cancelled) override {
    over_ = true;
    // A write to a frozen client can keep the call for much longer.
    unsent_.clear();
    held_back_.reset();
    // Only now does gRPC tell a stream that was closed from one that broke. One that we ended
    // may only be behind a slow link, which must not cost its messages an attempt.
    leave(cancelled && !account_.swept());
  }

  /// A watcher has nothing more to say, and may close its side at once.
  bool watching_ = false;
  /// How many frames the write in flight has.
  std::size_t writing_ = 0;
  /// The size of each request that awaits its answer.
  std::deque<std::size_t> unanswered_;
  /// Encoded only when flushed, so that a large frame of deliveries holds up no earlier confirm.
  std::vector<core::Reply> replies_;
  std::deque<Unsent> unsent_;
  std::size_t backlog_bytes_ = 0;
  Seats::Seat held_back_;
  /// What a subscriber asked for. The core has zero instead while it is paused.
  std::optional<std::uint32_t> prefetch_;
  bool paused_ = false;
  /// A subscriber's, if it set it.
  std::uint64_t prefetch_bytes_ = 0;

  Tag written_ = step([this](bool ok) {
    account_.sent(std::exchange(writing_, 0));
    over_ = over_ || !ok;
    proceed();
  });
};

}  // namespace

void serve_streams(Site& site, const Codec& codec, const AcceptStream& accept) {
  new StreamCall(site, codec, accept);
}

}  // namespace weir::rpc
