#include <set>

#include "tests/core/rig.h"

namespace weir::test {
namespace {

/// Subscribers that work through all that they are sent, even once their breakers are open.
struct Fleet : Rig {
  void start(int count, std::uint32_t prefetch) {
    workers.clear();
    for (int i = 0; i < count; ++i) {
      workers.push_back(subscribe("jobs", prefetch, "breaker {}"));
    }
  }

  template <typename Succeeds>
  void work_for(core::Duration time, Succeeds succeeds) {
    for (; time > 0s; time -= 10s, pass(10s)) {
      for (const CallerId worker : workers) {
        for (auto held = got(worker); !held.empty(); held = got(worker)) {
          for (const Got& job : held) {
            most_attempt = std::max(most_attempt, job.attempt());
            const bool good = succeeds(job.message.body());
            settle(job, good ? v1::ACK : v1::NACK);
            (good ? done : failed).insert(job.message.body());
          }
        }
      }
    }
  }

  std::vector<CallerId> workers;
  std::multiset<std::string> done;
  std::multiset<std::string> failed;
  std::uint32_t most_attempt = 0;
};

TEST_CASE_FIXTURE(Fleet,
                  "a day's outage with a restart in it costs a message at most one attempt") {
  int subscribers = 1;
  int messages = 300;
  SUBCASE("for one subscriber with a full prefetch") {}
  SUBCASE("for eight with their own breakers and one message") {
    subscribers = 8;
    messages = 1;
  }
  create_queue("jobs", "max_attempts: 2");
  publish("jobs", numbers(1, messages));
  for (int half = 0; half < 2; ++half) {
    restart();
    start(subscribers, 100);
    work_for(12h, [](const std::string&) { return false; });
  }
  CHECK(failed.count("1") > 5);
  CHECK(queue("jobs").stats().stuck().failures() > 5);
  work_for(10min, [](const std::string&) { return true; });
  CHECK(std::cmp_equal(done.size(), messages));
  CHECK(most_attempt == 2);
  CHECK_FALSE(queue("jobs").stats().has_stuck());
}

TEST_CASE("a job that began before an outage and ends in it costs the others no second attempt") {
  Rig rig;
  rig.create_queue("jobs", "max_attempts: 2");
  rig.publish("jobs", {"slow", "unlucky"});
  const CallerId worker = rig.subscribe("jobs", 2, "breaker {}");
  const auto held = rig.got(worker);
  rig.settle(held.at(1), v1::NACK, "delay {}");
  rig.settle(held.at(0), v1::ACK);
  rig.settle(rig.got(worker).at(0), v1::NACK, "delay {}");
  CHECK(rig.got(worker).at(0).attempt() == 2);
}

TEST_CASE_FIXTURE(Fleet, "good messages get past five bad ones that open the breaker") {
  std::string settings;
  SUBCASE("by default") {}
  SUBCASE("even if the bad ones are always ready again") {
    settings = "max_backoff { seconds: 1 }";
  }
  create_queue("jobs", settings);
  publish("jobs", {"bad", "bad", "bad", "bad", "bad"});
  publish("jobs", numbers(1, 995));
  start(1, 1);
  work_for(settings.empty() ? 5min : 15min, [](const std::string& body) { return body != "bad"; });
  CHECK(done.size() == 995);
}

TEST_CASE_FIXTURE(Fleet, "under a breaker a bad message spends attempts only as others succeed") {
  create_queue("jobs", "max_attempts: 3");
  const core::MessageId bad = *publish("jobs", {"bad"}).at(0);
  start(1, 1);
  const auto is_good = [](const std::string& body) { return body != "bad"; };
  work_for(1h, is_good);
  CHECK(most_attempt == 2);
  // Its backoff has grown all the same.
  CHECK(failed.size() < 25);

  SUBCASE("so traffic dead-letters it") {
    for (int round = 0; round < 3; ++round) {
      publish("jobs", {"good"});
      work_for(10min, is_good);
    }
    CHECK(peek("jobs.dead").at(0).history.dead_letter().attempts() == 3);
  }
  SUBCASE("or an operator does, by the id that stats give") {
    v1::DeadLetterMessageRequest request;
    request.set_queue("jobs");
    request.set_id(queue("jobs").stats().stuck().id());
    CHECK(error_of(request).reason() == accepted);
    CHECK(peek("jobs.dead").at(0).history.dead_letter().reason() == v1::DeadLetter::OPERATOR);
  }
  CHECK(peek("jobs.dead").at(0).id == bad);
  CHECK_FALSE(queue("jobs").stats().has_stuck());
}

TEST_CASE("a message is dead-lettered by its id wherever it stands on disk, unless it is held") {
  Rig rig({.window_bytes = 1, .page_bytes = 100, .chunk_messages = 4});
  rig.create_queue("jobs");
  const auto ids = rig.publish("jobs", numbers(0, 199));
  for (const Got& job : rig.take("jobs", 50)) {
    rig.settle(job, v1::NACK, "delay { seconds: 1000 }");
  }
  rig.restart();
  rig.take("jobs", 1);
  CHECK(rig.dead_letter("jobs", *ids[50]) == v1::MESSAGE_LEASED);
  CHECK(rig.dead_letter("jobs", *ids[190]) == accepted);
  CHECK(rig.dead_letter("jobs", *ids[41]) == accepted);
  CHECK(rig.dead_letter("jobs", *ids[41]) == v1::MESSAGE_NOT_FOUND);
  CHECK(rig.error_of(proto<v1::DeadLetterMessageRequest>("queue: 'jobs' id: '41'")).reason() ==
        v1::INVALID_REQUEST);
  rig.restart(1000s);
  CHECK(bodies(rig.take("jobs.dead")) == Strings{"190", "41"});
  CHECK(rig.take("jobs").size() == 198);
}

}  // namespace
}  // namespace weir::test
