#include "client/src/transport.h"

#include <fmt/core.h>
#include <grpc/grpc.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <atomic>
#include <protozero/exception.hpp>
#include <thread>
#include <utility>

#include "client/src/errors.h"
#include "proto/wire/error.h"
#include "proto/wire/transport.h"

namespace weir::detail {
namespace {

std::shared_ptr<grpc::Channel> make_channel(const std::string& server) {
  grpc::ChannelArguments arguments;
  for (const auto& [name, value] : wire::transport_arguments()) {
    arguments.SetInt(name, value);
  }
  // By default all channels in a process share one connection, and proxy variables redirect it.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_MINIMAL_STACK, 1);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  // A subscriber must be back within a queue's reclaim_grace of the broker's start.
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 200);
  // Despite its name, this is how long one attempt to connect may take.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, 5000);
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 1000);
  return grpc::CreateCustomChannel(server, grpc::InsecureChannelCredentials(), arguments);
}

/// gRPC strings causes together, and the last is the one that helps: "Connection refused".
std::string root_cause(const std::string& message) {
  const std::size_t colon = message.rfind(": ");
  return colon == std::string::npos ? message : message.substr(colon + 2);
}

Error to_error(const grpc::Status& status, const grpc::ClientContext& context,
               const std::string& server) {
  const auto& metadata = context.GetServerTrailingMetadata();
  if (const auto reason = metadata.find(wire::reason_metadata_key); reason != metadata.end()) {
    return {static_cast<Code>(status.error_code()),
            std::string(reason->second.data(), reason->second.size()), status.error_message()};
  }
  switch (status.error_code()) {
    case grpc::StatusCode::UNAVAILABLE:
    case grpc::StatusCode::CANCELLED:
    case grpc::StatusCode::UNKNOWN:
    case grpc::StatusCode::INTERNAL:
    // With no reason, it is gRPC resetting calls at its memory quota. They may have counted.
    case grpc::StatusCode::RESOURCE_EXHAUSTED:
      return make_error(v1::BROKER_UNREACHABLE,
                        fmt::format("no broker answers at {} ({}); check the address, and that "
                                    "`weir serve` is running",
                                    server, root_cause(status.error_message())));
    default:
      return make_error(v1::INVALID_REQUEST,
                        fmt::format("{} refused the call with gRPC status {} ({})", server,
                                    static_cast<int>(status.error_code()), status.error_message()));
  }
}

}  // namespace

/// Shared by every call, which may outlast the transport.
struct Transport::Channels {
  struct Server {
    std::string address;
    grpc::GenericStub stub;
  };

  grpc::CompletionQueue* queue = nullptr;
  std::vector<Server> servers;
  /// Counts the servers that were given up on.
  std::atomic<std::size_t> turn = 0;
};

class Transport::Call final : public Stream, public std::enable_shared_from_this<Call> {
 public:
  Call(std::shared_ptr<Channels> channels, std::weak_ptr<StreamListener> listener)
      : channels_(std::move(channels)), turn_(channels_->turn), listener_(std::move(listener)) {}

  /// The queue of one of the process's network threads, which are started once and never end. gRPC
  /// polls all of a process's sockets together, so with a thread for each client, most frames would
  /// be read by one and handed to another.
  static grpc::CompletionQueue* share_queue() {
    static const auto* const queues = [] {
      constexpr unsigned cores_per_thread = 4;
      // Never undone: shutting gRPC down can block whoever drops the last channel for seconds.
      grpc_init();
      auto* made = new std::vector<grpc::CompletionQueue*>(
          std::max(1U, std::thread::hardware_concurrency() / cores_per_thread));
      for (grpc::CompletionQueue*& queue : *made) {
        queue = new grpc::CompletionQueue();
        std::thread(serve, queue).detach();
      }
      return made;
    }();
    static std::atomic<std::size_t> turn = 0;
    return (*queues)[turn++ % queues->size()];
  }

  void start(const char* method) {
    stream_ = server().stub.PrepareCall(&context_, method, channels_->queue);
    stream_->StartCall(begin(starting_));
  }

  void write(Frame frame) override {
    std::vector<grpc::Slice> slices{wire::to_slice(std::move(frame.head))};
    for (Bytes& part : frame.lent) {
      slices.push_back(wire::lend(part.view, std::move(part.owner)));
    }
    stream_->Write(grpc::ByteBuffer(slices.data(), slices.size()), begin(writing_));
  }

  void finish_writing() override { stream_->WritesDone(begin(closing_)); }

  void cancel() override { context_.TryCancel(); }

 private:
  /// An operation's tag. It keeps the call alive while gRPC has it.
  struct Step {
    void (Call::*on_done)(bool ok);
    std::shared_ptr<Call> call{};
  };

  static void serve(grpc::CompletionQueue* queue) {
    void* tag = nullptr;
    bool ok = false;
    while (queue->Next(&tag, &ok)) {
      Step& step = *static_cast<Step*>(tag);
      const std::shared_ptr<Call> call = std::move(step.call);
      (*call.*step.on_done)(ok);
    }
  }

  Channels::Server& server() { return channels_->servers[turn_ % channels_->servers.size()]; }

  void* begin(Step& step) {
    step.call = shared_from_this();
    return &step;
  }

  void on_started(bool ok) {
    if (!ok) {
      stream_->Finish(&status_, begin(finishing_));
      return;
    }
    stream_->Read(&incoming_, begin(reading_));
    on_written(true);
  }

  /// A failed write needs nothing, since the read fails too.
  void on_written(bool ok) {
    if (const auto listener = listener_.lock(); listener && ok) {
      listener->on_writable();
    }
  }

  void on_closed(bool /*ok*/) {}

  void on_read(bool ok) {
    if (ok && pass_on_frame()) {
      stream_->Read(&incoming_, begin(reading_));
      return;
    }
    if (ok) {
      context_.TryCancel();
      garbled_ = true;
    }
    stream_->Finish(&status_, begin(finishing_));
  }

  bool pass_on_frame() {
    const auto frame = std::make_shared<wire::Frame>(wire::take_frame(incoming_));
    const auto listener = listener_.lock();
    try {
      return listener && listener->on_frame(frame);
    } catch (const protozero::exception&) {
      return false;
    }
  }

  void on_finished(bool /*ok*/) {
    const auto listener = std::exchange(listener_, {}).lock();
    if (!listener) {
      return;
    }
    if (garbled_) {
      status_ = {grpc::StatusCode::INTERNAL, "its answer makes no sense"};
    }
    if (status_.ok()) {
      listener->on_end({});
      return;
    }
    if (status_.error_code() == grpc::StatusCode::UNAVAILABLE) {
      std::size_t failed = turn_;
      channels_->turn.compare_exchange_strong(failed, turn_ + 1);
    }
    listener->on_end(tl::unexpected(to_error(status_, context_, server().address)));
  }

  std::shared_ptr<Channels> channels_;
  std::size_t turn_;
  std::weak_ptr<StreamListener> listener_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
  grpc::ByteBuffer incoming_;
  grpc::Status status_;
  bool garbled_ = false;
  Step starting_{&Call::on_started};
  Step reading_{&Call::on_read};
  Step writing_{&Call::on_written};
  Step closing_{&Call::on_closed};
  Step finishing_{&Call::on_finished};
};

Transport::Transport(const std::vector<std::string>& servers)
    : channels_(std::make_shared<Channels>()) {
  channels_->queue = Call::share_queue();
  for (const std::string& address : servers) {
    channels_->servers.push_back({address, grpc::GenericStub(make_channel(address))});
  }
}

std::shared_ptr<Stream> Transport::open(const char* method,
                                        std::weak_ptr<StreamListener> listener) {
  auto call = std::make_shared<Call>(channels_, std::move(listener));
  call->start(method);
  return call;
}

}  // namespace weir::detail
