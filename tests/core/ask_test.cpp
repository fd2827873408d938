#include <fmt/core.h>

#include "tests/core/rig.h"

namespace weir::test {
namespace {

struct Asking : Rig {
  CallerId start_ask(std::string_view destination, const std::string& producer = {},
                     std::optional<std::uint32_t> max_replies = {}) {
    return send(
        core::Ask{destination, "",
                  producer.empty() ? std::nullopt : std::optional(proto<v1::Producer>(producer)),
                  10s, max_replies});
  }

  CallerId reply(const Got& request, const std::string& body) {
    return start_transaction({request}, {{request.message.reply_to(), "body: '" + body + "'"}});
  }

  /// Each reply as "queue:body", or the reason for the failure. Empty while it waits.
  Strings answer(CallerId asker) {
    Strings all;
    for (const core::Reply& each : replies(asker)) {
      if (const auto* error = std::get_if<v1::Error>(&each)) {
        return {v1::Reason_Name(error->reason())};
      }
      const auto& replied = std::get<core::Replied>(each);
      std::vector<Got> got;
      unpack(replied.replies, got);
      for (std::size_t i = 0; i < got.size(); ++i) {
        all.push_back(replied.repliers.at(i) + ":" + got[i].message.body().substr(0, 9));
      }
      all.push_back(fmt::format("of {}, less {}", replied.reached, replied.dropped));
    }
    return all;
  }

  void create_topic_over(const Strings& queues) {
    create_topic("t");
    for (const std::string& name : queues) {
      create_queue(name, "transient: true");
      bind("t", "queue: '" + name + "'");
    }
  }
};

}  // namespace

TEST_CASE("each reply reaches the call that asked for it") {
  Asking rig;
  rig.create_queue("q", "dedup_by_content: true");
  const CallerId first = rig.start_ask("q");
  const CallerId second = rig.start_ask("q");
  const auto requests = rig.take("q");
  REQUIRE(requests.size() == 2);
  CHECK(requests[0].message.correlation_id() != requests[1].message.correlation_id());
  CHECK(requests[0].message.ttl().seconds() == 10);
  rig.reply(requests[1], "two");
  rig.publish(requests[0].message.reply_to(), {"one"});
  CHECK(rig.answer(first) == Strings{":one", "of 1, less 0"});
  CHECK(rig.answer(second) == Strings{"q:two", "of 1, less 0"});
  CHECK(rig.usage().all_temporary_bytes == 0);
}

TEST_CASE("a request is dropped at its timeout, and not dead-lettered") {
  Asking rig;
  SUBCASE("ready") {
    rig.create_queue("q");
  }
  SUBCASE("behind the queue's delay") {
    rig.create_queue("q", "delay { seconds: 11 }");
  }
  const CallerId asker = rig.start_ask("q");
  rig.pass(9999ms);
  CHECK(rig.answer(asker).empty());
  rig.pass(1ms);
  CHECK(rig.answer(asker) == Strings{"NO_REPLY"});
  rig.restart();
  CHECK(rig.queue("q").bytes() == 0);
  CHECK(rig.refusal_of<v1::GetQueueRequest>("name: 'q.dead'") == v1::NAME_NOT_FOUND);
}

TEST_CASE("a reply that nobody waits for is dropped, and its ack counts") {
  Asking rig;
  rig.create_queue("q");
  const CallerId asker = rig.start_ask("q");
  const Got request = rig.take("q").at(0);
  rig.send(asker, core::Leave{});
  CHECK(std::holds_alternative<core::Published>(rig.replies(rig.reply(request, "late")).at(0)));
  CHECK(rig.answer(asker).empty());
  CHECK(rig.queue("q").leased() == 0);
}

TEST_CASE("a reply is not shown until its transaction is durable") {
  Asking rig;
  rig.create_queue("q");
  const CallerId asker = rig.start_ask("q");
  const Got request = rig.take("q").at(0);
  rig.hold_disk(true);
  rig.reply(request, "done");
  CHECK(rig.answer(asker).empty());
  rig.hold_disk(false);
  CHECK(rig.answer(asker).at(0) == "q:done");
}

TEST_CASE("a request that is resent after a crash is stored once, and still gets its reply") {
  Asking rig;
  rig.create_queue("q");
  rig.start_ask("q", "id: 'p'");
  rig.restart();
  const CallerId asker = rig.start_ask("q", "id: 'p'");
  const auto requests = rig.take("q");
  REQUIRE(requests.size() == 1);
  rig.reply(requests[0], "done");
  CHECK(rig.answer(asker).at(0) == "q:done");
}

TEST_CASE("a topic gathers one reply for each queue, or those that are in by the deadline") {
  Asking rig;
  rig.create_topic_over({"a", "b", "c"});
  const CallerId asker = rig.start_ask("t");
  rig.reply(rig.take("b").at(0), "2");
  const Got request = rig.take("a").at(0);
  const std::string& address = request.message.reply_to();
  rig.start_transaction({request}, {{address, "body: '1'"}, {address, "body: 'again'"}});
  CHECK(rig.answer(asker).empty());
  SUBCASE("all") {
    rig.reply(rig.take("c").at(0), "3");
    CHECK(rig.answer(asker) == Strings{"b:2", "a:1", "c:3", "of 3, less 0"});
  }
  SUBCASE("some") {
    rig.pass(10s);
    CHECK(rig.answer(asker) == Strings{"b:2", "a:1", "of 3, less 0"});
    CHECK(rig.queue("c").ready() == 0);
  }
}

TEST_CASE("replies that come by way of one shared queue all count") {
  Asking rig;
  rig.create_topic_over({"a", "b"});
  rig.create_queue("shared");
  const CallerId asker = rig.start_ask("t");
  for (const char* name : {"a", "b"}) {
    const Got request = rig.take(name).at(0);
    rig.transact({request}, {{"shared", "reply_to: '" + request.message.reply_to() + "'"}}).value();
    rig.reply(rig.take("shared").at(0), name);
  }
  CHECK(rig.answer(asker) == Strings{":a", ":b", "of 2, less 0"});
}

TEST_CASE("gathering ends at max_replies, and counts the replies that a response cannot hold") {
  Asking rig;
  const Strings queues = numbers(1, 6);
  rig.create_topic_over(queues);
  const CallerId asker = rig.start_ask("t", {}, 5);
  for (const std::string& name : queues) {
    rig.reply(rig.take(name).at(0), std::string(wire::mib, 'x'));
  }
  CHECK(rig.answer(asker) == Strings{"1:xxxxxxxxx", "2:xxxxxxxxx", "3:xxxxxxxxx", "of 6, less 2"});
}

TEST_CASE("a request that could not be answered as asked is refused at once") {
  Asking rig;
  rig.create_queue("q");
  for (const std::string field :
       {"reply_to: 'x'", "dedup_id: 'x'", "ttl { seconds: 1 }", "delay {}"}) {
    CHECK(rig.error_of(core::Ask{"q", proto<v1::Message>(field).SerializeAsString()}).reason() ==
          v1::FEATURES_CONFLICT);
  }
  CHECK(rig.error_of(core::Ask{"q", "", {}, 2h}).reason() == v1::INVALID_REQUEST);
  CHECK(rig.error_of(core::Ask{"reply:1", ""}).reason() == v1::NAME_NOT_FOUND);
  CHECK(rig.queue("q").ready() == 0);
}

}  // namespace weir::test
