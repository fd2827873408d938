#include "tests/core/rig.h"

namespace weir::test {
namespace {

std::vector<v1::Reason> reasons(const Rig::Results& results) {
  std::vector<v1::Reason> all;
  for (const auto& result : results) {
    all.push_back(result ? accepted : result.error().reason());
  }
  return all;
}

}  // namespace

TEST_CASE(
    "nothing persistent is confirmed or delivered before its commit, and transient waits for "
    "none") {
  Rig rig;
  rig.create_queue("orders");
  rig.create_queue("quotes", "transient: true");
  rig.create_topic("both");
  rig.bind("both", "queue: 'orders'");
  rig.bind("both", "queue: 'quotes'");
  const CallerId orders = rig.subscribe("orders", 10);
  const CallerId quotes = rig.subscribe("quotes", 10);

  rig.hold_disk(true);
  const CallerId order = rig.start_publish("orders", {{}});
  CHECK(rig.publish("quotes", {"quote"}).size() == 1);
  CHECK(rig.got(quotes).size() == 1);
  const CallerId mixed = rig.start_publish("both", {{}});
  for (const CallerId waiting : {order, mixed}) {
    CHECK(rig.results(waiting).empty());
  }
  for (const CallerId waiting : {orders, quotes}) {
    CHECK(rig.got(waiting).empty());
  }

  const std::size_t commits = rig.commits();
  rig.hold_disk(false);
  CHECK(rig.commits() == commits + 1);
  CHECK(rig.results(order).size() == 1);
  CHECK(rig.got(orders).size() == 2);
  CHECK(rig.got(quotes).size() == 1);
}

TEST_CASE("a resend is stored once and gets the same ids, across a restart too") {
  Rig rig;
  rig.create_queue("orders");
  const auto first = rig.publish("orders", numbers(1, 3), "id: 'p'");
  rig.restart();
  const auto again = rig.publish("orders", numbers(2, 4), "id: 'p' sequence: 1");
  CHECK(*again.at(0) == *first.at(1));
  CHECK(*again.at(1) == *first.at(2));
  CHECK(*again.at(2) > *first.at(2));
  CHECK(bodies(rig.take("orders")) == numbers(1, 4));
}

TEST_CASE("after a retryable refusal, later messages wait until it is stored or given up") {
  Rig rig;
  rig.create_queue("orders", "max_bytes: 10");
  CHECK(reasons(rig.publish("orders", {"12345", "too much", "x"}, "id: 'p'")) ==
        std::vector{accepted, v1::QUEUE_FULL, v1::OUT_OF_SEQUENCE});
  SUBCASE("stored") {
    rig.settle(rig.take("orders").at(0), v1::ACK);
    rig.publish("orders", {"too much", "x"}, "id: 'p' sequence: 1 settled_below: 1");
    CHECK(bodies(rig.take("orders")) == Strings{"too much", "x"});
  }
  SUBCASE("given up") {
    rig.publish("orders", {"x"}, "id: 'p' sequence: 2 settled_below: 2");
    CHECK(reasons(rig.publish("orders", {"z"}, "id: 'p' sequence: 1")) ==
          std::vector{v1::OUTCOME_UNKNOWN});
    CHECK(bodies(rig.take("orders")) == Strings{"12345", "x"});
  }
}

TEST_CASE("a stream that met a full queue midway is resent after a kill, whole and in order") {
  Rig rig;
  rig.create_queue("orders", "max_bytes: 10");
  const Strings stream{"12345", "too much", "x"};
  const auto lost = rig.publish("orders", stream, "id: 'p'");
  REQUIRE(reasons(lost) == std::vector{accepted, v1::QUEUE_FULL, v1::OUT_OF_SEQUENCE});
  rig.restart();
  CHECK(reasons(rig.publish("orders", {"x"}, "id: 'p' sequence: 2")) ==
        std::vector{v1::OUT_OF_SEQUENCE});
  CHECK(rig.drain("orders") == Strings{"12345"});
  CHECK(*rig.publish("orders", stream, "id: 'p'").at(0) == *lost.at(0));
  CHECK(rig.drain("orders") == Strings{"too much", "x"});
}

TEST_CASE("a resend after the producer was forgotten is answered unknown, and not stored") {
  Rig rig({.producers = 2});
  rig.create_queue("orders");
  rig.publish("orders", {"once"}, "id: 'p'");
  core::Duration idle = 16min;
  SUBCASE("for being idle") {
    const std::size_t records = rig.stored_records();
    rig.pass(idle);
    CHECK(rig.stored_records() == records - 1);
  }
  SUBCASE("to make room") {
    rig.pass(idle = 2s);
    rig.publish("orders", {}, "id: 'q'");
    rig.publish("orders", {}, "id: 'r'");
  }
  const auto resent = rig.publish(
      "orders", {"once"}, fmt::format("id: 'p' first_sent_ago {{ seconds: {} }}", idle / 1s));
  CHECK(reasons(resent) == std::vector{v1::OUTCOME_UNKNOWN});
  CHECK(rig.queue("orders").ready() == 1);
}

TEST_CASE("a bad message fails alone, and the same way when it is resent") {
  Rig rig;
  rig.create_queue("orders");
  const Strings batch{std::string(wire::mib, 'a'), std::string(wire::mib + 1, 'b'), ""};
  for (int sending = 0; sending < 2; ++sending) {
    CHECK(reasons(rig.publish("orders", batch, "id: 'p'")) ==
          std::vector{accepted, v1::MESSAGE_TOO_LARGE, accepted});
  }
  CHECK(rig.queue("orders").ready() == 2);
  CHECK(rig.publish_message("nowhere", "") == v1::NAME_NOT_FOUND);
}

TEST_CASE("transient queues share one bound, and room returns as they are consumed") {
  Rig rig({.transient_bytes = 100'000});
  rig.create_queue("a", "transient: true");
  rig.create_queue("b", "transient: true");
  const Strings large{std::string(60'000, 'x')};
  CHECK(reasons(rig.publish("a", large)) == std::vector{accepted});
  CHECK(reasons(rig.publish("b", large)) == std::vector{v1::TRANSIENT_FULL});
  rig.settle(rig.take("a").at(0), v1::ACK);
  CHECK(reasons(rig.publish("b", large)) == std::vector{accepted});
}

TEST_CASE("a transient message counts once however many queues hold it, and retried takes little") {
  Rig rig({.transient_bytes = 1'000'000});
  rig.create_topic("all");
  for (const std::string& name : numbers(1, 20)) {
    rig.create_queue(name, "transient: true");
    rig.bind("all", "queue: '" + name + "'");
  }
  for (int i = 0; i < 3; ++i) {
    CHECK(reasons(rig.publish("all", {std::string(60'000, 'x')})) == std::vector{accepted});
  }
  rig.publish("1", numbers(1, 500));
  for (const Got& each : rig.take("1")) {
    rig.settle(each, v1::NACK);
  }
  CHECK(rig.publish_message("all", "") == accepted);
  rig.pass(2s);
  CHECK(rig.take("1").at(300).message.body() == "298");
}

TEST_CASE("a wide fan-out is cut short before its references fill memory") {
  Rig rig({.uncommitted_bytes = 100'000});
  rig.create_topic("all");
  for (const std::string& name : numbers(1, 100)) {
    rig.create_queue(name);
    rig.bind("all", "queue: '" + name + "'");
  }
  const auto results = reasons(rig.publish("all", numbers(1, 100)));
  CHECK(results.front() == accepted);
  CHECK(results.back() == v1::DISK_BUSY);
}

TEST_CASE("a disk that is low or behind refuses publishes, while consuming goes on") {
  Rig rig({.uncommitted_bytes = 1000});
  rig.create_queue("orders");
  rig.hold_disk(true);
  rig.start_publish("orders", {proto<v1::Message>("body: '" + std::string(2000, 'x') + "'")});
  CHECK(rig.publish_message("orders", "") == v1::DISK_BUSY);
  rig.hold_disk(false);
  rig.set_space_low(true);
  CHECK(rig.publish_message("orders", "") == v1::DISK_LOW);
  CHECK(rig.settle(rig.take("orders").at(0), v1::ACK) == accepted);
  rig.set_space_low(false);
  CHECK(rig.publish_message("orders", "") == accepted);
}

TEST_CASE("a delay, due time or TTL cannot carry bytes past the limits on a message's size") {
  Rig rig;
  rig.create_queue("jobs");
  std::vector<v1::Message> messages(3);
  const std::array<google::protobuf::Message*, 3> times{
      messages[0].mutable_delay(), messages[1].mutable_due_time(), messages[2].mutable_ttl()};
  messages[2].mutable_ttl()->set_seconds(1);
  for (google::protobuf::Message* time : times) {
    time->GetReflection()->MutableUnknownFields(time)->AddLengthDelimited(
        3, std::string(2 * wire::mib, 'x'));
  }
  for (const auto& result : rig.results(rig.start_publish("jobs", messages))) {
    CHECK_FALSE(result);
  }
}

}  // namespace weir::test
