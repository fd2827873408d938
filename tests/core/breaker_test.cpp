#include "tests/core/rig.h"

namespace weir::test {
namespace {

/// A queue of a hundred messages whose retries stay out of the way, and workers on circuit "db".
struct Circuit : Rig {
  Circuit() {
    create_queue("jobs", "backoff { seconds: 86400 } lease { seconds: 3600 }");
    publish("jobs", numbers(1, 100));
  }

  CallerId worker(const std::string& settings, std::uint32_t prefetch = 1,
                  const std::string& queue = "jobs") {
    return subscribe(queue, prefetch, "breaker { circuit: 'db' " + settings + " }");
  }

  /// A letter for each message: ack, nack, nack of type "other", reject, or release.
  void work(CallerId caller, std::string_view letters) {
    const std::map<char, v1::Action> actions{
        {'a', v1::ACK}, {'n', v1::NACK}, {'o', v1::NACK}, {'x', v1::REJECT}, {'r', v1::RELEASE}};
    for (const char letter : letters) {
      const auto held = got(caller);
      REQUIRE(held.size() == 1);
      const std::string type = letter == 'n' ? "down" : "other";
      const bool nack = actions.at(letter) == v1::NACK;
      REQUIRE(settle(held[0], actions.at(letter), nack ? "error { type: '" + type + "' }" : "") ==
              accepted);
    }
  }

  v1::Breaker::Position state() { return circuit("db").state(); }
};

TEST_CASE_FIXTURE(Circuit, "failures in a row open a breaker, and only an ack resets the run") {
  const CallerId one = worker("threshold: 3 error_types: 'down'");
  work(one, "nnannoxr");
  CHECK(state() == v1::Breaker::CLOSED);
  work(one, "n");
  CHECK(state() == v1::Breaker::OPEN);
  pass(29s);
  CHECK(got(one).empty());
  CHECK(log() == Strings{R"(circuit "db" is open: 3 failures in a row ("down"))"});
}

TEST_CASE_FIXTURE(Circuit, "with a window, failures count while they are in it, acks or no acks") {
  const CallerId one = worker("threshold: 3 window { seconds: 10 }");
  work(one, "nn");
  pass(11s);
  CHECK(circuit("db").failures() == 0);
  work(one, "nana");
  CHECK(state() == v1::Breaker::CLOSED);
  work(one, "n");
  CHECK(state() == v1::Breaker::OPEN);
}

TEST_CASE_FIXTURE(Circuit, "a lease that runs out is a failure, and a broken stream is not") {
  send(worker("threshold: 1"), core::Leave{true});
  pass(2s);
  CHECK(state() == v1::Breaker::CLOSED);
  worker("threshold: 1 error_types: 'down'");
  pass(3600s);
  CHECK(state() == v1::Breaker::OPEN);
}

TEST_CASE_FIXTURE(Circuit,
                  "probes go one at a time, in turn, and enough of them close it for all") {
  create_queue("other");
  const CallerId one = worker("threshold: 1 probes: 2");
  const CallerId idle = worker("", 5, "other");
  work(one, "n");
  const CallerId two = worker("", 5);
  pass(30s);
  CHECK(got(two).empty());
  work(one, "n");
  pass(30s);
  CHECK(got(one).empty());
  publish("other", numbers(1, 9));
  work(two, "r");
  work(idle, "a");
  CHECK(state() == v1::Breaker::HALF_OPEN);
  CHECK(got(two).empty());
  work(one, "a");
  CHECK(state() == v1::Breaker::CLOSED);
  CHECK(got(two).size() == 5);
  CHECK(got(idle).size() == 5);
  CHECK(circuit("db").trips() == 1);
}

TEST_CASE_FIXTURE(Circuit, "a probe that takes too long opens it again") {
  std::string start = "breaker { circuit: 'db' threshold: 1 } handler_timeout { seconds: 7 }";
  SUBCASE("by the handler's timeout") {}
  SUBCASE("by its own") {
    start = "breaker { circuit: 'db' threshold: 1 probe_timeout { seconds: 7 } }";
  }
  const CallerId one = subscribe("jobs", 1, start);
  work(one, "n");
  pass(36s);
  CHECK(state() == v1::Breaker::HALF_OPEN);
  pass(1s);
  work(one, "a");
  CHECK(state() == v1::Breaker::OPEN);
}

TEST_CASE_FIXTURE(Circuit, "a probe that goes with its queue or its subscriber is replaced") {
  create_queue("other");
  publish("other", {"1", "2"});
  const CallerId first = worker("threshold: 1", 1, "other");
  work(first, "n");
  const CallerId second = worker("");
  pass(30s);
  REQUIRE(got(first).size() == 1);
  SUBCASE("queue") {
    delete_queue("other");
  }
  SUBCASE("subscriber") {
    send(first, core::Leave{true});
    pass(1s);
  }
  work(second, "a");
  CHECK(state() == v1::Breaker::CLOSED);
}

TEST_CASE_FIXTURE(Circuit, "late results do not move a breaker") {
  const CallerId one = worker("threshold: 1", 5);
  const auto early = got(one);
  settle(early[0], v1::NACK);
  settle(early[1], v1::ACK);
  CHECK(state() == v1::Breaker::OPEN);
  pass(30s);
  settle(early[2], v1::ACK);
  settle(early[3], v1::NACK);
  CHECK(state() == v1::Breaker::HALF_OPEN);
  work(one, "a");
  settle(early[4], v1::NACK);
  CHECK(state() == v1::Breaker::CLOSED);
}

TEST_CASE_FIXTURE(Circuit, "a subscriber hears of an opening before the answer to its nack") {
  const CallerId one = worker("threshold: 1");
  const Got job = got(one).at(0);
  send(one, core::Settle{{{job.receipt, v1::NACK}}});
  const auto heard = replies(one);
  REQUIRE(heard.size() == 2);
  CHECK(std::get<v1::Breaker>(heard[0]).state() == v1::Breaker::OPEN);
  CHECK(std::holds_alternative<core::Settled>(heard[1]));
}

TEST_CASE_FIXTURE(Circuit, "a queue's breaker is each consumer's own, and outlasts a reconnect") {
  create_queue("guarded", "breaker { threshold: 1 }");
  publish("guarded", numbers(1, 9));
  const CallerId first = subscribe("guarded", 1, "subscriber_id: 'a'");
  work(first, "n");
  send(first, core::Leave{true});
  CHECK(got(subscribe("guarded", 1, "subscriber_id: 'a'")).empty());
  CHECK(got(subscribe("guarded", 1, "subscriber_id: 'b'")).size() == 1);
  work(subscribe("guarded", 1, "breaker { threshold: 0 }"), "nnn");

  settle(take("guarded", 1).at(0), v1::NACK);
  CHECK(take("guarded").empty());
  pass(30s);
  CHECK(got(start_receive("guarded", "max_messages: 9")).size() == 1);
}

TEST_CASE_FIXTURE(Circuit, "the newest settings win and are logged, but a name alone only joins") {
  worker("threshold: 7");
  worker("");
  CHECK(circuit("db").settings().threshold() == 7);
  CHECK(log().empty());
  worker("threshold: 2");
  CHECK(circuit("db").settings().threshold() == 2);
  CHECK(log().size() == 1);

  create_queue("guarded", "breaker { circuit: 'db' threshold: 9 }");
  worker("", 1, "guarded");
  CHECK(circuit("db").settings().threshold() == 9);
}

TEST_CASE_FIXTURE(Circuit, "a forced circuit stays so through failures, time and restarts") {
  CHECK(force("db", "RESET") == v1::CIRCUIT_NOT_FOUND);
  CHECK(force("d b", "OPEN") == v1::INVALID_NAME);
  force("db", "OPEN");
  restart();
  const CallerId one = worker("threshold: 1");
  pass(24h);
  CHECK(got(one).empty());
  force("db", "CLOSED");
  work(one, "nnn");
  force("db", "RESET");
  work(one, "an");
  CHECK(state() == v1::Breaker::OPEN);
  restart();
  work(worker("threshold: 1"), "a");
}

TEST_CASE_FIXTURE(Circuit, "a circuit that nobody uses is forgotten") {
  send(worker("threshold: 1"), core::Leave{});
  pass(14min);
  CHECK(state() == v1::Breaker::CLOSED);
  pass(1min);
  CHECK(error_of(proto<v1::GetCircuitRequest>("name: 'db'")).reason() == v1::CIRCUIT_NOT_FOUND);
}

TEST_CASE_FIXTURE(Circuit, "a breaker's settings are checked, and compared as they are given") {
  CHECK(create_queue("bad", "breaker { probes: 0 }").message() ==
        "the breaker's probes is 0; it must be from 1 to 1000");
  CHECK(create_queue("bad", "breaker { trip_timeout {} }").reason() == v1::INVALID_SETTING);
  create_queue("guarded", "breaker { threshold: 3 error_types: ['a', 'b'] }");
  CHECK(create_queue("guarded", "breaker { error_types: ['b', 'a'] }").reason() == accepted);
  CHECK(create_queue("guarded", "breaker { threshold: 4 }")
            .message()
            .find("breaker.threshold is 3, not 4") != std::string::npos);
  CHECK(create_queue("bad", "breaker { threshold: 0 circuit: 'db' }").reason() ==
        v1::INVALID_SETTING);
  CHECK(create_queue("jobs", "breaker { threshold: 0 }").reason() == accepted);
  CHECK(create_queue("jobs", "breaker {}").reason() == v1::SETTINGS_DIFFER);
}

}  // namespace
}  // namespace weir::test
