#include <array>

#include "tests/client/fixture.h"

namespace weir::test {
namespace {

TEST_CASE_FIXTURE(Served, "the highest priority goes first, and equals go in order") {
  fill(0);
  for (const std::string body : {"0a", "5a", "9a", "5b", "0b"}) {
    must(client.publish("q", {.body = body, .priority = static_cast<unsigned>(body[0] - '0')}));
  }
  const Log seen;
  const auto subscription = must(client.subscribe("q", {}, seen.acker()));
  REQUIRE(seen.reaches(5));
  CHECK(seen.entries() == Strings{"9a", "5a", "5b", "0a", "0b"});
}

TEST_CASE_FIXTURE(Served, "parallel handlers take each group in order, through retries") {
  constexpr std::size_t groups = 10;
  constexpr std::size_t length = 40;
  fill(0, {.backoff = 1ms});
  Publisher publisher = client.publisher("q");
  for (const std::string& body : numbers(0, length)) {
    for (const std::string& group : numbers(0, groups)) {
      publisher.send({.body = body, .message_group = group});
    }
  }
  REQUIRE(publisher.flush().confirmed == groups * length);

  std::array<Log, groups> seen;
  const auto handle = [&](const Delivery& delivery) {
    if (delivery.body().ends_with('7') && delivery.attempt() == 1) {
      return nack("once");
    }
    return seen.at(std::stoul(std::string(delivery.message_group()))).acker()(delivery);
  };
  const auto first = must(client.subscribe("q", {.concurrency = 4}, handle));
  const auto second = must(client.subscribe("q", {.concurrency = 4}, handle));
  REQUIRE(settles_at(0, 0));
  for (const Log& group : seen) {
    CHECK(group.entries() == numbers(0, length));
  }
}

TEST_CASE_FIXTURE(Served, "a held group waits for a redrive or an operator, and others flow") {
  fill(0, {.on_dead_letter = OnDeadLetter::hold_group});
  for (const std::string body : {"a1", "a2", "b1"}) {
    must(client.publish("q", {.body = body, .message_group = body.substr(0, 1)}));
  }
  const Log seen;
  std::atomic<bool> mended = false;
  const auto subscription = must(client.subscribe("q", {}, [&](const Delivery& delivery) {
    return delivery.body() == "a1" && !mended ? reject() : seen.acker()(delivery);
  }));
  REQUIRE(comes_to("q.dead", 1));
  REQUIRE(settles_at(1, 0));
  CHECK(queue().stats.held_groups == 1);
  CHECK(must(client.resume_group("q", "b")) == 0);

  Strings expected{"b1", "a2"};
  SUBCASE("a redrive puts the dead letter first") {
    mended = true;
    must(client.redrive("q.dead"));
    expected = {"b1", "a1", "a2"};
  }
  SUBCASE("it is resumed by name") {
    CHECK(must(client.resume_group("q", "a")) == 1);
  }
  SUBCASE("all are resumed") {
    CHECK(must(client.resume_all_groups("q")) == 1);
  }
  REQUIRE(seen.gets("a2"));
  CHECK(seen.entries() == expected);
}

TEST_CASE_FIXTURE(Served, "a standby gets nothing until the single active subscriber leaves") {
  fill(0, {.single_active = true});
  const Log first;
  const Log second;
  auto active = must(client.subscribe("q", {}, first.acker()));
  const auto standby = must(client.subscribe("q", {}, second.acker()));
  fill(20);
  REQUIRE(first.reaches(20));
  CHECK(queue().stats.subscribers.at(1).standby);
  must(active.close());
  must(client.publish("q", {.body = "later"}));
  REQUIRE(second.reaches(1));
  CHECK(second.entries() == Strings{"later"});
}

}  // namespace
}  // namespace weir::test
