#include "tests/crash/checker.h"

#include <doctest/doctest.h>

#include <fstream>
#include <set>

#include "tests/support/scratch.h"

namespace weir::crash {
namespace {

using enum Fate;
using enum Queue;

/// Writes a history in which each step begins after the last has ended. Change what a step returns
/// at once, since the next may move it.
class Script {
 public:
  static std::string id_of(Key key) { return "id" + std::to_string(key); }

  Operation& publish(std::vector<Put> puts, Fate fate = ok) {
    for (Put& put : puts) {
      put.id = fate == ok && put.id.empty() ? id_of(put.key) : put.id;
    }
    const Instant invoked = tick();
    return history_.operations.emplace_back(Operation{invoked, tick(), fate, {}, std::move(puts)});
  }

  Sighting& see(Queue queue, Key key) {
    return history_.sightings.emplace_back(Sighting{tick(), queue, key, id_of(key)});
  }

  Operation& settle(Settle settle, Fate fate = ok, std::vector<Put> puts = {}) {
    Operation& operation = publish(std::move(puts), fate);
    operation.settle = settle;
    return operation;
  }

  /// Sees and acks each.
  void consume(Queue queue, const std::vector<Key>& keys, Fate fate = ok) {
    for (const Key key : keys) {
      see(queue, key);
      settle({queue, key}, fate);
    }
  }

  Instant tick() { return ++time_; }

  /// The kinds of violation, joined by commas.
  [[nodiscard]] std::string found() const {
    std::set<Anomaly> anomalies;
    for (const Violation& violation : check(history_)) {
      anomalies.insert(violation.anomaly);
    }
    std::string names;
    for (const Anomaly anomaly : anomalies) {
      names += std::string(names.empty() ? "" : ", ") + anomaly_names.at(static_cast<int>(anomaly));
    }
    return names;
  }

 private:
  History history_;
  Instant time_ = 0;
};

TEST_CASE_FIXTURE(Script, "the checker lets an unknown operation go either way") {
  publish({{1}}, unknown);
  publish({{2}}, unknown);
  consume(results, {2}, unknown);
  publish({{3}});
  consume(results, {3}, unknown);
  consume(results, {3});
  publish({{4}});
  see(results, 4);
  settle({results, 4}, unknown, {{5}});
  settle({results, 4}, unknown, {{6}});
  consume(results, {6});
  CHECK(found() == "");
}

TEST_CASE_FIXTURE(Script, "the checker lets a slow consumer see what another has acked") {
  publish({{1}});
  consume(results, {1});
  consume(results, {1}, failed);
  CHECK(found() == "");
}

TEST_CASE_FIXTURE(Script, "the checker follows a message through a retry to its dead letter") {
  publish({{1, true}});
  consume(audit, {1});
  see(work, 1);
  settle({work, 1, Action::nack});
  see(work, 1);
  settle({work, 1, Action::reject, 2});
  CHECK(found() == "lost");
  see(dead, 1).rejected = true;
  settle({dead, 1});
  CHECK(found() == "");
}

TEST_CASE_FIXTURE(Script, "the checker finds a lost message") {
  SUBCASE("that was dead-lettered with attempts left") {
    publish({{1, true}});
    consume(audit, {1});
    see(dead, 1).unearned = true;
    settle({dead, 1});
  }
  SUBCASE("that was confirmed") {
    publish({{1}});
  }
  SUBCASE("that was only delivered") {
    publish({{1}}, unknown);
    see(results, 1);
  }
  SUBCASE("whose ack was refused") {
    publish({{1}});
    consume(results, {1}, failed);
  }
  SUBCASE("that was called a duplicate of nothing") {
    publish({{.key = 1, .dedup = 7}}, unknown);
    publish({{.key = 2, .dedup = 7, .id = id_of(1), .duplicate = true}});
  }
  CHECK(found() == "lost");
}

TEST_CASE_FIXTURE(Script, "the checker finds an invented message") {
  SUBCASE("that nobody sent") {
    consume(results, {1});
  }
  SUBCASE("that was refused") {
    publish({{1}}, failed);
    consume(results, {1});
  }
  SUBCASE("that was altered") {
    publish({{1}});
    see(results, 1).intact = false;
    settle({results, 1});
  }
  SUBCASE("in another queue") {
    publish({{1}}, unknown);
    see(work, 1);
  }
  SUBCASE("in another namespace") {
    publish({{1}}, unknown);
    see(results, 1).space = 1;
  }
  SUBCASE("with the id of another") {
    publish({{1}, {.key = 2, .id = id_of(1)}});
    consume(results, {1});
    see(results, 2).id = id_of(1);
    settle({results, 2});
  }
  SUBCASE("that nobody rejected") {
    publish({{1, true}});
    consume(audit, {1});
    see(dead, 1).rejected = true;
    settle({dead, 1});
  }
  CHECK(found() == "invented");
}

TEST_CASE_FIXTURE(Script, "the checker finds a message that is stored twice") {
  publish({{.key = 1, .dedup = 7}});
  consume(results, {1});
  publish({{.key = 2, .dedup = 7, .id = id_of(1), .duplicate = true}});
  CHECK(found() == "");
  SUBCASE("by a resend") {
    see(results, 1).id = "another";
  }
  SUBCASE("though it was called a duplicate") {
    consume(results, {2});
  }
  SUBCASE("despite its dedup id") {
    publish({{.key = 3, .dedup = 7}}, unknown);
    consume(results, {3});
  }
  CHECK(found() == "stored twice");
}

TEST_CASE_FIXTURE(Script, "the checker finds a message out of order") {
  SUBCASE("behind one that was sent after its confirm") {
    publish({{1, true}});
    publish({{2, true}});
    consume(work, {2, 1});
    consume(audit, {2, 1});
  }
  SUBCASE("behind a later one of its publisher") {
    publish({{.key = 1, .group = 5}}, unknown).stream = 9;
    publish({{.key = 2, .group = 5}}, unknown).stream = 9;
    consume(results, {2, 1});
  }
  SUBCASE("while an earlier one of its group is unsettled") {
    publish({{.key = 1, .group = 5}, {.key = 2, .group = 5}});
    see(results, 1);
    consume(results, {2});
    settle({results, 1}, unknown);
  }
  CHECK(found() == "misordered");
}

TEST_CASE_FIXTURE(Script, "the checker asks no order of competing consumers or publishers") {
  publish({{1, true}}, unknown);
  publish({{2, true}});
  publish({{3, true}});
  consume(audit, {2, 1, 3});
  consume(work, {3, 2, 1});
  CHECK(found() == "");
}

TEST_CASE_FIXTURE(Script, "the checker finds a return after an answered settlement") {
  publish({{1, true}});
  consume(audit, {1});
  SUBCASE("by a second ack") {
    consume(work, {1, 1});
  }
  SUBCASE("by a delivery to a later subscriber") {
    consume(work, {1});
    const Instant subscribed = tick();
    see(work, 1).subscribed = subscribed;
  }
  SUBCASE("by a delivery to the subscriber that acked") {
    const Instant subscribed = tick();
    see(work, 1).subscribed = subscribed;
    settle({work, 1, Action::ack, 1, subscribed});
    see(work, 1).subscribed = subscribed;
  }
  SUBCASE("as a dead letter") {
    consume(work, {1});
    consume(dead, {1});
  }
  SUBCASE("with the attempt that a nack spent") {
    see(work, 1);
    settle({work, 1, Action::nack});
    consume(work, {1});
  }
  CHECK(found() == "returned");
}

TEST_CASE_FIXTURE(Script, "the checker finds half a transaction") {
  SUBCASE("with one of its messages") {
    publish({{1}, {2}}, unknown);
    consume(results, {1});
    CHECK(found() == "torn");
  }
  SUBCASE("with only its ack") {
    publish({{1}});
    see(results, 1);
    settle({results, 1}, unknown, {{2}});
    CHECK(found() == "torn");
  }
  SUBCASE("without its ack") {
    publish({{1}});
    see(results, 1);
    settle({results, 1}, unknown, {{2}});
    consume(results, {2, 1});
    CHECK(found() == "returned, torn");
  }
  SUBCASE("in one of a topic's queues") {
    publish({{1, true}}, unknown);
    consume(work, {1});
    CHECK(found() == "lost, torn");
  }
}

TEST_CASE("an operation whose recorder was killed before its end is unknown") {
  const test::Scratch folder;
  const Recorder recorder(folder / "part");
  Operation answered{.settle = Settle{audit, 3, Action::nack, 2}, .puts = {{4, true, 5, 6}}};
  Operation unanswered{.puts = {{8}}};
  recorder.invoke(answered);
  recorder.invoke(unanswered);
  answered.fate = ok;
  answered.puts[0].id = "first";
  recorder.end(answered);
  std::ofstream(folder / "part", std::ios::app) << "end " << unanswered.invoked << " 8 1";

  const auto operations = read_history(folder.path()).operations;
  REQUIRE(operations.size() == 2);
  CHECK(operations[0].fate == ok);
  CHECK(operations[0].ended == answered.ended);
  CHECK(operations[0].settle->attempt == 2);
  CHECK(operations[0].puts.at(0).dedup == 6);
  CHECK(operations[0].puts.at(0).id == "first");
  CHECK(operations[1].fate == unknown);
}

}  // namespace
}  // namespace weir::crash
