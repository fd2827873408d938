#include <future>

#include "tests/client/fixture.h"

namespace weir::test {
namespace {

/// A stage from "q" to "out".
struct Stage : Relayed {
  Stage() { must(client.create_queue("out")); }

  Subscription forward(Client& through) const {
    return must(through.subscribe(
        "q", {.on_error = errors.reasons()}, [log = handled](const Delivery& message) {
          log.add(message.body());
          return ack().and_publish("out", {.body = std::string(message.body())});
        }));
  }

  /// "out" is full until `make_room`.
  void block_out() {
    must(client.publish("out", {.body = "blocker"}));
    must(client.update_queue("out", {.max_messages = 1}));
  }

  void make_room() { must(client.update_queue("out", {.max_messages = unlimited})); }

  /// Leases the next `count` of "q".
  std::vector<Lease> take(Client& through, std::uint32_t count) {
    struct Gathered {
      std::vector<Lease> leases;
      std::promise<void> complete;
    };
    const auto gathered = std::make_shared<Gathered>();
    holder.emplace(must(through.subscribe("q", {.prefetch = count, .ack_mode = AckMode::manual},
                                          [gathered, count, taken = 0U](Lease lease) mutable {
                                            if (++taken <= count) {
                                              gathered->leases.push_back(std::move(lease));
                                            }
                                            if (taken == count) {
                                              gathered->complete.set_value();
                                            }
                                          })));
    REQUIRE(gathered->complete.get_future().wait_for(patience) == std::future_status::ready);
    holder->stop();
    return std::move(gathered->leases);
  }

  Log handled;
  Log errors;
  std::optional<Subscription> holder;
};

TEST_CASE_FIXTURE(Stage, "an ack publishes to queues and topics, where dedup ids count") {
  fill(3);
  must(client.create_queue("audit"));
  must(client.create_topic("t"));
  must(client.bind("t", {.queue = "audit"}));
  auto stage = must(client.subscribe("q", {}, [](const Delivery& message) {
    return ack()
        .and_publish("out", {.body = std::string(message.body())})
        .and_publish("t", {.body = "seen", .dedup_id = "once"});
  }));
  REQUIRE(settles_at(0, 0));
  must(stage.close());
  CHECK(bodies("out") == numbers(0, 3));
  CHECK(bodies("audit") == Strings{"seen"});
}

TEST_CASE_FIXTURE(Stage,
                  "a transaction that can never be stored is nacked, and publishes nothing") {
  fill(2, {.max_attempts = 1});
  Publication bad{"missing"};
  std::string reason = "NAME_NOT_FOUND";
  int copies = 1;
  SUBCASE("to a name that does not exist") {}
  SUBCASE("to a name that is not UTF-8") {
    bad = {"\xff"};
  }
  SUBCASE("with a bad message") {
    bad = {"out", {.priority = 10}};
    reason = "INVALID_MESSAGE";
  }
  SUBCASE("with too many messages") {
    bad = {"out"};
    copies = 9999;
    reason = "FRAME_TOO_LARGE";
  }
  auto stage = must(client.subscribe(
      "q", {.prefetch = 2, .on_error = errors.reasons()}, [&](const Delivery& message) {
        Outcome outcome = ack().and_publish("out", {.body = std::string(message.body())});
        for (int copy = 0; copy < copies && message.body() == "0"; ++copy) {
          static_cast<void>(outcome.and_publish(bad.destination, bad.message));
        }
        return outcome;
      }));
  REQUIRE(settles_at(0, 0));
  must(stage.close());
  CHECK(errors.entries() == Strings{reason});
  CHECK(bodies("q.dead", {.error_type = reason}) == Strings{"0"});
  CHECK(bodies("out") == Strings{"1"});
}

TEST_CASE_FIXTURE(Stage, "transactions wait for room in order, and spend no attempt") {
  fill(1000, {.max_attempts = 1});
  must(client.update_queue("out", {.max_messages = 20}));
  auto stage = forward(client);
  REQUIRE(comes_to("out", 20));
  const Log seen;
  const auto sink = must(client.subscribe("out", {}, seen.acker()));
  REQUIRE(seen.reaches(1000));
  CHECK(seen.entries() == numbers(0, 1000));
  CHECK(errors.size() == 0);
  CHECK(queue().stats.traffic.failed.total == 0);
}

TEST_CASE_FIXTURE(Stage, "a transaction that waits for room in vain is released, never nacked") {
  fill(1, {.max_attempts = 1});
  block_out();
  SUBCASE("at the client's timeout") {
    Client hasty = connect(broker.address(), 300ms);
    auto stage = must(hasty.subscribe(
        "q", {.wait_for_broker = false, .on_error = errors.reasons()},
        [](const Delivery& /*message*/) { return ack().and_publish("out", {.body = "0"}); }));
    REQUIRE(errors.gets("QUEUE_FULL"));
    make_room();
    REQUIRE(settles_at(0, 0));
    CHECK(bodies("out") == Strings{"blocker", "0"});
  }
  SUBCASE("when the subscription closes") {
    auto stage = must(client.subscribe("q", {.drain_timeout = 3s}, [&](const Delivery& message) {
      return handled.acker()(message).and_publish("out", {});
    }));
    REQUIRE(handled.reaches(1));
    must(stage.close());
    REQUIRE(settles_at(1, 0));
    CHECK(bodies("out") == Strings{"blocker"});
  }
  CHECK(queue().stats.traffic.failed.total == 0);
}

TEST_CASE_FIXTURE(Stage, "a transaction that waits for room outlasts a broker crash") {
  fill(1, {.reclaim_grace = 1h});
  block_out();
  auto stage = forward(client);
  REQUIRE(handled.reaches(1));
  broker.crash_and_restart();
  make_room();
  REQUIRE(settles_at(0, 0));
  CHECK(bodies("out") == Strings{"blocker", "0"});
  CHECK(handled.size() == 1);
}

TEST_CASE_FIXTURE(Stage, "a transaction whose answer is lost is stored once, and succeeds") {
  fill(1);
  std::vector<Lease> leases = take(relayed, 1);
  bool on_the_stream = true;
  SUBCASE("on the stream") {}
  SUBCASE("in a call") {
    on_the_stream = false;
  }
  relay.swallow_answers();
  auto answer = std::async(std::launch::async, [&] {
    return on_the_stream ? reason_of(leases[0].settle_and_wait(ack().and_publish("out", {})))
                         : reason_of(relayed.transact(leases, {{"out"}}));
  });
  REQUIRE(comes_to("out", 1));
  // Its confirm proves that the transaction is on disk too.
  must(client.publish("out", {.body = "later"}));
  broker.crash_and_restart();
  CHECK(answer.get() == "no error");
  CHECK(bodies("out") == Strings{"", "later"});
  CHECK(settles_at(0, 0));
}

TEST_CASE_FIXTURE(Stage, "a stage passes each message once through cuts and crashes") {
  constexpr std::size_t count = 6000;
  fill(count, {.reclaim_grace = 10ms});
  must(client.update_queue("out", {.max_messages = 1}));
  auto stage = forward(relayed);
  for (std::size_t bound = 1000; bound <= count; bound += 1000) {
    must(client.update_queue("out", {.max_messages = bound}));
    REQUIRE(eventually([&] { return queue("out").ready > bound - 900; }));
    bound % 2000 == 0 ? relay.cut() : broker.crash_and_restart();
  }
  REQUIRE(settles_at(0, 0));
  Strings passed = bodies("out");
  Strings expected = numbers(0, count);
  std::ranges::sort(passed);
  std::ranges::sort(expected);
  CHECK(passed == expected);
}

TEST_CASE_FIXTURE(Stage, "transact settles all its leases or none") {
  fill(2);
  std::vector<Lease> leases = take(client, 2);
  CHECK(reason_of(client.transact(leases, {{"out"}, {"missing"}})) == "NAME_NOT_FOUND");
  CHECK(queue().leased == 2);
  CHECK(queue("out").ready == 0);

  const Publication sum{"out", {.body = "sum", .dedup_id = "d"}};
  const std::vector<Published> published = must(client.transact(leases, {sum, sum})).published;
  REQUIRE(published.size() == 2);
  CHECK(published[0].id == peek_all("out").at(0).id());
  CHECK(published[1].duplicate);
  CHECK(reason_of(client.transact(leases, {{"out"}})) == "LEASE_LOST");
  must(holder->close());
  CHECK(settles_at(0, 0));
  CHECK(bodies("out") == Strings{"sum"});
}

TEST_CASE_FIXTURE(Stage, "a transaction whose lease is lost publishes nothing") {
  fill(2);
  std::vector<Lease> leases = take(client, 2);
  must(client.purge("q"));
  CHECK(reason_of(leases[0].settle_and_wait(ack().and_publish("out", {}))) == "LEASE_LOST");
  CHECK(reason_of(client.transact({&leases[1], 1}, {{"out"}})) == "LEASE_LOST");
  CHECK(queue("out").ready == 0);
}

TEST_CASE_FIXTURE(Stage, "transact waits for room, and goes on after a call that gave up") {
  block_out();
  Client hasty = connect(broker.address(), 2s);
  CHECK(reason_of(hasty.transact({}, {{"out", {.body = "given up"}}})) == "QUEUE_FULL");
  auto waiting = std::async(std::launch::async,
                            [&] { return client.transact({}, {{"out", {.body = "waited"}}}); });
  make_room();
  must(waiting.get());
  must(hasty.transact({}, {{"out", {.body = "next"}}}));
  CHECK(bodies("out") == Strings{"blocker", "waited", "next"});
}

TEST_CASE_FIXTURE(Stage, "only an ack that has not gone ahead can publish") {
  fill(1, {.max_attempts = 1});
  SUBCASE("a nack") {
    const auto stage =
        must(client.subscribe("q", {.on_error = errors.reasons()}, [](const Delivery& /*message*/) {
          return nack().and_publish("out", {});
        }));
    CHECK(errors.gets("INVALID_REQUEST"));
    CHECK(comes_to("q.dead", 1));
  }
  SUBCASE("in immediate mode") {
    auto stage = must(
        client.subscribe("q", {.ack_mode = AckMode::immediate},
                         [](const Delivery& /*message*/) { return ack().and_publish("out", {}); }));
    REQUIRE(eventually([&] { return !stage.active(); }));
    CHECK(reason_of(stage.close()) == "FEATURES_CONFLICT");
  }
  CHECK(queue("out").ready == 0);
}

}  // namespace
}  // namespace weir::test
