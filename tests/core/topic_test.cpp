#include "broker/core/condition.h"
#include "broker/core/patterns.h"
#include "tests/core/rig.h"

namespace weir::test {
namespace {

bool matches(std::string_view pattern, std::string_view key) {
  REQUIRE(core::Patterns::check(pattern));
  core::Patterns patterns;
  patterns.add(pattern, 0);
  return !patterns.match(key).empty();
}

bool holds(std::string_view condition, std::optional<std::string_view> value) {
  wire::MessageView message;
  if (value) {
    message.headers.emplace_back("k", *value);
  }
  return core::Condition::parse(condition).value().holds_for(message);
}

}  // namespace

TEST_CASE("a star is one word and a hash is any number") {
  CHECK(matches("a.*.c", "a.b.c"));
  CHECK(matches("a.#", "a"));
  CHECK(matches("#.c", "a.b.c"));
  CHECK(matches("a.#.#.c", "a.c"));
  CHECK(matches("#.b.#.b", "b.a.b.b"));
  CHECK(matches("#", ""));
  CHECK(matches("", ""));
  CHECK_FALSE(matches("*", ""));
  CHECK_FALSE(matches("a.*", "a"));
  CHECK_FALSE(matches("a.*", "a.b.c"));
  CHECK_FALSE(matches("a.b", "a.*"));
  CHECK_FALSE(matches("a", "A"));
  for (const char* bad : {"ord*", "a..b", "a.", "#a"}) {
    CHECK_FALSE(core::Patterns::check(bad));
  }
}

TEST_CASE("a pattern of many hashes is matched without backtracking") {
  std::string pattern;
  std::string key;
  for (int i = 0; i < 200; ++i) {
    pattern += "#.a.";
    key += "a.a.";
  }
  CHECK_FALSE(matches(pattern + "b", key + "c"));
}

TEST_CASE("conditions test text, lists, presence and numbers") {
  CHECK(holds("k=eu", "eu"));
  CHECK(holds(" k == 'New York' ", "New York"));
  CHECK(holds("k=''", ""));
  CHECK(holds("k^=eu-", "eu-west"));
  CHECK(holds("k in (us, 'a,b', eu)", "a,b"));
  CHECK(holds("k not in (us, eu)", "uk"));
  CHECK(holds("k!=eu", std::nullopt));
  CHECK(holds("k exists", ""));
  CHECK(holds("k>=100", "100.0"));
  CHECK(holds("k<100", "99"));
  CHECK(holds("k<=-1.5", "-2e0"));
  CHECK(holds("k>9007199254740992", "9007199254740993"));
  CHECK_FALSE(holds("k=eu", "EU"));
  CHECK_FALSE(holds("k not in (us, eu)", "eu"));
  CHECK_FALSE(holds("k exists", std::nullopt));
  CHECK_FALSE(holds("k>100", "100"));
  CHECK_FALSE(holds("k<100", "1,000"));
  CHECK_FALSE(holds("k<100", std::nullopt));
}

TEST_CASE("a condition that could be misread is refused") {
  for (const char* bad : {"", "k", "=v", "k=", "k=>1", "k>ten", "k>1,000", "k>nan", "a=1 and b=2",
                          "k in a,b", "k in ()", "k in (a", "k='open", "k exists now"}) {
    CAPTURE(bad);
    CHECK_FALSE(core::Condition::parse(bad));
  }
}

TEST_CASE("each matching queue gets one copy, of a payload that is stored once") {
  Rig rig;
  rig.create_topic("orders");
  for (const char* queue : {"all", "eu", "large"}) {
    rig.create_queue(queue);
  }
  rig.bind("orders", "queue: 'all'");
  rig.bind("orders", "queue: 'all' routing_key: '*.eu'");
  rig.bind("orders", "queue: 'eu' routing_key: '*.eu'");
  rig.bind("orders", "queue: 'large' where: 'amount>=100' where: 'amount<1000'");
  rig.restart();
  const std::string body(10'000, 'x');
  rig.publish_message("orders", "routing_key: 'new.us' headers { key: 'amount' value: '5' }");
  rig.publish_message(
      "orders",
      "routing_key: 'new.eu' headers { key: 'amount' value: '500' } body: '" + body + "'");
  CHECK(rig.stored_payload_bytes() < 11'000);
  CHECK(rig.queue("all").ready() == 2);

  for (const char* queue : {"all", "eu", "large"}) {
    rig.restart();
    const auto copies = rig.take(queue);
    CHECK(copies.back().message.body() == body);
    for (const Got& copy : copies) {
      rig.settle(copy, v1::ACK);
    }
  }
  CHECK(rig.stored_payload_bytes() == 0);
}

TEST_CASE("if one matching queue is full, none gets the message") {
  Rig rig;
  rig.create_topic("orders");
  rig.create_queue("roomy");
  rig.create_queue("tight", "max_messages: 1");
  rig.bind("orders", "queue: 'roomy'");
  rig.bind("orders", "queue: 'tight'");
  CHECK(rig.publish("orders", numbers(1, 2)).at(1).error().reason() == v1::QUEUE_FULL);
  CHECK(rig.queue("roomy").ready() == 1);
}

TEST_CASE("a message that no binding matches is refused unless the topic says otherwise") {
  Rig rig;
  rig.create_queue("strays");
  rig.create_topic("strict");
  rig.create_topic("lax", "unrouted: DROP");
  rig.create_topic("tidy", "unrouted_queue: 'strays'");
  CHECK(rig.publish_message("strict", "") == v1::UNROUTED);
  CHECK(rig.publish_message("lax", "") == accepted);
  CHECK(rig.publish_message("tidy", "body: 'stray'") == accepted);
  CHECK(bodies(rig.take("strays")) == Strings{"stray"});

  const CallerId listener = rig.subscribe("strict", 10);
  CHECK(rig.publish_message("strict", "") == accepted);
  rig.bind("strict", "queue: 'strays' routing_key: 'other'");
  CHECK(rig.publish_message("strict", "") == v1::UNROUTED);
  CHECK(rig.got(listener).size() == 1);

  rig.delete_queue("strays");
  CHECK(rig.publish_message("tidy", "") == v1::UNROUTED);
}

TEST_CASE(
    "a listener that falls behind loses its oldest messages, is told how many, and harms nobody") {
  Rig rig({.temporary_bytes = 20'000});
  rig.create_topic("news");
  const CallerId slow = rig.subscribe("news", 0);
  const std::string queue = std::get<v1::Subscribed>(rig.replies(slow).at(0)).queue();
  const std::size_t commits = rig.commits();
  for (const std::string& body : numbers(1, 1000)) {
    REQUIRE(rig.publish("news", {body}).at(0));
  }
  const auto kept = static_cast<int>(rig.queue(queue).ready());
  CHECK(kept < 100);
  CHECK(bodies(rig.peek(queue)) == numbers(1001 - kept, 1000));

  rig.send(slow, core::Settle{.prefetch = 1});
  CHECK(std::get<core::Dropped>(rig.replies(slow).at(1)).count == 1000 - kept);
  rig.send(slow, core::Leave{true});
  CHECK(rig.publish_message(queue, "") == v1::NAME_NOT_FOUND);
  CHECK(rig.commits() == commits);
}

TEST_CASE("listeners together have a bound too") {
  Rig rig({.all_temporary_bytes = 50'000});
  rig.create_topic("news");
  const std::string queue =
      std::get<v1::Subscribed>(rig.replies(rig.subscribe("news", 0)).at(0)).queue();
  for (int i = 0; i < 100; ++i) {
    rig.publish("news", {std::string(10'000, 'x')});
    REQUIRE(rig.queue(queue).bytes() <= 50'000);
  }
}

TEST_CASE("a binding is the same however it is spelt") {
  Rig rig;
  rig.create_topic("orders");
  rig.create_queue("q");
  rig.bind("orders", "queue: 'q' where: 'a=1' where: 'b in (x,y)'");
  rig.bind("orders", "queue: 'q' routing_key: '#' where: 'b in (y, x)' where: 'a = 1'");
  const auto unbind = proto<v1::UnbindRequest>(
      "topic: 'orders' binding { queue: 'q' where: 'a==1' where: 'b in (x, y)' }");
  CHECK(rig.error_of(unbind).reason() == accepted);
  rig.restart();
  CHECK(rig.error_of(unbind).reason() == v1::BINDING_NOT_FOUND);
}

}  // namespace weir::test
