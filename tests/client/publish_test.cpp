#include <optional>
#include <thread>

#include "client/src/outboxes.h"
#include "tests/client/fixture.h"

namespace weir::test {
namespace {

constexpr std::size_t mib = std::size_t{1} << 20;

PublisherOptions logging_to(const Log& log, PublisherOptions options = {}) {
  options.on_result = [log](std::uint64_t index, const Result<Published>& id) {
    log.add(index != log.size() ? "out of turn" : id ? id->id : id.error().reason);
  };
  return options;
}

TEST_CASE_FIXTURE(Served, "a message arrives with all that it was published with") {
  fill(0);
  const Message message{.body = std::string("\0\xff body", 7),
                        .headers = {{"empty", ""}, {"région", "eu"}},
                        .routing_key = "a.b",
                        .content_type = "text/plain",
                        .reply_to = "answers",
                        .correlation_id = "42"};
  const std::string id = must(client.publish("q", message)).id;
  must(client.publish("q", {}));

  const auto stored = peek_all();
  REQUIRE(stored.size() == 2);
  CHECK(stored[0].id() == id);
  CHECK(stored[0].body() == message.body);
  CHECK(stored[0].headers() == message.headers);
  CHECK(stored[0].header("région").value() == "eu");
  CHECK(stored[0].header("empty").value().empty());
  CHECK_FALSE(stored[0].header("absent").has_value());
  CHECK(stored[0].routing_key() == "a.b");
  CHECK(stored[0].content_type() == "text/plain");
  CHECK(stored[0].reply_to() == "answers");
  CHECK(stored[0].correlation_id() == "42");
  CHECK(stored[0].attempt() == 1);
  CHECK((std::chrono::abs(std::chrono::system_clock::now() - stored[0].publish_time()) < 1h));
  CHECK_FALSE(stored[0].last_error().has_value());
  CHECK_FALSE(stored[0].dead_letter().has_value());
  CHECK(stored[1].body().empty());
}

TEST_CASE_FIXTURE(Served, "a publisher stores messages in order and reports each id in order") {
  fill(0);
  const Log results;
  Publisher publisher = client.publisher("q", logging_to(results));
  for (const std::string& body : numbers(0, 25'000)) {
    publisher.send({.body = body});
  }
  CHECK(publisher.flush().confirmed == 25'000);
  CHECK(publisher.flush().confirmed == 0);
  Strings ids;
  for (const Delivery& delivery : peek_all()) {
    ids.emplace_back(delivery.id());
  }
  CHECK(results.entries() == ids);
  CHECK(bodies() == numbers(0, 25'000));
}

TEST_CASE_FIXTURE(Served, "a bad message fails alone") {
  fill(0, {.max_message_bytes = 100});
  Publisher publisher = client.publisher("q");
  publisher.send({.body = "0"});
  publisher.send({.headers = {{"name", "\xff"}}});
  publisher.send({.body = "1"});
  publisher.send({.body = std::string((64 * mib) + 1, 'x')});
  publisher.send({.body = "2"});
  publisher.send({.body = std::string(101, 'x')});
  publisher.send({.body = std::string(101, 'x')});
  publisher.send({.body = "3"});

  const Flushed flushed = publisher.flush();
  CHECK(flushed.confirmed == 4);
  Strings runs;
  for (const FailedRun& run : flushed.failures) {
    runs.push_back(std::to_string(run.first_index) + "+" + std::to_string(run.count) + " " +
                   run.error.reason);
  }
  CHECK(runs == Strings{"1+1 INVALID_MESSAGE", "3+1 MESSAGE_TOO_LARGE", "5+2 MESSAGE_TOO_LARGE"});
  CHECK(bodies() == numbers(0, 4));
}

TEST_CASE_FIXTURE(Served, "a message of 64 MiB passes whole between small ones") {
  fill(0, {.max_message_bytes = 64 * mib});
  Message large{.body = std::string(64 * mib, 'x')};
  large.body.back() = 'y';
  const Log seen;
  const auto subscription = must(client.subscribe("q", {}, [&](const Delivery& delivery) {
    seen.add(delivery.body() == large.body ? "large" : delivery.body().substr(0, 10));
    return ack();
  }));
  Publisher publisher = client.publisher("q");
  publisher.send({.body = "before"});
  publisher.send(large);
  publisher.send({.body = "after"});
  CHECK(publisher.flush().confirmed == 3);
  REQUIRE(seen.reaches(3));
  CHECK(seen.entries() == Strings{"before", "large", "after"});
}

TEST_CASE_FIXTURE(Served, "threads that publish at once each get their own message's id") {
  fill(0);
  const Log published;
  {
    std::vector<std::jthread> threads(64);
    for (std::size_t thread = 0; thread < threads.size(); ++thread) {
      threads[thread] = std::jthread([&, thread] {
        for (const std::string& body : numbers(thread * 20, (thread + 1) * 20)) {
          published.add(body + " " +
                        client.publish("q", {.body = body}).value_or(Published{"failed"}).id);
        }
      });
    }
  }
  Strings stored;
  for (const Delivery& delivery : peek_all()) {
    stored.push_back(std::string(delivery.body()) + " " + std::string(delivery.id()));
  }
  Strings claimed = published.entries();
  std::ranges::sort(claimed);
  std::ranges::sort(stored);
  CHECK(claimed == stored);
}

TEST_CASE_FIXTURE(Served, "publishing goes on after more destinations than the client keeps open") {
  fill(0);
  must(client.publish("q", {.body = "0"}));
  for (const std::string& name : numbers(0, detail::max_shared_outboxes + 1)) {
    REQUIRE(reason_of(client.publish(name, {})) == "NAME_NOT_FOUND");
  }
  must(client.publish("q", {.body = "1"}));
  CHECK(bodies() == numbers(0, 2));
}

TEST_CASE_FIXTURE(Served, "a queue that fills in mid-stream loses and reorders nothing") {
  fill(0, {.max_messages = 50});
  Publisher publisher = client.publisher("q");
  for (const std::string& body : numbers(0, 1000)) {
    publisher.send({.body = body});
  }
  REQUIRE(settles_at(50, 0));
  const Log seen;
  const auto subscription = must(client.subscribe("q", {.prefetch = 50}, seen.acker()));
  CHECK(publisher.flush().confirmed == 1000);
  REQUIRE(settles_at(0, 0));
  CHECK(seen.entries() == numbers(0, 1000));
}

TEST_CASE_FIXTURE(Served, "a message that a full queue never takes fails as such, and alone") {
  fill(1, {.max_messages = 1});
  const Log results;
  Publisher publisher = client.publisher("q", logging_to(results, {.timeout = 2s}));
  publisher.send({.body = "late"});
  publisher.send({.body = "later"});
  CHECK(publisher.flush().confirmed == 0);
  CHECK(results.entries() == Strings{"QUEUE_FULL", "QUEUE_FULL"});

  const Log seen;
  const auto subscription = must(client.subscribe("q", {}, seen.acker()));
  REQUIRE(settles_at(0, 0));
  publisher.send({.body = "1"});
  REQUIRE(seen.reaches(2));
  CHECK(seen.entries() == numbers(0, 2));
}

TEST_CASE_FIXTURE(Served, "hundreds of one client's publishers all get through, across a crash") {
  constexpr std::size_t count = 300;
  fill(0);
  std::vector<Publisher> publishers;
  std::generate_n(std::back_inserter(publishers), count, [&] { return client.publisher("q"); });
  const auto send_round = [&] {
    for (Publisher& publisher : publishers) {
      publisher.send({});
    }
  };
  send_round();
  REQUIRE(settles_at(count, 0));
  broker.freeze();
  send_round();
  broker.crash_and_restart();
  send_round();
  for (Publisher& publisher : publishers) {
    CHECK(publisher.flush().confirmed == 3);
  }
  CHECK(queue().ready == 3 * count);
}

TEST_CASE_FIXTURE(Served, "send waits while too much is unconfirmed") {
  fill(1, {.max_messages = 1});
  PublisherOptions options;
  SUBCASE("in messages") {
    options.max_unconfirmed_messages = 3;
  }
  SUBCASE("in bytes") {
    options.max_unconfirmed_bytes = 3500;
  }
  const Log sent;
  const std::jthread sender([&] {
    Publisher publisher = client.publisher("q", options);
    for (const std::string& number : numbers(0, 6)) {
      publisher.send({.body = std::string(1000, 'x')});
      sent.add(number);
    }
  });
  CHECK(sent.reaches(3));
  CHECK_FALSE(eventually([&] { return sent.size() > 3; }, 100ms));
  const Log seen;
  const auto subscription = must(client.subscribe("q", {}, seen.acker()));
  CHECK(seen.reaches(7));
}

TEST_CASE_FIXTURE(Served, "a publisher outlives its client and flushes as it goes") {
  fill(0);
  std::optional<Publisher> publisher = connect(broker.address()).publisher("q");
  publisher->send({.body = "0"});
  *publisher = connect(broker.address()).publisher("q");
  publisher->send({.body = "1"});
  publisher.reset();
  CHECK(bodies() == numbers(0, 2));
}

TEST_CASE_FIXTURE(Served, "on_result may send, flush and destroy its own publisher") {
  fill(0);
  const Log done;
  const Gate sent;
  std::optional<Publisher> publisher;
  const auto on_result = [&, done, sent](std::uint64_t /*index*/, const auto& /*id*/) {
    sent.pass();
    publisher->send({.body = "1"});
    const Flushed flushed = publisher->flush();
    publisher.reset();
    done.add(std::to_string(flushed.confirmed));
  };
  publisher = connect(broker.address()).publisher("q", {.on_result = on_result});
  publisher->send({.body = "0"});
  sent.open();
  REQUIRE(done.gets("2"));
  CHECK(bodies() == numbers(0, 2));
}

}  // namespace
}  // namespace weir::test
