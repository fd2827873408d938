#include "broker/grpc/server.h"

#include <grpcpp/alarm.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <algorithm>
#include <deque>
#include <mutex>
#include <optional>
#include <thread>
#include <type_traits>
#include <utility>

#include "broker/grpc/backups.h"
#include "broker/grpc/call.h"
#include "broker/grpc/codecs.h"
#include "broker/grpc/directory_calls.h"
#include "broker/grpc/health.h"
#include "broker/grpc/listener.h"
#include "proto/wire/transport.h"
#include "weir/v1/admin.grpc.pb.h"
#include "weir/v1/broker.grpc.pb.h"
#include "weir/v1/bucket.grpc.pb.h"
#include "weir/v1/namespaces.grpc.pb.h"
#include "weir/v1/schedule.grpc.pb.h"

namespace weir::rpc {
namespace {

/// Bounds what gRPC takes before the broker sees a request.
void limit_intake(grpc::ServerBuilder& builder) {
  // gRPC gathers a whole frame before it looks at the size, and only this stops it. At the quota it
  // closes idle connections and then resets calls of each connection in turn, whoever is to blame,
  // so the broker's other limits are set to act first.
  constexpr std::size_t arriving_bytes = 384 * wire::mib;
  // Each call of the health and reflection services holds a thread.
  constexpr int most_threads = 256;
  builder.SetResourceQuota(
      grpc::ResourceQuota().Resize(arriving_bytes).SetMaxThreads(most_threads));
  // gRPC would inflate a frame to a thousand times its size, outside the quota.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0);
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, wire::dead_peer_ms);
}

}  // namespace

/// A generated service whose calls arrive as raw frames.
template <typename Generated>
class RawService : public Generated::AsyncService {
 public:
  void serve(Site& site, grpc::ServerCompletionQueue* queue) {
    const auto* service = google::protobuf::DescriptorPool::generated_pool()->FindServiceByName(
        Generated::service_full_name());
    for (int i = 0; i < service->method_count(); ++i) {
      const std::string& method = service->method(i)->name();
      if constexpr (std::is_same_v<Generated, v1::Namespaces>) {
        serve_directory(site, method, accept_unary(i, queue));
      } else if (method == "Multiplex") {
        serve_multiplex(site, codec_for(method), accept_stream(i, queue));
      } else if (service->method(i)->client_streaming()) {
        serve_streams(site, codec_for(method), accept_stream(i, queue));
      } else {
        serve_unary(site, codec_for(method), accept_unary(i, queue));
      }
    }
  }

 private:
  const AcceptUnary& accept_unary(int method, grpc::ServerCompletionQueue* queue) {
    return unary_.emplace_back([=, this](auto* context, auto* request, auto* writer, Tag* tag) {
      this->RequestAsyncUnary(method, context, request, writer, queue, queue, tag);
    });
  }

  const AcceptStream& accept_stream(int method, grpc::ServerCompletionQueue* queue) {
    return streams_.emplace_back([=, this](auto* context, auto* stream, Tag* tag) {
      this->RequestAsyncBidiStreaming(method, context, stream, queue, queue, tag);
    });
  }

  std::deque<AcceptUnary> unary_;
  std::deque<AcceptStream> streams_;
};

class Server::Parts {
 public:
  Parts(std::unique_ptr<storage::Backend> own_store, const core::Budgets& budgets)
      : directory(*own_store, budgets, std::thread::hardware_concurrency(), [this] { wake(); }),
        store(std::move(own_store)) {}

  /// Any thread may call.
  void wake() {
    const std::lock_guard lock(alarm_mutex);
    if (!std::exchange(alarm_set, true)) {
      alarm.Set(queue.get(), gpr_inf_past(GPR_CLOCK_MONOTONIC), &alarm_rang);
    }
  }

  /// Handles the next event, if one comes before the loop's next turn is due, and takes that turn.
  void step() {
    // gRPC rounds any other deadline up to a millisecond. With this one it still looks at sockets.
    const gpr_timespec deadline =
        patience == core::Duration::zero()
            ? gpr_inf_past(GPR_CLOCK_MONOTONIC)
            : gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                           gpr_time_from_micros(patience.count(), GPR_TIMESPAN));
    void* tag = nullptr;
    bool ok = false;
    const bool idle = queue->AsyncNext(&tag, &ok, deadline) != grpc::CompletionQueue::GOT_EVENT;
    if (!idle) {
      (*static_cast<Tag*>(tag))(ok);
    }
    patience = directory.home().turn(idle);
    patience = std::min(patience, site.outflow.sweep());
  }

  void shut_down() {
    listener.reset();
    // Shutdown blocks until calls have ended, and they need this thread for that. One whose client
    // does not read is cancelled at the deadline.
    constexpr std::chrono::seconds grace{1};
    std::jthread ending(
        [this, grace] { server->Shutdown(std::chrono::system_clock::now() + grace); });
    while (site.calls != 0) {
      step();
    }
    ending.join();
    directory.join();
    backups.close();
    store.reset();
    {
      const std::lock_guard lock(alarm_mutex);
      alarm_set = true;
    }
    queue->Shutdown();
    void* tag = nullptr;
    for (bool ok = false; queue->Next(&tag, &ok);) {
    }
  }

  runtime::Directory directory;
  std::unique_ptr<storage::Backend> store;
  Site site{directory, Outflow([this] { wake(); })};
  /// How long the next step may wait for an event.
  core::Duration patience{};

  RawService<v1::Broker> broker;
  RawService<v1::Admin> admin;
  RawService<v1::Buckets> buckets;
  RawService<v1::Schedules> schedules;
  RawService<v1::Namespaces> namespaces;
  Health health{*store};
  Backups backups{*store};
  std::unique_ptr<grpc::ServerCompletionQueue> queue;
  std::unique_ptr<grpc::Server> server;
  std::optional<Listener> listener;

  std::mutex alarm_mutex;
  /// Also true once there is no queue to wake.
  bool alarm_set = false;
  grpc::Alarm alarm;
  Tag alarm_rang = [this](bool) {
    const std::lock_guard lock(alarm_mutex);
    alarm_set = false;
  };
};

Server::Server(std::unique_ptr<storage::Backend> store, const core::Budgets& budgets)
    : parts_(std::make_unique<Parts>(std::move(store), budgets)) {}

Server::~Server() = default;

int Server::listen(const std::string& address) {
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  Listener& listener = parts_->listener.emplace(address);
  if (listener.port() == 0) {
    return 0;
  }
  grpc::ServerBuilder builder;
  using Acceptor = grpc::experimental::ExternalConnectionAcceptor;
  const std::shared_ptr<Acceptor> acceptor = builder.experimental().AddExternalConnectionAcceptor(
      grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
      grpc::InsecureServerCredentials());
  for (const auto& [name, value] : wire::transport_arguments()) {
    builder.AddChannelArgument(name, value);
  }
  limit_intake(builder);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  builder.RegisterService(&parts_->broker);
  builder.RegisterService(&parts_->admin);
  builder.RegisterService(&parts_->buckets);
  builder.RegisterService(&parts_->schedules);
  builder.RegisterService(&parts_->namespaces);
  builder.RegisterService(&parts_->health);
  builder.RegisterService(&parts_->backups);
  parts_->queue = builder.AddCompletionQueue();
  parts_->server = builder.BuildAndStart();
  if (!parts_->server) {
    return 0;
  }
  listener.start([acceptor](int descriptor) {
    Acceptor::NewConnectionParameters connection;
    connection.fd = descriptor;
    acceptor->HandleNewConnection(&connection);
  });
  return listener.port();
}

tl::expected<void, std::string> Server::run(const std::function<void()>& on_ready) {
  Parts& parts = *parts_;
  bool was_ready = false;
  parts.directory.start();
  for (bool serving = false; !parts.directory.stopped();) {
    parts.step();
    if (std::exchange(serving, parts.directory.serving()) != parts.directory.serving()) {
      parts.health.set_serving(serving);
    }
    // Until now gRPC has kept early calls waiting, which suits them better than a refusal.
    if (serving && !std::exchange(was_ready, true)) {
      parts.broker.serve(parts.site, parts.queue.get());
      parts.admin.serve(parts.site, parts.queue.get());
      parts.buckets.serve(parts.site, parts.queue.get());
      parts.schedules.serve(parts.site, parts.queue.get());
      parts.namespaces.serve(parts.site, parts.queue.get());
      on_ready();
    }
  }
  parts.shut_down();
  if (const auto& error = parts.directory.fatal_error()) {
    return tl::unexpected(*error);
  }
  return {};
}

void Server::stop() {
  parts_->directory.home().post([this] { parts_->directory.stop(); });
}

}  // namespace weir::rpc
