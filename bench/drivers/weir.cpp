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
constexpr std::string_view bucket_name = "bench";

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
  /// With a tally for `replies`, it makes requests.
  WeirProducer(Client client, const WeirUse& use, Rota rota, Tally* replies)
      : client_(std::move(client)), use_(use), rota_(rota), replies_(replies) {}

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
    if (replies_ != nullptr) {
      replies_->take(checked(client_.request(destination(0), use_.message))->body());
    } else {
      check(client_.publish(destination(0), use_.message));
    }
    use_.message.body.swap(body);
  }

 private:
  [[nodiscard]] std::string destination(std::size_t turn) const {
    return use_.binding || use_.relayed ? std::string(entrance) : queue_name(turn);
  }

  Client client_;
  WeirUse use_;
  Rota rota_;
  Tally* replies_;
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

class WeirKeys : public KeyValues {
 public:
  WeirKeys(Bucket bucket, std::optional<CachedReader> cache)
      : bucket_(std::move(bucket)), cache_(std::move(cache)) {}

  void put(std::string_view key, std::string_view value) override {
    check(bucket_.put(key, value));
  }

  std::string get(std::string_view key) override {
    std::optional<weir::Entry> entry = *checked(cache_ ? cache_->get(key) : bucket_.get(key));
    return entry ? std::move(entry->value) : std::string();
  }

 private:
  Bucket bucket_;
  std::optional<CachedReader> cache_;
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
    if (use_.cache) {
      cache_ = shared_.bucket(bucket_name).cached(*use_.cache);
    }
  }

  Server& server() override { return server_; }
  [[nodiscard]] std::string version() const override { return WEIR_VERSION; }

  std::unique_ptr<Producer> producer() override {
    return std::make_unique<WeirProducer>(
        workload_.sending == Sending::one_by_one ? shared_ : connect(), use_, workload_.rota(),
        replies_);
  }

  std::unique_ptr<Consumer> consumer(std::uint32_t number, Tally& tally,
                                     Watchdog& watchdog) override {
    SubscribeOptions options = use_.subscribe;
    options.drain_timeout = patience;
    options.on_error = [&watchdog](const Error& error) { watchdog.give_up(error.message); };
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
        subscribe(workload_.run_length != 0 ? shared_ : connect(), queue, options, tally));
    return consumer;
  }

  std::unique_ptr<KeyValues> bucket() override {
    return std::make_unique<WeirKeys>(shared_.bucket(bucket_name), cache_);
  }

 private:
  Result<Subscription> subscribe(Client client, const std::string& queue,
                                 const SubscribeOptions& options, Tally& tally) {
    if (use_.replied) {
      replies_ = &tally;
      return client.subscribe(queue, options, [](const Delivery& request) {
        return ack().and_reply(request, {.body = std::string(request.body())});
      });
    }
    if (options.batch.size) {
      return client.subscribe(queue, options, [&tally](const Batch& batch) {
        for (const Delivery& delivery : batch) {
          tally.take(delivery.body());
        }
        return ack();
      });
    }
    return client.subscribe(
        queue, options, [&tally, divert = use_.divert](const Delivery& delivery) {
          if (std::optional<Outcome> outcome = divert ? divert(delivery) : std::nullopt) {
            return *std::move(outcome);
          }
          tally.take(delivery.body());
          return ack();
        });
  }

  [[nodiscard]] Client connect() const {
    return Client({.servers = {address_}, .timeout = patience});
  }

  void declare() const {
    Client client = connect();
    if (workload_.keys != 0) {
      check(client.create_bucket(bucket_name));
    } else if (use_.binding) {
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
  std::optional<CachedReader> cache_;
  /// That of the turn's responder, which connects before its requester.
  Tally* replies_ = nullptr;
};

}  // namespace

std::unique_ptr<Driver> start_weir(const Workload& workload, const std::filesystem::path& folder) {
  return std::make_unique<WeirDriver>(workload, folder);
}

}  // namespace weir::bench
