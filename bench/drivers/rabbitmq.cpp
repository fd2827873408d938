#include <amqp.h>
#include <amqp_tcp_socket.h>
#include <fmt/core.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <fstream>
#include <set>
#include <stdexcept>
#include <utility>

#include "bench/drivers/driver.h"
#include "bench/drivers/reader.h"
#include "bench/machine.h"

// Persistent queues are quorum queues. Transient ones are classic queues of transient messages.

namespace weir::bench {
namespace {

constexpr amqp_channel_t channel = 1;
constexpr const char* fan_out_exchange = "amq.fanout";

void check(int status) {
  if (status != AMQP_STATUS_OK) {
    throw std::runtime_error(amqp_error_string2(status));
  }
}

void check(const amqp_rpc_reply_t& reply) {
  if (reply.reply_type == AMQP_RESPONSE_LIBRARY_EXCEPTION) {
    check(reply.library_error);
  } else if (reply.reply_type != AMQP_RESPONSE_NORMAL) {
    throw std::runtime_error(fmt::format("answered {}", amqp_method_name(reply.reply.id)));
  }
}

class Connection {
 public:
  explicit Connection(std::uint16_t port) : state_(amqp_new_connection(), amqp_destroy_connection) {
    const timeval timeout{.tv_sec = patience.count()};
    check(amqp_set_rpc_timeout(get(), &timeout));
    check(amqp_socket_open(amqp_tcp_socket_new(get()), "127.0.0.1", port));
    check(amqp_login(get(), "/", 0, AMQP_DEFAULT_FRAME_SIZE, 0, AMQP_SASL_METHOD_PLAIN, "guest",
                     "guest"));
    amqp_channel_open(get(), channel);
    check_reply();
  }

  [[nodiscard]] amqp_connection_state_t get() const { return state_.get(); }
  void check_reply() const { check(amqp_get_rpc_reply(get())); }

  /// Valid until the next call.
  [[nodiscard]] amqp_frame_t next_frame() const {
    amqp_maybe_release_buffers(get());
    amqp_frame_t frame{};
    check(amqp_simple_wait_frame(get(), &frame));
    return frame;
  }

  template <typename Method>
  [[nodiscard]] Method next_method(amqp_method_number_t expected) const {
    const amqp_method_t method = next_frame().payload.method;
    if (method.id != expected) {
      throw std::runtime_error(fmt::format("sent {}", amqp_method_name(method.id)));
    }
    return *static_cast<const Method*>(method.decoded);
  }

 private:
  std::unique_ptr<amqp_connection_state_t_, int (*)(amqp_connection_state_t)> state_;
};

class RabbitProducer : public Producer {
 public:
  RabbitProducer(std::uint16_t port, const Workload& workload)
      : connection_(port),
        exchange_(workload.queues > 1 ? fan_out_exchange : ""),
        pipelined_(workload.sending == Sending::pipelined) {
    properties_._flags = AMQP_BASIC_DELIVERY_MODE_FLAG;
    properties_.delivery_mode =
        workload.persistent ? AMQP_DELIVERY_PERSISTENT : AMQP_DELIVERY_NONPERSISTENT;
    amqp_confirm_select(connection_.get(), channel);
    connection_.check_reply();
  }

  void send(std::string& body) override {
    await_confirms(window - 1);
    cork(pipelined_);
    check(amqp_basic_publish(connection_.get(), channel, amqp_cstring_bytes(exchange_),
                             amqp_cstring_bytes(routing_key_.c_str()), 0, 0, &properties_,
                             {body.size(), body.data()}));
    unconfirmed_.insert(unconfirmed_.end(), ++last_tag_);
  }

  void push() override { cork(false); }
  void flush() override { await_confirms(0); }

 private:
  /// The library writes each message at once. Corking gathers them into full packets.
  void cork(bool corked) {
    if (std::exchange(corked_, corked) != corked) {
      const int value = corked ? 1 : 0;
      setsockopt(amqp_get_sockfd(connection_.get()), IPPROTO_TCP, TCP_CORK, &value, sizeof value);
    }
  }

  void await_confirms(std::size_t most_unconfirmed) {
    while (unconfirmed_.size() > most_unconfirmed) {
      push();
      const auto confirm = connection_.next_method<amqp_basic_ack_t>(AMQP_BASIC_ACK_METHOD);
      unconfirmed_.erase(unconfirmed_.lower_bound(confirm.multiple ? 0 : confirm.delivery_tag),
                         unconfirmed_.upper_bound(confirm.delivery_tag));
    }
  }

  Connection connection_;
  const char* exchange_;
  bool pipelined_;
  bool corked_ = false;
  std::string routing_key_ = queue_name(0);
  amqp_basic_properties_t properties_{};
  std::uint64_t last_tag_ = 0;
  std::set<std::uint64_t> unconfirmed_;
};

class RabbitConsumer : public Consumer {
 public:
  RabbitConsumer(std::uint16_t port, const std::string& queue, std::uint64_t batch, Tally& tally,
                 Watchdog& watchdog)
      : connection_(subscribed(port, queue)),
        batch_(batch),
        tally_(tally),
        reader_(watchdog, [this](const Reader& reader) { consume(reader); }) {}

  void finish() override {
    reader_.stop();
    acknowledge();
    // An acknowledgement has no answer, but the channel closes only after handling it.
    check(amqp_channel_close(connection_.get(), channel, AMQP_REPLY_SUCCESS));
  }

 private:
  static Connection subscribed(std::uint16_t port, const std::string& queue) {
    Connection connection(port);
    amqp_basic_qos(connection.get(), channel, 0, window, 0);
    connection.check_reply();
    amqp_basic_consume(connection.get(), channel, amqp_cstring_bytes(queue.c_str()),
                       amqp_empty_bytes, 0, 0, 0, amqp_empty_table);
    connection.check_reply();
    return connection;
  }

  /// Reads frame by frame, because `amqp_consume_message` allocates a pool for each message.
  void consume(const Reader& reader) {
    std::string body;
    while (amqp_data_in_buffer(connection_.get()) || amqp_frames_enqueued(connection_.get()) ||
           reader.wait_for(amqp_get_sockfd(connection_.get()))) {
      received_ =
          connection_.next_method<amqp_basic_deliver_t>(AMQP_BASIC_DELIVER_METHOD).delivery_tag;
      const std::uint64_t body_bytes = connection_.next_frame().payload.properties.body_size;
      for (body.clear(); body.size() < body_bytes;) {
        const amqp_bytes_t part = connection_.next_frame().payload.body_fragment;
        body.append(static_cast<const char*>(part.bytes), part.len);
      }
      tally_.take(body);
      if (received_ - acknowledged_ >= batch_) {
        acknowledge();
      }
    }
  }

  void acknowledge() {
    if (received_ > acknowledged_) {
      check(amqp_basic_ack(connection_.get(), channel, received_, 1));
      acknowledged_ = received_;
    }
  }

  Connection connection_;
  std::uint64_t batch_;
  Tally& tally_;
  std::uint64_t received_ = 0;
  std::uint64_t acknowledged_ = 0;
  Reader reader_;
};

class RabbitDriver : public Driver {
 public:
  RabbitDriver(const Workload& workload, const std::filesystem::path& folder)
      : workload_(workload),
        // Left to Erlang, epmd would be a daemon that outlives the benchmark.
        port_mapper_({.program = find_program("epmd"),
                      .arguments = {"-d", "-address", "127.0.0.1", "-port", mapper_port_},
                      .folder = folder,
                      .ready_text = "epmd running"}),
        server_(configure(folder)) {
    declare();
  }

  Server& server() override { return server_; }
  [[nodiscard]] std::string version() const override {
    return server_.version_after("Starting RabbitMQ");
  }

  std::unique_ptr<Producer> producer() override {
    return std::make_unique<RabbitProducer>(port_, workload_);
  }

  std::unique_ptr<Consumer> consumer(std::uint32_t number, Tally& tally,
                                     Watchdog& watchdog) override {
    return std::make_unique<RabbitConsumer>(port_, queue_name(number % workload_.queues),
                                            acknowledgement_batch(workload_), tally, watchdog);
  }

 private:
  [[nodiscard]] Launch configure(const std::filesystem::path& folder) const {
    std::ofstream(folder / "rabbitmq.conf") << "listeners.tcp.1 = 127.0.0.1:" << port_ << '\n';
    const auto in_folder = [&](std::string_view name, std::string_view file) {
      return fmt::format("{}={}", name, (folder / file).string());
    };
    return {
        .program = program_,
        .environment = {in_folder("HOME", ""), in_folder("RABBITMQ_CONFIG_FILE", "rabbitmq.conf"),
                        in_folder("RABBITMQ_CONF_ENV_FILE", "none"),
                        in_folder("RABBITMQ_ADVANCED_CONFIG_FILE", "none.config"),
                        in_folder("RABBITMQ_ENABLED_PLUGINS_FILE", "plugins"),
                        in_folder("RABBITMQ_MNESIA_BASE", "data"),
                        in_folder("RABBITMQ_LOG_BASE", "log"), in_folder("ERL_CRASH_DUMP", "crash"),
                        "RABBITMQ_LOGS=-", "RABBITMQ_NODENAME=bench@localhost",
                        fmt::format("RABBITMQ_DIST_PORT={}", free_port()),
                        "ERL_EPMD_PORT=" + mapper_port_, "ERL_EPMD_ADDRESS=127.0.0.1",
                        "ERL_AFLAGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
                        // Makes the start script become the server rather than its parent.
                        "RUNNING_UNDER_SYSTEMD=true"},
        .folder = folder,
        .ready_text = "Server startup complete"};
  }

  void declare() const {
    const Connection connection(port_);
    amqp_table_entry_t type{.key = amqp_cstring_bytes("x-queue-type")};
    type.value.kind = AMQP_FIELD_KIND_UTF8;
    type.value.value.bytes = amqp_cstring_bytes(workload_.persistent ? "quorum" : "classic");
    for (std::uint32_t queue = 0; queue < workload_.queues; ++queue) {
      const std::string name = queue_name(queue);
      amqp_queue_declare(connection.get(), channel, amqp_cstring_bytes(name.c_str()), 0, 1, 0, 0,
                         {1, &type});
      connection.check_reply();
      amqp_queue_bind(connection.get(), channel, amqp_cstring_bytes(name.c_str()),
                      amqp_cstring_bytes(fan_out_exchange), amqp_empty_bytes, amqp_empty_table);
      connection.check_reply();
    }
  }

  const Workload& workload_;
  std::filesystem::path program_ = find_program("rabbitmq-server");
  std::string mapper_port_ = std::to_string(free_port());
  Server port_mapper_;
  std::uint16_t port_ = free_port();
  Server server_;
};

}  // namespace

std::unique_ptr<Driver> start_rabbitmq(const Workload& workload,
                                       const std::filesystem::path& folder) {
  return std::make_unique<RabbitDriver>(workload, folder);
}

}  // namespace weir::bench
