#include <fmt/core.h>
#include <nats/nats.h>

#include <atomic>
#include <cstring>
#include <fstream>
#include <optional>
#include <stdexcept>
#include <thread>

#include "bench/drivers/driver.h"
#include "bench/machine.h"

// One stream holds every message once, and each queue is a durable push consumer of it.

namespace weir::bench {
namespace {

constexpr const char* stream = "bench";
constexpr std::int64_t patience_ms = std::chrono::milliseconds(patience).count();

template <typename T, void (*destroy)(T*)>
struct Destroy {
  void operator()(T* object) const { destroy(object); }
};

template <typename T, void (*destroy)(T*)>
using Owned = std::unique_ptr<T, Destroy<T, destroy>>;

using OwnedMessage = Owned<natsMsg, natsMsg_Destroy>;

std::string_view data_of(const natsMsg* message) {
  return {natsMsg_GetData(message), static_cast<std::size_t>(natsMsg_GetDataLength(message))};
}

void check(natsStatus status) {
  if (status != NATS_OK) {
    throw std::runtime_error(natsStatus_GetText(status));
  }
}

class Connection {
 public:
  /// Unless `at_once`, the library gathers writes for a millisecond.
  Connection(std::uint16_t port, bool at_once) {
    natsOptions* options = nullptr;
    check(natsOptions_Create(&options));
    const Owned<natsOptions, natsOptions_Destroy> owned_options(options);
    check(natsOptions_SetURL(options, fmt::format("nats://127.0.0.1:{}", port).c_str()));
    check(natsOptions_SetAllowReconnect(options, false));
    check(natsOptions_SetSendAsap(options, at_once));
    check(natsOptions_SetIOBufSize(options, 256 * 1024));
    natsConnection* connection = nullptr;
    check(natsConnection_Connect(&connection, options));
    connection_.reset(connection);
    jsOptions stream_options{.Wait = patience_ms};
    jsCtx* context = nullptr;
    check(natsConnection_JetStream(&context, connection, &stream_options));
    context_.reset(context);
  }

  [[nodiscard]] natsConnection* get() const { return connection_.get(); }
  [[nodiscard]] jsCtx* jet_stream() const { return context_.get(); }

  /// Subscribers that name the same `group` share the messages.
  [[nodiscard]] Owned<natsSubscription, natsSubscription_Destroy> subscribe(
      const std::string& subject, const char* group) const {
    natsSubscription* subscription = nullptr;
    check(group ? natsConnection_QueueSubscribeSync(&subscription, get(), subject.c_str(), group)
                : natsConnection_SubscribeSync(&subscription, get(), subject.c_str()));
    Owned<natsSubscription, natsSubscription_Destroy> owned(subscription);
    check(natsSubscription_SetPendingLimits(subscription, -1, -1));
    check(natsConnection_Flush(get()));
    return owned;
  }

 private:
  Owned<natsConnection, natsConnection_Destroy> connection_;
  Owned<jsCtx, jsCtx_Destroy> context_;
};

/// Publishes with a reply subject and reads the confirms itself, which is all that
/// `js_PublishAsync` does, without its copy of each message and its JSON parser.
class NatsProducer : public Producer {
 public:
  NatsProducer(std::uint16_t port, const Workload& workload, std::uint32_t number)
      : connection_(port, workload.sending != Sending::pipelined),
        inbox_(fmt::format("confirms.{}", number)),
        confirms_(connection_.subscribe(inbox_, nullptr)) {}

  void send(std::string& body) override {
    await_confirms(window - 1);
    check(natsConnection_PublishRequest(connection_.get(), stream, inbox_.c_str(), body.data(),
                                        static_cast<int>(body.size())));
    ++unconfirmed_;
  }

  void flush() override { await_confirms(0); }

 private:
  void await_confirms(std::size_t most_unconfirmed) {
    for (; unconfirmed_ > most_unconfirmed; --unconfirmed_) {
      natsMsg* confirm = nullptr;
      check(natsSubscription_NextMsg(&confirm, confirms_.get(), patience_ms));
      const OwnedMessage owned(confirm);
      const std::string_view answer = data_of(confirm);
      if (!answer.starts_with(R"({"stream")")) {
        throw std::runtime_error(fmt::format("a publish was answered {}", answer));
      }
    }
  }

  Connection connection_;
  std::string inbox_;
  Owned<natsSubscription, natsSubscription_Destroy> confirms_;
  std::size_t unconfirmed_ = 0;
};

/// An acknowledgement that covers all earlier messages would, on a shared queue, cover those of
/// other consumers too.
bool acknowledges_each(const Workload& workload) {
  return workload.consumers_per_queue > 1;
}

class NatsConsumer : public Consumer {
 public:
  NatsConsumer(std::uint16_t port, const Workload& workload, const std::string& queue, Tally& tally,
               Watchdog& watchdog)
      : connection_(port, false),
        queue_(queue),
        batch_(acknowledges_each(workload) ? 1 : acknowledgement_batch(workload)),
        deliveries_(connection_.subscribe(queue, queue.c_str())),
        thread_([this, &tally, &watchdog] { watchdog.guard([&] { consume(tally); }); }) {}

  ~NatsConsumer() override { stop(); }

  void finish() override {
    stop();
    acknowledge();
    check(natsConnection_FlushTimeout(connection_.get(), patience_ms));
    // The server handles acknowledgements after it has answered the flush.
    while (unacknowledged_at_server() > 0) {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
  }

 private:
  void consume(Tally& tally) {
    for (std::uint64_t count = 1;; ++count) {
      natsMsg* message = nullptr;
      const natsStatus status = natsSubscription_NextMsg(&message, deliveries_.get(), INT32_MAX);
      if (status != NATS_OK && stopping_) {
        return;
      }
      check(status);
      unacknowledged_.reset(message);
      tally.take(data_of(message));
      if (count % batch_ == 0) {
        acknowledge();
      }
    }
  }

  void acknowledge() {
    if (const OwnedMessage last = std::move(unacknowledged_)) {
      check(natsConnection_Publish(connection_.get(), natsMsg_GetReply(last.get()), nullptr, 0));
    }
  }

  void stop() {
    if (!stopping_.exchange(true)) {
      natsSubscription_Unsubscribe(deliveries_.get());
      thread_.join();
    }
  }

  [[nodiscard]] std::int64_t unacknowledged_at_server() const {
    jsConsumerInfo* info = nullptr;
    check(js_GetConsumerInfo(&info, connection_.jet_stream(), stream, queue_.c_str(), nullptr,
                             nullptr));
    return Owned<jsConsumerInfo, jsConsumerInfo_Destroy>(info)->NumAckPending;
  }

  Connection connection_;
  std::string queue_;
  std::uint64_t batch_;
  Owned<natsSubscription, natsSubscription_Destroy> deliveries_;
  OwnedMessage unacknowledged_;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

class NatsDriver : public Driver {
 public:
  NatsDriver(const Workload& workload, const std::filesystem::path& folder) : workload_(workload) {
    const std::filesystem::path program = find_program("nats-server");
    const Server asked(
        {.program = program, .arguments = {"--version"}, .folder = folder, .ready_text = "\n"});
    version_ = asked.version_after("nats-server: v");
    // 2.10 brought `sync_interval`.
    syncs_ = strverscmp(version_.c_str(), "2.10") >= 0;
    // The default max_pending would drop a consumer whose prefetch of large messages is full.
    std::ofstream(folder / "nats.conf") << fmt::format(
        "listen: 127.0.0.1:{}\nmax_pending: 1GB\njetstream {{\nstore_dir: data\n{}\n}}\n", port_,
        syncs_ ? "sync_interval: always" : "");
    server_.emplace(Launch{.program = program,
                           .arguments = {"--config", "nats.conf"},
                           .folder = folder,
                           .ready_text = "Server is ready"});
    declare();
  }

  Server& server() override { return *server_; }
  [[nodiscard]] std::string version() const override { return version_; }
  [[nodiscard]] bool syncs() const override { return syncs_; }

  std::unique_ptr<Producer> producer() override {
    return std::make_unique<NatsProducer>(port_, workload_, producers_made_++);
  }

  std::unique_ptr<Consumer> consumer(std::uint32_t number, Tally& tally,
                                     Watchdog& watchdog) override {
    return std::make_unique<NatsConsumer>(port_, workload_, queue_name(number % workload_.queues),
                                          tally, watchdog);
  }

 private:
  void declare() const {
    const Connection connection(port_, true);
    jsStreamConfig settings{};
    jsStreamConfig_Init(&settings);
    settings.Name = stream;
    settings.Storage = workload_.persistent ? js_FileStorage : js_MemoryStorage;
    // Trimming by length is faster than deleting on acknowledgement, as work queues do.
    settings.MaxMsgs = static_cast<std::int64_t>(workload_.most_lead() + window);
    check(js_AddStream(nullptr, connection.jet_stream(), &settings, nullptr, nullptr));
    for (std::uint32_t queue = 0; queue < workload_.queues; ++queue) {
      const std::string name = queue_name(queue);
      jsConsumerConfig consumer{};
      jsConsumerConfig_Init(&consumer);
      consumer.Durable = consumer.DeliverSubject = consumer.DeliverGroup = name.c_str();
      consumer.AckPolicy = acknowledges_each(workload_) ? js_AckExplicit : js_AckAll;
      consumer.MaxAckPending = window * workload_.consumers_per_queue;
      check(js_AddConsumer(nullptr, connection.jet_stream(), stream, &consumer, nullptr, nullptr));
    }
  }

  const Workload& workload_;
  std::uint16_t port_ = free_port();
  std::string version_;
  bool syncs_ = false;
  std::optional<Server> server_;
  std::uint32_t producers_made_ = 0;
};

}  // namespace

std::unique_ptr<Driver> start_nats(const Workload& workload, const std::filesystem::path& folder) {
  return std::make_unique<NatsDriver>(workload, folder);
}

}  // namespace weir::bench
