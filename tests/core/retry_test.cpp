#include "tests/core/rig.h"

namespace weir::test {

TEST_CASE("backoff doubles from a second to five minutes, and holds no credit") {
  Rig rig;
  rig.create_queue("jobs");
  rig.publish("jobs", {"bad"});
  const CallerId worker = rig.subscribe("jobs", 1);
  for (const int seconds : {1, 2, 4, 8, 16, 32, 64, 128, 250, 250}) {
    rig.settle(rig.got(worker).at(0), v1::NACK);
    rig.publish("jobs", {"good"});
    rig.settle(rig.got(worker).at(0), v1::ACK);
    core::Duration waited{};
    for (; rig.queue("jobs").retrying() == 1; waited += seconds * 10ms) {
      rig.pass(seconds * 10ms);
    }
    CHECK(waited >= seconds * (seconds == 250 ? 960ms : 1000ms));
    CHECK(waited <= seconds * 1200ms);
  }
}

TEST_CASE("a retry regains its place, and keeps its due time across a restart") {
  Rig rig;
  rig.create_queue("jobs");
  rig.publish("jobs", numbers(1, 5));
  const auto held = rig.take("jobs");
  rig.settle(held[3], v1::NACK, "delay { seconds: 10 }");
  rig.settle(held[1], v1::NACK, "delay { seconds: 20 }");
  rig.restart(9s);
  CHECK(bodies(rig.peek("jobs")) == Strings{"1", "3", "5"});
  CHECK(bodies(rig.peek("jobs", v1::RETRYING)) == Strings{"4", "2"});
  rig.pass(11s);
  CHECK(bodies(rig.peek("jobs", v1::READY, 2)) == numbers(1, 5));
  CHECK(bodies(rig.take("jobs")) == numbers(1, 5));
}

TEST_CASE("with a restart after each nack, a message is still dead-lettered on its last attempt") {
  Rig rig;
  rig.create_queue("jobs", "max_attempts: 5");
  rig.publish_message("jobs", "body: 'bad' headers { key: 'k' value: 'v' } routing_key: 'r'");
  Got job;
  for (std::uint32_t attempt = 1; attempt <= 5; ++attempt) {
    job = rig.take("jobs").at(0);
    CHECK(job.attempt() == attempt);
    rig.settle(job, v1::NACK, "error { type: 'db' text: 'down' }");
    rig.restart();
    rig.pass(1min);
  }
  CHECK(rig.queue("jobs").bytes() == 0);
  const Got letter = rig.take("jobs.dead").at(0);
  CHECK(letter.id == job.id);
  CHECK(letter.message.SerializeAsString() == job.message.SerializeAsString());
  CHECK(letter.attempt() == 1);
  CHECK(letter.history.last_error().text() == "down");
  CHECK(letter.history.dead_letter().source() == "jobs");
  CHECK(letter.history.dead_letter().attempts() == 5);
  CHECK(letter.history.dead_letter().reason() == v1::DeadLetter::ATTEMPTS_EXHAUSTED);
  CHECK(rig.queue("jobs.dead").settings().max_attempts() == 0);
}

TEST_CASE(
    "with a prefetch of one, nacking into the dead-letter queue never leaves two outstanding") {
  Rig rig;
  rig.create_queue("jobs", "max_attempts: 2 backoff {}");
  rig.publish("jobs", numbers(1, 50));
  const CallerId worker = rig.subscribe("jobs", 1);
  for (int i = 0; i < 100; ++i) {
    const auto held = rig.got(worker);
    REQUIRE(held.size() == 1);
    REQUIRE(rig.queue("jobs").leased() == 1);
    rig.settle(held[0], v1::NACK);
  }
  CHECK(rig.got(worker).empty());
  CHECK(bodies(rig.take("jobs.dead")) == numbers(1, 50));
}

TEST_CASE("the largest message is dead-lettered into a full or deleted queue, all or nothing") {
  Rig rig;
  rig.create_queue("graves", "max_messages: 1 max_message_bytes: 10");
  rig.create_queue("jobs", "dead_letter: 'graves' max_message_bytes: 67108864");
  const std::string largest(wire::largest_message_bytes, 'x');
  REQUIRE(rig.publish("jobs", {largest}).at(0));
  std::uint64_t others = 0;
  SUBCASE("full") {
    rig.publish("graves", {"other"});
    rig.set_space_low(true);
    others = 1;
  }
  SUBCASE("deleted") {
    rig.delete_queue("graves");
  }

  const Got first = rig.take("jobs").at(0);
  rig.hold_disk(true);
  CHECK(rig.replies(rig.send(core::Settle{{{first.receipt, v1::REJECT}}})).empty());
  rig.restart();
  CHECK(rig.queue("jobs").ready() == 1);

  CHECK(rig.settle(rig.take("jobs").at(0), v1::REJECT) == accepted);
  rig.restart();
  CHECK(rig.queue("jobs").ready() == 0);
  CHECK(rig.queue("graves").ready() == others + 1);
  const std::size_t work = rig.commits() + rig.reads();
  rig.pass(24h);
  CHECK(rig.commits() + rig.reads() == work);
  CHECK((rig.take("graves").back().message.body() == largest));
}

TEST_CASE("a transient queue's dead letter reaches the disk") {
  Rig rig;
  rig.create_queue("quotes", "transient: true");
  rig.publish("quotes", {std::string(1000, 'a'), "bad", std::string(1000, 'b')});
  const Got bad = rig.take("quotes").at(1);
  rig.settle(bad, v1::REJECT);
  CHECK(rig.stored_payload_bytes() < 100);
  rig.restart();
  CHECK(rig.queue("quotes").ready() == 0);
  const Got letter = rig.take("quotes.dead").at(0);
  CHECK(letter.message.body() == "bad");
  CHECK(letter.id == bad.id);
}

TEST_CASE(
    "a transient queue waits while its dead letters would swamp a disk that is low or behind") {
  Rig rig({.uncommitted_bytes = 50'000, .spill_bytes = 50'000});
  rig.create_queue("calm", "transient: true");
  rig.create_queue("quotes", "transient: true ttl { seconds: 5 }");
  for (int frame = 0; frame < 100; ++frame) {
    rig.publish("quotes", Strings(10, std::string(1000, 'x')));
  }
  const CallerId worker = rig.subscribe("quotes", 10);
  const auto reject_all = [&] {
    for (auto held = rig.got(worker); !held.empty(); held = rig.got(worker)) {
      core::Settle command;
      for (const Got& each : held) {
        command.settlements.push_back({each.receipt, v1::REJECT});
      }
      rig.send(command);
    }
  };
  SUBCASE("rejects, on a low disk") {
    rig.set_space_low(true);
    reject_all();
    rig.pass(5s);
    CHECK(rig.stored_payload_bytes() < 100'000);
    CHECK(rig.queue("quotes").stats().stall().reason() == v1::Stall::AWAITING_DISK);
    rig.publish("calm", {"flows"});
    CHECK(rig.drain("calm") == Strings{"flows"});
  }
  SUBCASE("expiries, on a slow disk") {
    rig.hold_disk(true);
    rig.pass(5s);
    CHECK(rig.usage().uncommitted_bytes < 150'000);
  }
  rig.set_space_low(false);
  rig.hold_disk(false);
  reject_all();
  CHECK(rig.queue("quotes.dead").ready() == 1000);
}

TEST_CASE("a long error text is cut between characters") {
  Rig rig;
  rig.create_queue("jobs");
  rig.publish("jobs", {"job"});
  std::string text;
  for (int i = 0; i < 2000; ++i) {
    text += "€";
  }
  rig.settle(rig.take("jobs").at(0), v1::REJECT, "error { text: '" + text + "' }");
  rig.restart();
  CHECK(rig.take("jobs.dead").at(0).history.last_error().text() == text.substr(0, 4095));
}

TEST_CASE("a dead-letter target must be a queue as durable, and must not lead back") {
  Rig rig;
  rig.create_topic("news");
  rig.create_queue("fleeting", "transient: true");
  rig.create_queue("a", "dead_letter: 'b'");
  for (const char* target : {"news", "fleeting", "b", "a"}) {
    CHECK(rig.create_queue("b", fmt::format("dead_letter: '{}'", target)).reason() ==
          v1::INVALID_SETTING);
  }
  CHECK(rig.create_topic("b").reason() == v1::WRONG_KIND);
  CHECK(rig.create_queue("b", "transient: true").reason() == v1::WRONG_KIND);
  CHECK(rig.create_queue("b").reason() == accepted);
}

TEST_CASE("a queue with the longest name has a dead-letter queue too") {
  Rig rig;
  const std::string name(127, 'q');
  rig.create_queue(name);
  rig.publish(name, {"job"});
  rig.settle(rig.take(name).at(0), v1::REJECT);
  rig.restart();
  CHECK(bodies(rig.take(name + ".dead")) == Strings{"job"});
}

}  // namespace weir::test
