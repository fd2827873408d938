#include "tests/client/fixture.h"

namespace weir::test {
namespace {

TEST_CASE_FIXTURE(Served, "a dedup id holds after a purge and a crash, and gives the first id") {
  fill(0);
  const Published first = must(client.publish("q", {.body = "first", .dedup_id = "d"}));
  CHECK_FALSE(first.duplicate);
  must(client.purge("q"));
  broker.crash_and_restart();
  const Published again = must(client.publish("q", {.body = "again", .dedup_id = "d"}));
  CHECK(again.duplicate);
  CHECK(again.id == first.id);
  CHECK(queue().ready == 0);
  CHECK(queue().stats.duplicates.total == 1);
}

TEST_CASE_FIXTURE(Served, "a publisher counts duplicates by content, at a queue or a topic") {
  fill(0, {.dedup_by_content = true});
  const TopicInfo topic =
      must(client.create_topic("t", {.dedup_window = 1h, .dedup_by_content = true}));
  CHECK(topic.settings.dedup_window == 1h);
  CHECK(topic.settings.dedup_by_content == true);
  must(client.bind("t", {.queue = "q"}));
  for (const char* destination : {"q", "t"}) {
    Publisher publisher = client.publisher(destination);
    for (const char* body : {"a", "b", "a"}) {
      publisher.send({.body = body});
    }
    const Flushed flushed = publisher.flush();
    CHECK(flushed.confirmed == 3);
    CHECK(flushed.duplicates == 1);
  }
  CHECK(bodies() == Strings{"a", "b", "a", "b"});
}

TEST_CASE_FIXTURE(Relayed, "the resend of a message with a dedup id is not called a duplicate") {
  fill(0);
  const Log results;
  Publisher publisher = relayed.publisher("q");
  publisher.send({.body = "opens the stream"});
  REQUIRE(publisher.flush().confirmed == 1);
  relay.swallow_answers();
  for (int i = 0; i < 2; ++i) {
    publisher.send({.dedup_id = "d"}, [&](const Result<Published>& result) {
      results.add(!result ? result.error().reason : result->duplicate ? "duplicate" : "stored");
    });
  }
  REQUIRE(eventually([&] { return queue().stats.duplicates.total == 1; }));
  broker.crash_and_restart();
  REQUIRE(results.reaches(2));
  CHECK(results.entries() == Strings{"stored", "duplicate"});
}

TEST_CASE_FIXTURE(Served, "a queue that drops its oldest keeps the newest, and counts the rest") {
  fill(10, {.max_messages = 3, .when_full = WhenFull::drop_oldest});
  CHECK(bodies() == numbers(7, 10));
  CHECK(queue().stats.dropped.total == 7);
}

TEST_CASE_FIXTURE(Served, "an update changes the settings that are given, and no others") {
  fill(1, {.max_messages = 1, .dedup_window = 1h});
  Publisher publisher = client.publisher("q");
  publisher.send({.body = "waits for room"});
  const QueueSettings now =
      must(client.update_queue("q", {.max_messages = unlimited, .rate_limit = Rate{5, 10s}}))
          .settings;
  CHECK(publisher.flush().confirmed == 1);
  CHECK(now.rate_limit == Rate{5, 10s});
  CHECK(now.dedup_window == 1h);
  CHECK_FALSE(client.update_queue("q", {.transient = true}));
  CHECK(reason_of(client.update_queue("missing", {})) == "NAME_NOT_FOUND");
}

}  // namespace
}  // namespace weir::test
