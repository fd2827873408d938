#include <fmt/core.h>

#include <random>
#include <stdexcept>
#include <utility>
#include <vector>

#include "bench/drivers/driver.h"
#include "bench/drivers/weir_use.h"
#include "bench/machine.h"

namespace weir::bench {
namespace {

/// The topic or queue that comes before the others, if there is one.
constexpr std::string_view entrance = "bench";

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
  WeirProducer(Client client, const WeirUse& use, Rota rota)
      : client_(std::move(client)), use_(use), rota_(rota) {}

  void send(std::string& body) override {
    while (publishers_.size() < rota_.queues) {
      publishers_.push_back(client_.publisher(destination(publishers_.size()), use_.publisher));
    }
    if (use_.vary) {
      use_.vary(use_.message, random_());
    }
    use_.message.body.swap(body);
    publishers_[rota_.queue_of(sent_++)].send(use_.message);
    use_.message.body.swap(body);
  }

  void flush() override {
    for (Publisher& publisher : publishers_) {
      const Flushed flushed = publisher.flush();
      if (!flushed) {
        throw std::runtime_error(flushed.failures.front().error.message);
      }
    }
  }

  void send_and_wait(std::string& body) override {
    use_.message.body.swap(body);
    check(client_.publish(destination(0), use_.message));
    use_.message.body.swap(body);
  }

 private:
  [[nodiscard]] std::string destination(std::size_t turn) const {
    return use_.binding || use_.relayed ? std::string(entrance) : queue_name(turn);
  }

  Client client_;
  WeirUse use_;
  Rota rota_;
  std::uint64_t sent_ = 0;
  std::mt19937_64 random_{std::random_device()()};
  std::vector<Publisher> publishers_;
};

class WeirConsumer : public Consumer {
 public:
  void add(Result<Subscription> subscription) {
    subscriptions_.push_back(*checked(std::move(subscription)));
  }

  void finish() override {
    for (Subscription& subscription : subscriptions_) {
      check(subscription.close());
    }
  }

 private:
  std::vector<Subscription> subscriptions_;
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
    if (workload.copies() > 1) {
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
    return std::make_unique<WeirProducer>(
        workload_.sending == Sending::one_by_one ? shared_ : connect(), use_, workload_.rota());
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
    const std::string queue = queue_name(number % workload_.queues);
    auto consumer = std::make_unique<WeirConsumer>();
    if (use_.relayed) {
      consumer->add(connect().subscribe(
          entrance, options, [queue, next = Message()](const Delivery& delivery) mutable {
            next.body = delivery.body();
            return ack().and_publish(queue, next);
          }));
    }
    // One app reads all the queues of a rota.
    consumer->add(
        (workload_.run_length != 0 ? shared_ : connect()).subscribe(queue, options, handler));
    return consumer;
  }

 private:
  [[nodiscard]] Client connect() const {
    return Client({.servers = {address_}, .timeout = patience});
  }

  void declare() const {
    Client client = connect();
    if (use_.binding) {
      check(client.create_topic(entrance));
    } else if (use_.relayed) {
      check(client.create_queue(entrance, use_.queue));
    }
    for (std::uint32_t queue = 0; queue < workload_.queues; ++queue) {
      check(client.create_queue(queue_name(queue), use_.queue));
      if (std::optional<Binding> binding = use_.binding) {
        binding->queue = queue_name(queue);
        check(client.bind(entrance, *binding));
      }
    }
  }

  const Workload& workload_;
  WeirUse use_;
  std::string address_ = fmt::format("127.0.0.1:{}", free_port());
  Server server_;
  Client shared_ = connect();
};

}  // namespace

std::unique_ptr<Driver> start_weir(const Workload& workload, const std::filesystem::path& folder) {
  return std::make_unique<WeirDriver>(workload, folder);
}

}  // namespace weir::bench
