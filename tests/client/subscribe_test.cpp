#include <future>
#include <optional>
#include <stdexcept>
#include <thread>

#include "tests/client/fixture.h"

namespace weir::test {
namespace {

/// Logs each body as it starts, and acks once the gate is open.
Handler held_at(const Gate& gate, const Log& started) {
  return [gate, started](const Delivery& delivery) {
    started.add(delivery.body());
    gate.pass();
    return ack();
  };
}

/// A manual subscriber to "q" that hands its leases to the test.
class Leases {
 public:
  Leases(Client& client, SubscribeOptions options) {
    options.ack_mode = AckMode::manual;
    subscription = must(client.subscribe("q", options, [this](Lease lease) {
      const std::lock_guard lock(mutex_);
      leases_.push_back(std::move(lease));
    }));
  }

  ~Leases() {
    subscription->stop();
    const std::lock_guard lock(mutex_);
    leases_.clear();
  }

  std::vector<Lease> take(std::size_t count) {
    REQUIRE(eventually([&] {
      const std::lock_guard lock(mutex_);
      return leases_.size() == count;
    }));
    const std::lock_guard lock(mutex_);
    return std::exchange(leases_, {});
  }

 private:
  std::mutex mutex_;
  std::vector<Lease> leases_;

 public:
  std::optional<Subscription> subscription;
};

TEST_CASE_FIXTURE(Served, "a handler's outcome settles its message") {
  fill(5, {.max_attempts = 1});
  const Log seen;
  auto subscription = must(client.subscribe("q", {}, [&](const Delivery& delivery) {
    const bool again = std::ranges::count(seen.entries(), delivery.body()) > 0;
    seen.add(delivery.body());
    switch (delivery.body()[0]) {
      case '1':
        return nack("gateway-down", "bad \xff" + std::string(5000, 'x'));
      case '2':
        return reject("no such product");
      case '3':
        throw std::runtime_error("thrown");
      case '4':
        return again ? ack() : release();
      default:
        return ack();
    }
  }));
  REQUIRE(settles_at(0, 0));
  must(subscription.close());
  CHECK(seen.entries() == Strings{"0", "1", "2", "3", "4", "4"});

  const auto dead = peek_all("q.dead");
  REQUIRE(bodies("q.dead") == numbers(1, 4));
  CHECK(dead[0].last_error().value().type == "gateway-down");
  CHECK(dead[0].last_error().value().text.starts_with("bad \uFFFDx"));
  CHECK(dead[0].last_error().value().text.size() == 4096);
  CHECK(dead[0].dead_letter().value().reason == "attempts_exhausted");
  CHECK(dead[1].last_error().value().text == "no such product");
  CHECK(dead[1].dead_letter().value().reason == "rejected");
  CHECK(dead[1].dead_letter().value().source == "q");
  CHECK(dead[2].last_error().value().type == "exception");
  CHECK(dead[2].last_error().value().text == "thrown");
}

TEST_CASE_FIXTURE(Served, "a nack's delay replaces the queue's backoff") {
  fill(1, {.backoff = 1h});
  const Log attempts;
  const auto subscription = must(client.subscribe("q", {}, [&](const Delivery& delivery) {
    attempts.add(std::to_string(delivery.attempt()));
    return delivery.attempt() == 1 ? nack("busy", "", 0ms) : ack();
  }));
  CHECK(attempts.gets("2"));
}

TEST_CASE_FIXTURE(Served, "a manual lease settles once, and is released if dropped") {
  fill(3);
  Leases subscriber(client, {.prefetch = 3});
  std::vector<Lease> leases = subscriber.take(3);
  subscriber.subscription->stop();
  must(leases[0].settle_and_wait(ack()));
  CHECK(queue().leased == 2);
  CHECK(reason_of(leases[0].settle_and_wait(reject())) == "LEASE_LOST");
  CHECK(leases[0].delivery().body() == "0");
  leases[1].settle(ack());
  leases[1].settle(reject());
  leases.clear();
  must(subscriber.subscription->close());
  REQUIRE(bodies() == Strings{"2"});
  CHECK(peek_all()[0].attempt() == 1);
  CHECK(must(client.list_queues()).size() == 1);
}

TEST_CASE_FIXTURE(Served, "a lease that outlives its subscription is harmless") {
  fill(2);
  std::vector<Lease> leases;
  {
    Client own = connect(broker.address());
    Leases subscriber(own, {.prefetch = 2, .drain_timeout = 50ms});
    leases = subscriber.take(2);
    CHECK(reason_of(subscriber.subscription->close()) == "CLOSED");
  }
  CHECK(reason_of(leases[0].settle_and_wait(ack())) == "CLOSED");
  CHECK(leases[1].delivery().body() == "1");
  CHECK(settles_at(2, 0));
}

TEST_CASE_FIXTURE(Served, "a manual handler that throws spends an attempt") {
  fill(1, {.max_attempts = 1});
  const auto subscription = must(client.subscribe(
      "q", {.ack_mode = AckMode::manual}, [](Lease /*lease*/) { throw std::runtime_error(""); }));
  REQUIRE(settles_at(0, 0));
  CHECK(bodies("q.dead") == Strings{"0"});
}

TEST_CASE_FIXTURE(Served, "immediate mode acks one prefetch ahead, and runs all that it acked") {
  fill(20);
  const Gate gate;
  const Log started;
  auto subscription = must(client.subscribe("q", {.prefetch = 4, .ack_mode = AckMode::immediate},
                                            [&](const Delivery& delivery) {
                                              started.add(delivery.body());
                                              gate.pass();
                                              return nack();
                                            }));
  CHECK(started.reaches(1));
  CHECK(settles_at(12, 4));
  subscription.stop();
  gate.open();
  must(subscription.close());
  CHECK(started.entries() == numbers(0, 4));
  CHECK(bodies() == numbers(4, 20));
}

TEST_CASE_FIXTURE(Served, "as many handlers run at once as the concurrency says") {
  fill(20);
  const Gate gate;
  const Log started;
  const auto subscription =
      must(client.subscribe("q", {.prefetch = 10, .concurrency = 4}, held_at(gate, started)));
  CHECK(started.reaches(4));
  CHECK(settles_at(10, 10));
  CHECK(started.size() == 4);
  gate.open();
  CHECK(settles_at(0, 0));
  CHECK(started.size() == 20);
}

TEST_CASE_FIXTURE(Served, "by default slow work is spread: a worker holds only what it runs") {
  fill(10);
  const Gate gate;
  const Log started;
  const auto first = must(client.subscribe("q", {.concurrency = 2}, held_at(gate, started)));
  const auto second = must(client.subscribe("q", {.concurrency = 3}, held_at(gate, started)));
  CHECK(started.reaches(5));
  CHECK(queue().leased == 5);
  gate.open();
}

TEST_CASE_FIXTURE(Served, "the default prefetch grows and shrinks with the pace, keeping order") {
  constexpr std::size_t count = 6000;
  fill(count, {.transient = true});
  const Log seen;
  const Log shrunk;
  // Each pause looks at the broker from inside the handler, and lasts until the rest is given back.
  const auto subscription = must(client.subscribe("q", {}, [&](const Delivery& delivery) {
    seen.add(delivery.body());
    if (seen.size() % 1500 == 700) {
      const auto before = client.get_queue("q");
      if (settles_at(count - seen.size(), 1) && before && before->leased > 2) {
        shrunk.add(delivery.body());
      }
    }
    return ack();
  }));
  REQUIRE(settles_at(0, 0));
  CHECK(seen.entries() == numbers(0, count));
  CHECK(shrunk.size() > 0);
}

TEST_CASE_FIXTURE(Served, "closing finishes the running and returns the rest at no cost") {
  fill(10);
  const Gate gate;
  const Log started;
  auto subscription = must(client.subscribe("q", {.prefetch = 5}, held_at(gate, started)));
  CHECK(started.reaches(1));
  auto closed = std::async(std::launch::async, [&] { return subscription.close(); });
  CHECK(eventually([&] { return !subscription.active(); }));
  CHECK(settles_at(9, 1));
  CHECK((closed.wait_for(0s) == std::future_status::timeout));
  gate.open();
  must(closed.get());
  CHECK(started.size() == 1);
  CHECK(queue().leased == 0);
  CHECK(bodies() == numbers(1, 10));
  CHECK(peek_all()[0].attempt() == 1);
}

TEST_CASE_FIXTURE(Served,
                  "closing leaves a stuck handler behind, and its message goes to another") {
  fill(1);
  const Gate gate;
  const Log started;
  {
    auto stuck = must(
        connect(broker.address()).subscribe("q", {.drain_timeout = 50ms}, held_at(gate, started)));
    REQUIRE(started.reaches(1));
    CHECK(reason_of(stuck.close()) == "CLOSED");
  }
  const Log seen;
  const auto other = must(client.subscribe("q", {}, seen.acker()));
  CHECK(seen.gets("0"));
  gate.open();
}

TEST_CASE_FIXTURE(Served, "a handler may destroy its own subscription and still be acked") {
  fill(3);
  const Gate assigned;
  std::optional<Subscription> subscription;
  const auto handler = [&subscription, assigned](const Delivery& /*delivery*/) {
    assigned.pass();
    subscription.reset();
    return ack();
  };
  subscription = must(connect(broker.address()).subscribe("q", {.prefetch = 3}, handler));
  assigned.open();
  REQUIRE(eventually([&] { return queue().subscribers == 0; }));
  CHECK(bodies() == numbers(1, 3));
}

TEST_CASE_FIXTURE(Served, "deleting a queue ends its subscription, which says why") {
  const Log errors;
  CHECK(reason_of(client.subscribe("q", {}, Log().acker())) == "NAME_NOT_FOUND");
  fill(0);
  auto subscription = must(client.subscribe("q", {.on_error = errors.reasons()}, Log().acker()));
  CHECK(subscription.active());
  must(client.delete_queue("q"));
  CHECK(errors.gets("NAME_NOT_FOUND"));
  CHECK_FALSE(subscription.active());
  CHECK(reason_of(subscription.close()) == "NAME_NOT_FOUND");
}

TEST_CASE_FIXTURE(Served,
                  "jobs that each take most of the lease run once, however long they wait") {
  fill(3, {.lease = 2s});
  const Log started;
  const auto job = [&](const Delivery& delivery) {
    started.add(delivery.body());
    std::this_thread::sleep_for(1800ms);
    return ack();
  };
  // The first worker takes all three, and the second would get any whose lease ran out.
  const auto first = must(client.subscribe("q", {.prefetch = 10}, job));
  REQUIRE(eventually([&] { return queue().ready == 0; }));
  const auto second = must(client.subscribe("q", {.prefetch = 10}, job));
  REQUIRE(settles_at(0, 0));
  CHECK(started.entries() == numbers(0, 3));
}

TEST_CASE_FIXTURE(Served, "a listener gets the messages of a topic that it asks for") {
  must(client.create_topic("t", {.unrouted = Unrouted::drop}));
  const Log seen;
  auto listener =
      must(client.subscribe("t", {.routing_key = "eu.*", .where = {"paid exists"}}, seen.acker()));
  must(client.publish("t", {.body = "no", .headers = {{"paid", "1"}}, .routing_key = "us.a"}));
  must(client.publish("t", {.body = "no", .routing_key = "eu.a"}));
  must(client.publish("t", {.body = "yes", .headers = {{"paid", "1"}}, .routing_key = "eu.a"}));
  REQUIRE(seen.reaches(1));
  must(listener.close());
  CHECK(seen.entries() == Strings{"yes"});
  CHECK(eventually([&] { return must(client.get_topic("t")).listeners == 0; }));
}

TEST_CASE_FIXTURE(Served, "a listener that stops is told what it missed, and harms nobody else") {
  constexpr std::size_t count = 200;
  must(client.create_topic("t"));
  const Gate gate;
  const Log slow_seen;
  const Log fast_seen;
  std::atomic<std::uint64_t> dropped = 0;
  const auto by_key = [](const Log& log, const Gate* wait) {
    return [log, wait](const Delivery& delivery) {
      if (wait != nullptr) {
        wait->pass();
      }
      log.add(delivery.routing_key());
      return ack();
    };
  };
  const auto slow = must(client.subscribe(
      "t", {.on_dropped = [&](std::uint64_t more) { dropped += more; }}, by_key(slow_seen, &gate)));
  const auto fast = must(client.subscribe("t", {}, by_key(fast_seen, nullptr)));

  Message message{.body = std::string(std::size_t{256} << 10, 'x')};
  for (const std::string& key : numbers(0, count)) {
    message.routing_key = key;
    must(client.publish("t", message));
    REQUIRE(fast_seen.gets(key));
  }
  gate.open();
  CHECK(slow_seen.gets(std::to_string(count - 1)));
  CHECK(eventually([&] { return slow_seen.size() + dropped == count; }));
  CHECK(dropped > 0);
}

}  // namespace
}  // namespace weir::test
