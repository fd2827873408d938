#include <future>
#include <thread>

#include "tests/client/fixture.h"

namespace weir::test {
namespace {

Subscription echo(Client& client, const std::string& queue) {
  return must(client.subscribe(queue, {}, [queue](const Delivery& request) {
    return ack().and_reply(request, {.body = queue + " " + std::string(request.body())});
  }));
}

}  // namespace

TEST_CASE_FIXTURE(Served, "threads that share a client each get the reply to their own request") {
  fill(0, {.transient = true});
  const auto responder = echo(client, "q");
  std::atomic<int> right = 0;
  {
    std::vector<std::jthread> askers;
    for (const std::string& name : numbers(0, 16)) {
      askers.emplace_back([&, name] {
        for (const std::string& turn : numbers(0, 50)) {
          const std::string body = name + turn;
          const auto reply = client.request("q", {.body = body, .correlation_id = turn});
          right += reply && reply->body() == "q " + body && reply->correlation_id() == turn;
        }
      });
    }
  }
  CHECK(right == 16 * 50);
}

TEST_CASE_FIXTURE(Served, "a request that nobody answers fails, and is dropped") {
  fill(0);
  // On a loaded machine, a try may end before the broker has heard of it.
  CHECK(eventually(
      [&] { return reason_of(client.request("q", {}, {.timeout = 50ms})) == "NO_REPLY"; }));
  CHECK(settles_at(0, 0));
  CHECK(reason_of(client.request("none", {})) == "NAME_NOT_FOUND");
  CHECK(reason_of(client.request("q", {}, {.timeout = 2h})) == "INVALID_SETTING");
}

TEST_CASE_FIXTURE(Served, "a request that could not be sent in time is never published") {
  fill(0);
  broker.freeze();
  Client late = connect(broker.address());
  CHECK(reason_of(late.request("q", {}, {.timeout = 50ms})) == "BROKER_UNREACHABLE");
  broker.thaw();
  must(late.transact({}, {}));
  CHECK(queue().stats.published.total == 0);
}

TEST_CASE_FIXTURE(Served, "a waiting request holds up no other call of its client") {
  fill(0);
  must(client.create_bucket("b"));
  auto waiting = std::async([&] { return client.request("q", {.body = "large"}); });
  REQUIRE(settles_at(1, 0));
  must(client.bucket("b").put("k", "v"));
  const std::string large(100'000, 'x');
  must(client.publish(peek_all().at(0).reply_to(), {.body = large}));
  CHECK(must(waiting.get()).body() == large);
}

TEST_CASE_FIXTURE(Served, "a request rides out a broker's crash, and is handled once") {
  fill(0);
  auto waiting = std::async([&] { return client.request("q", {.body = "x"}); });
  REQUIRE(settles_at(1, 0));
  broker.crash_and_restart();
  const std::string address(peek_all().at(0).reply_to());
  // A reply that comes before the asker is back is lost.
  REQUIRE(eventually([&] {
    must(client.publish(address, {.body = "done"}));
    return waiting.wait_for(10ms) == std::future_status::ready;
  }));
  CHECK(must(waiting.get()).body() == "done");
  CHECK(queue().ready == 1);
}

TEST_CASE_FIXTURE(Served, "gathering returns a reply from each queue of a topic, by name") {
  must(client.create_topic("t"));
  for (const char* name : {"a", "b"}) {
    must(client.create_queue(name));
    must(client.bind("t", {name}));
  }
  CHECK(eventually([&] {
    const auto none = client.gather("t", {}, {.timeout = 20ms});
    return none && none->replies.empty() && none->reached == 2;
  }));
  const auto first = echo(client, "a");
  CHECK(must(client.request("t", {.body = "1"})).body() == "a 1");
  const auto second = echo(client, "b");
  Strings replies;
  const Gathered both = must(client.gather("t", {.body = "2"}));
  for (const auto& [message, from] : both.replies) {
    replies.push_back(from + ": " + std::string(message.body()));
  }
  std::ranges::sort(replies);
  CHECK(replies == Strings{"a: a 2", "b: b 2"});
}

}  // namespace weir::test
