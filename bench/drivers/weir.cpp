#include <fmt/core.h>

#include <stdexcept>
#include <utility>

#include "bench/drivers/driver.h"
#include "bench/drivers/weir_use.h"
#include "bench/machine.h"

namespace weir::bench {
namespace {

constexpr std::string_view topic = "bench";

template <typename T>
Result<T> checked(Result<T> result) {
  if (!result) {
    throw std::runtime_error(result.error().message);
  }
  return result;
}

template <typename T>
void check(Result<T> result) {
  static_cast<void>(checked(std::move(result)));
}

class WeirProducer : public Producer {
 public:
  WeirProducer(Client client, const WeirUse& use)
      : client_(std::move(client)),
        destination_(use.binding ? std::string(topic) : queue_name(0)),
        options_(use.publisher),
        message_(use.message) {}

  void send(std::string& body) override {
    if (!publisher_) {
      publisher_ = client_.publisher(destination_, options_);
    }
    message_.body.swap(body);
    publisher_->send(message_);
    message_.body.swap(body);
  }

  void flush() override {
    if (const Flushed flushed = publisher_ ? publisher_->flush() : Flushed{}; !flushed) {
      throw std::runtime_error(flushed.failures.front().error.message);
    }
  }

  void send_and_wait(std::string& body) override {
    message_.body.swap(body);
    check(client_.publish(destination_, message_));
    message_.body.swap(body);
  }

 private:
  Client client_;
  std::string destination_;
  PublisherOptions options_;
  Message message_;
  std::optional<Publisher> publisher_;
};

class WeirConsumer : public Consumer {
 public:
  explicit WeirConsumer(Subscription subscription) : subscription_(std::move(subscription)) {}

  void finish() override { check(subscription_.close()); }

 private:
  Subscription subscription_;
};

class WeirDriver : public Driver {
 public:
  WeirDriver(const Workload& workload, const std::filesystem::path& folder)
      : workload_(workload),
        server_(
            {.program = std::filesystem::read_symlink("/proc/self/exe").replace_filename("weir"),
             .arguments = {"serve", "--data", "data", "--listen", address_},
             .folder = folder,
             .ready_text = "serving gRPC on"}) {
    use_.queue.transient = !workload.persistent;
    if (workload.queues > 1) {
      use_.binding.emplace();
    }
    if (workload.feature) {
      workload.feature(use_);
    }
    declare();
  }

  Server& server() override { return server_; }
  [[nodiscard]] std::string version() const override { return WEIR_VERSION; }

  std::unique_ptr<Producer> producer() override {
    if (workload_.sending != Sending::one_by_one) {
      return std::make_unique<WeirProducer>(connect(), use_);
    }
    if (!shared_) {
      shared_ = connect();
    }
    return std::make_unique<WeirProducer>(*shared_, use_);
  }

  std::unique_ptr<Consumer> consumer(std::uint32_t number, Tally& tally,
                                     Watchdog& watchdog) override {
    SubscribeOptions options = use_.subscribe;
    options.drain_timeout = patience;
    options.on_error = [&watchdog](const Error& error) { watchdog.give_up(error.message); };
    const Handler handler = [&tally, divert = use_.divert](const Delivery& delivery) {
      if (std::optional<Outcome> outcome = divert ? divert(delivery) : std::nullopt) {
        return *std::move(outcome);
      }
      tally.take(delivery.body());
      return ack();
    };
    return std::make_unique<WeirConsumer>(
        *checked(connect().subscribe(queue_name(number % workload_.queues), options, handler)));
  }

 private:
  [[nodiscard]] Client connect() const {
    return Client({.servers = {address_}, .timeout = patience});
  }

  void declare() const {
    Client client = connect();
    if (use_.binding) {
      check(client.create_topic(topic));
    }
    for (std::uint32_t queue = 0; queue < workload_.queues; ++queue) {
      check(client.create_queue(queue_name(queue), use_.queue));
      if (std::optional<Binding> binding = use_.binding) {
        binding->queue = queue_name(queue);
        check(client.bind(topic, *binding));
      }
    }
  }

  const Workload& workload_;
  WeirUse use_;
  std::string address_ = fmt::format("127.0.0.1:{}", free_port());
  Server server_;
  std::optional<Client> shared_;
};

}  // namespace

std::unique_ptr<Driver> start_weir(const Workload& workload, const std::filesystem::path& folder) {
  return std::make_unique<WeirDriver>(workload, folder);
}

}  // namespace weir::bench
