#include <fmt/core.h>

#include "tests/core/rig.h"

namespace weir::test {

namespace {

struct Stages : Rig {
  Stages() {
    create_queue("in");
    create_queue("out");
    publish("in", {"1", "2"});
    held = take("in");
  }

  v1::Reason refusal(const std::vector<Got>& acks, const Publications& publications) {
    const auto result = transact(acks, publications);
    return result ? accepted : result.error().reason();
  }

  std::vector<Got> held;
};

}  // namespace

TEST_CASE_FIXTURE(Stages, "a transaction's acks and publishes take effect in one commit") {
  create_queue("fleeting", "transient: true");
  const CallerId watcher = subscribe("fleeting", 10);
  const std::size_t before = commits();
  hold_disk(true);
  const CallerId call = start_transaction(held, {{"fleeting", "body: 'f'"}, {"out", "body: 'o'"}});
  CHECK(replies(call).empty());
  CHECK(got(watcher).empty());
  SUBCASE("all") {
    hold_disk(false);
    CHECK(commits() == before + 1);
    CHECK(bodies(got(watcher)) == Strings{"f"});
    restart();
    CHECK(drain("in").empty());
    CHECK(drain("out") == Strings{"o"});
  }
  SUBCASE("or nothing") {
    restart();
    CHECK(drain("in") == numbers(1, 2));
    CHECK(drain("out").empty());
  }
}

TEST_CASE_FIXTURE(Stages, "a transaction with one bad part changes nothing") {
  create_queue("small", "max_messages: 2");
  publish("small", {"there"});
  const Publications::value_type good{"out", "dedup_id: 'a'"};
  CHECK(refusal(held, {good, {"missing", ""}}) == v1::NAME_NOT_FOUND);
  CHECK(refusal(held, {good, {"out", "priority: 10"}}) == v1::INVALID_MESSAGE);
  CHECK(refusal(held, {good, {"small", ""}, {"small", ""}}) == v1::QUEUE_FULL);
  CHECK(refusal(held, {{"small", ""}, {"small", ""}, {"small", ""}}) == v1::FRAME_TOO_LARGE);
  CHECK(refusal({held[0], held[0]}, {good}) == v1::INVALID_REQUEST);
  settle(held[1], v1::RELEASE);
  CHECK(refusal(held, {good}) == v1::LEASE_LOST);
  CHECK(queue("in").leased() == 1);
  CHECK(queue("out").ready() == 0);
  CHECK(queue("small").ready() == 1);
  CHECK_FALSE(transact({held[0]}, {good}).value().at(0).duplicate);
}

TEST_CASE_FIXTURE(Stages, "a transaction that is resent after a crash gets the same answer") {
  const std::string producer = "id: 'worker' sequence: 0";
  const Publications publications{{"out", "body: 'a'"}, {"out", "body: 'b'"}};
  const auto first = transact(held, publications, producer).value();
  restart();
  const auto again =
      transact(held, publications, producer + " first_sent_ago { seconds: 1 }").value();
  CHECK(again.at(0).id == first.at(0).id);
  CHECK(again.at(1).id == first.at(1).id);
  CHECK(drain("out") == Strings{"a", "b"});
}

TEST_CASE_FIXTURE(Stages, "a receipt from before a restart serves in a transaction, once") {
  restart(0s);
  CHECK(refusal({held[0]}, {{"out", ""}}) == accepted);
  CHECK(refusal({held[0]}, {{"out", ""}}) == v1::LEASE_LOST);
  CHECK(queue("out").ready() == 1);
}

TEST_CASE_FIXTURE(Stages, "a dedup id inside a transaction onto a topic is stored once") {
  create_topic("events");
  create_queue("audit");
  for (const char* name : {"out", "audit"}) {
    bind("events", fmt::format("queue: '{}'", name));
  }
  const Publications::value_type event{"events", "body: 'event' dedup_id: 'a'"};
  const auto first = transact({held[0]}, {event, event}).value();
  restart(0s);
  const auto second = transact({held[1]}, {event}).value();
  CHECK_FALSE(first.at(0).duplicate);
  CHECK(first.at(1).duplicate);
  CHECK(second.at(0).duplicate);
  CHECK(second.at(0).id == first.at(0).id);
  pass(1s);
  CHECK(drain("in").empty());
  CHECK(drain("out") == Strings{"event"});
  CHECK(drain("audit") == Strings{"event"});
}

TEST_CASE_FIXTURE(Stages, "ack and publish go on in an overfull queue and on a full disk") {
  update("in", "max_messages: 1");
  set_space_low(true);
  CHECK(refusal({held[0]}, {{"in", ""}}) == accepted);
  CHECK(refusal({held[1]}, {{"out", ""}}) == accepted);
  CHECK(refusal({}, {{"out", ""}}) == v1::DISK_LOW);
}

TEST_CASE_FIXTURE(Stages, "a publish with no destination is not taken for a resent transaction") {
  const std::string producer = "id: 'worker' sequence: 0";
  REQUIRE(transact(held, {{"out", ""}}, producer));
  for (const auto& result : publish("", {"1", "2"}, producer)) {
    CHECK((result ? accepted : result.error().reason()) == v1::NAME_NOT_FOUND);
  }
  CHECK(transact({}, {{"out", ""}}, "id: 'worker' sequence: 1"));
}

TEST_CASE_FIXTURE(Stages, "a transaction that fans out to over a million copies is refused") {
  create_topic("events");
  for (const std::string& name : numbers(1, 101)) {
    create_queue(name);
    bind("events", fmt::format("queue: '{}'", name));
  }
  CHECK(refusal(held, Publications(9'998, {"events", ""})) == v1::FRAME_TOO_LARGE);
  CHECK(refusal(held, Publications(10, {"events", ""})) == accepted);
}

}  // namespace weir::test
