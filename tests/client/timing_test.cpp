#include "tests/client/fixture.h"

namespace weir::test {
namespace {

using std::chrono::system_clock;

TEST_CASE_FIXTURE(Served, "a message's group, dedup id, priority and times come back as sent") {
  fill(0);
  const Timestamp past = std::chrono::sys_days(std::chrono::year(2020) / 1 / 31) + 1500ms;
  must(client.publish("q", {.dedup_id = "d", .priority = 9, .delay = 0s, .ttl = 90'001ms}));
  must(client.publish("q", {.message_group = "g", .due_time = past}));
  const std::vector<Delivery> seen = peek_all();
  REQUIRE(seen.size() == 2);
  CHECK(seen[0].dedup_id() == "d");
  CHECK(seen[0].priority() == 9);
  CHECK(seen[0].delay() == 0s);
  CHECK(seen[0].ttl() == 90'001ms);
  CHECK(seen[0].expire_time() > seen[0].publish_time());
  CHECK(seen[1].message_group() == "g");
  CHECK(seen[1].due_time() == past);
  CHECK_FALSE(seen[1].delay());
  CHECK_FALSE(seen[1].expire_time());
}

TEST_CASE_FIXTURE(Served, "a message with a bad priority or time fails alone") {
  fill(0);
  Publisher publisher = client.publisher("q");
  const std::vector<Message> bad{{.priority = 10},
                                 {.message_group = "g", .priority = 1},
                                 {.delay = -1ms},
                                 {.delay = Duration::max()},
                                 {.delay = 1s, .due_time = system_clock::now()},
                                 {.due_time = Timestamp::max()},
                                 {.ttl = 0s}};
  for (const Message& message : bad) {
    publisher.send(message);
    publisher.send({.body = "good"});
  }
  const Flushed flushed = publisher.flush();
  CHECK(flushed.failures.size() == bad.size());
  CHECK(bodies() == Strings(bad.size(), "good"));
  CHECK(queue().delayed == 0);
}

TEST_CASE_FIXTURE(Served, "a delayed message comes after its delay, across a restart too") {
  fill(0, {.delay = 1h});
  const Timestamp due = system_clock::now() + 700ms;
  must(client.publish("q", {.body = "by default"}));
  must(client.publish("q", {.body = "by delay", .delay = 700ms}));
  must(client.publish("q", {.body = "by due time", .due_time = due}));
  broker.crash_and_restart();
  const Log seen;
  const auto subscription = must(client.subscribe("q", {}, [&](const Delivery& delivery) {
    // The broker keeps time to the millisecond.
    CHECK(system_clock::now() + 2ms >= due);
    return seen.acker()(delivery);
  }));
  REQUIRE(seen.reaches(2));
  CHECK(queue().delayed == 1);
  CHECK(bodies("q", {.state = State::delayed}) == Strings{"by default"});
}

TEST_CASE_FIXTURE(Served, "delayed messages can be listed, and cancelled by id") {
  fill(1);
  const Published doomed = must(client.publish("q", {.body = "doomed", .delay = 1h}));
  must(client.publish("q", {.body = "kept", .delay = 2h}));
  const std::vector<Delivery> found = peek_all("q", {.id = doomed.id});
  REQUIRE(found.size() == 1);
  CHECK(found[0].state() == State::delayed);
  CHECK(found[0].ready_time() > system_clock::now() + 50min);

  CHECK(must(client.purge("q", {.filter = {.id = doomed.id}})).done == 1);
  CHECK(bodies("q", {.state = State::delayed}) == Strings{"kept"});
  CHECK(bodies() == Strings{"0"});
}

TEST_CASE_FIXTURE(Served, "an expired message is dead-lettered wherever it stands, or dropped") {
  fill(1);
  SUBCASE("by its own TTL") {
    must(client.publish("q", {.body = "brief", .ttl = 1ms}));
    REQUIRE(comes_to("q.dead", 1));
    CHECK(peek_all("q.dead")[0].dead_letter()->reason == "expired");
  }
  SUBCASE("by the queue's") {
    must(client.update_queue("q", {.ttl = 1ms, .on_expiry = OnExpiry::drop}));
    must(client.publish("q", {.body = "brief"}));
    REQUIRE(eventually([&] { return queue().stats.expired.total == 1; }));
    CHECK(reason_of(client.get_queue("q.dead")) == "NAME_NOT_FOUND");
  }
  CHECK(bodies() == Strings{"0"});
}

TEST_CASE_FIXTURE(Served, "a rate limit holds back deliveries until it is lifted") {
  fill(5, {.rate_limit = Rate{2, 1h}});
  const Log seen;
  const auto subscription = must(client.subscribe("q", {}, seen.acker()));
  REQUIRE(settles_at(3, 0));
  CHECK(stalls_on("rate_limited"));
  CHECK(seen.size() == 2);
  must(client.update_queue("q", {.rate_limit = Rate()}));
  CHECK(seen.reaches(5));
}

TEST_CASE_FIXTURE(Served, "a pause outlasts a restart, and publishing goes on") {
  fill(1);
  CHECK(must(client.pause_queue("q")).paused);
  broker.crash_and_restart();
  const Log seen;
  const auto subscription = must(client.subscribe("q", {}, seen.acker()));
  must(client.publish("q", {.body = "1"}));
  CHECK(stalls_on("paused"));
  CHECK(seen.size() == 0);
  CHECK_FALSE(must(client.resume_queue("q")).paused);
  REQUIRE(seen.reaches(2));
  CHECK(seen.entries() == numbers(0, 2));
}

}  // namespace
}  // namespace weir::test
