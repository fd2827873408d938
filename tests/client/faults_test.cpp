#include <csignal>
#include <future>
#include <optional>

#include "tests/client/fixture.h"

namespace weir::test {
namespace {

TEST_CASE_FIXTURE(Relayed, "a message whose confirm is lost is stored once, with the same id") {
  fill(0);
  must(relayed.publish("q", {.body = "0"}));
  relay.swallow_answers();
  auto id = std::async(std::launch::async, [&] { return relayed.publish("q", {.body = "1"}); });
  REQUIRE(settles_at(2, 0));
  // Its confirm proves that the earlier message is on disk too.
  must(client.publish("q", {.body = "2"}));
  const std::string first_id(peek_all()[1].id());
  SUBCASE("when the broker is killed") {
    broker.crash_and_restart();
  }
  SUBCASE("when the connection is cut") {
    relay.cut();
  }
  CHECK(must(id.get()).id == first_id);
  CHECK(bodies() == numbers(0, 3));
}

TEST_CASE_FIXTURE(Relayed, "a stream is stored once and in order through cuts and crashes") {
  fill(0);
  Publisher publisher = relayed.publisher("q", {.max_unconfirmed_messages = 500});
  for (std::size_t number = 0; number < 10'000; ++number) {
    publisher.send({.body = std::to_string(number)});
    if (number % 4000 == 1000) {
      relay.cut();
    } else if (number % 4000 == 3000) {
      broker.crash_and_restart();
    }
  }
  CHECK(publisher.flush().confirmed == 10'000);
  CHECK(bodies() == numbers(0, 10'000));
}

TEST_CASE_FIXTURE(Served, "a killed consumer's messages go to another long before its lease ends") {
  fill(5, {.lease = 5min});
  Process doomed(broker.aimed("exec weir sub q --prefetch 5 --exec 'kill -KILL $PPID'"));
  REQUIRE(doomed.wait().status == 128 + SIGKILL);
  const Log seen;
  const auto other = must(client.subscribe("q", {}, seen.acker()));
  REQUIRE(seen.reaches(5));
  CHECK(seen.entries() == numbers(0, 5));
}

TEST_CASE_FIXTURE(Relayed, "a cut-off consumer drops what it has not started, and comes back") {
  fill(5, {.lease = 5min});
  const Gate gate;
  const Log started;
  const Log errors;
  const auto cut_off = must(relayed.subscribe("q", {.prefetch = 5, .on_error = errors.reasons()},
                                              [&](const Delivery& delivery) {
                                                started.add(delivery.body());
                                                gate.pass();
                                                return ack();
                                              }));
  REQUIRE(started.reaches(1));
  relay.partition();
  CHECK(errors.gets("BROKER_UNREACHABLE"));
  {
    const Log seen;
    const auto other = must(client.subscribe("q", {}, seen.acker()));
    CHECK(seen.reaches(5));
  }
  gate.open();
  relay.heal();
  must(client.publish("q", {.body = "new"}));
  REQUIRE(started.gets("new"));
  CHECK(started.entries() == Strings{"0", "new"});
  CHECK(errors.gets("LEASE_LOST"));
}

TEST_CASE_FIXTURE(Relayed, "an ack made while the connection is down counts once it is back") {
  fill(1);
  const Log seen;
  const Log errors;
  auto subscription =
      must(relayed.subscribe("q", {.on_error = errors.reasons()}, [&](const Delivery& delivery) {
        relay.partition();
        CHECK(errors.gets("BROKER_UNREACHABLE"));
        seen.add(delivery.body());
        return ack();
      }));
  REQUIRE(seen.reaches(1));
  subscription.stop();
  relay.heal();
  must(subscription.close());
  CHECK(settles_at(0, 0));
  CHECK(errors.entries() == Strings{"BROKER_UNREACHABLE"});
}

TEST_CASE_FIXTURE(Relayed, "an ack whose answer is lost is not reported as refused") {
  fill(1);
  const Log results;
  const auto subscription =
      must(relayed.subscribe("q", {.ack_mode = AckMode::manual}, [&](Lease lease) {
        relay.swallow_answers();
        results.add(reason_of(lease.settle_and_wait(ack())));
      }));
  REQUIRE(settles_at(0, 0));
  relay.cut();
  REQUIRE(results.reaches(1));
  CHECK(results.entries() == Strings{"OUTCOME_UNKNOWN"});
}

TEST_CASE_FIXTURE(Served, "attempts are counted across a restart after each nack") {
  fill(1, {.max_attempts = 5, .backoff = 0ms});
  for (std::uint32_t attempt = 1; attempt <= 5; ++attempt) {
    std::promise<Lease> delivered;
    auto subscription = must(client.subscribe("q", {.ack_mode = AckMode::manual}, [&](Lease lease) {
      delivered.set_value(std::move(lease));
    }));
    auto arrival = delivered.get_future();
    REQUIRE((arrival.wait_for(patience) == std::future_status::ready));
    Lease lease = arrival.get();
    CHECK(lease.delivery().attempt() == attempt);
    subscription.stop();
    must(lease.settle_and_wait(nack()));
    must(subscription.close());
    broker.crash_and_restart();
  }
  CHECK(settles_at(0, 0));
  const auto dead = peek_all("q.dead");
  REQUIRE(dead.size() == 1);
  CHECK(dead[0].dead_letter().value().attempts == 5);
}

TEST_CASE_FIXTURE(Served, "with every second message acked, a restart returns exactly the others") {
  constexpr std::size_t count = 100'000;
  fill(count);
  std::vector<Lease> unsettled;
  const Log seen;
  auto subscription = must(client.subscribe(
      "q", {.prefetch = 65'535, .ack_mode = AckMode::manual, .lease = 1h, .drain_timeout = 0ms},
      [&](Lease lease) {
        if (seen.size() % 2 == 0) {
          unsettled.push_back(std::move(lease));
        } else if (seen.size() + 1 < count) {
          lease.settle(ack());
        } else {
          CHECK(lease.settle_and_wait(ack()).has_value());
        }
        seen.add("");
      }));
  REQUIRE(seen.reaches(count));
  broker.kill();
  CHECK(reason_of(subscription.close()) == "CLOSED");
  broker.start();

  Strings others;
  for (std::size_t number = 0; number < count; number += 2) {
    others.push_back(std::to_string(number));
  }
  const Log returned;
  const auto again = must(client.subscribe("q", {}, returned.acker()));
  REQUIRE(settles_at(0, 0));
  CHECK(returned.entries() == others);
}

TEST_CASE_FIXTURE(Served, "with the broker frozen, every call and destructor returns in time") {
  fill(0);
  const auto started = std::chrono::steady_clock::now();
  {
    // Connecting may take longer than this timeout on a busy machine, so each step is repeated.
    Client hasty = connect(broker.address(), 200ms);
    std::promise<Lease> delivered;
    std::optional<Subscription> subscription;
    REQUIRE(eventually([&] {
      auto opened = hasty.subscribe("q", {.ack_mode = AckMode::manual, .drain_timeout = 200ms},
                                    [&, first = true](Lease lease) mutable {
                                      if (std::exchange(first, false)) {
                                        delivered.set_value(std::move(lease));
                                      }
                                    });
      return opened && (subscription = *std::move(opened));
    }));
    REQUIRE(eventually([&] { return hasty.publish("q", {}).has_value(); }));
    Lease lease = delivered.get_future().get();
    broker.freeze();
    REQUIRE(eventually([&] { return !hasty.health(); }));

    CHECK(reason_of(hasty.publish("q", {})) == "OUTCOME_UNKNOWN");
    CHECK(reason_of(lease.settle_and_wait(ack())) == "OUTCOME_UNKNOWN");
    // More than the sockets can take, so that a write is stuck from here on.
    Publisher publisher = hasty.publisher("q");
    for (int i = 0; i < 30; ++i) {
      publisher.send({.body = std::string(900'000, 'x')});
    }
    CHECK(publisher.flush().confirmed == 0);
    publisher.send({});
    CHECK(reason_of(hasty.get_queue("q")) == "BROKER_UNREACHABLE");
    CHECK(reason_of(hasty.subscribe("q", {}, Log().acker())) == "BROKER_UNREACHABLE");
    CHECK(reason_of(connect(broker.address(), 200ms).health()) == "BROKER_UNREACHABLE");
    CHECK(reason_of(subscription->close()) == "BROKER_UNREACHABLE");
  }
  // Anything that waited for the connection to time out would take 20 s by itself.
  CHECK((std::chrono::steady_clock::now() - started < 18s));
}

TEST_CASE_FIXTURE(Served, "after a fault heals, producers and consumers go on unprompted") {
  fill(0);
  const Log seen;
  const auto subscription = must(client.subscribe("q", {}, seen.acker()));
  Publisher publisher = client.publisher("q");
  const auto send = [&](const std::string& body) { publisher.send({.body = body}); };

  broker.freeze();
  send("frozen");
  broker.thaw();
  CHECK(seen.gets("frozen"));

  broker.kill();
  send("killed");
  broker.start();
  CHECK(seen.gets("killed"));

  CHECK(broker.stop().status == 0);
  send("stopped");
  broker.start();
  CHECK(seen.gets("stopped"));
  CHECK(publisher.flush().confirmed == 3);
}

}  // namespace
}  // namespace weir::test
