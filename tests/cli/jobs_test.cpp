#include <csignal>

#include "tests/cli/shell.h"
#include "tests/support/eventually.h"

namespace weir::test {
namespace {

/// "q.dead" holds 1 to 4, rejected, then 5 and 6, out of attempts.
struct Buried : Shell {
  Buried() {
    ok("weir queue create q --max-attempts 1; seq 6 | weir pub q --lines\n"
       "weir sub q --count 4 --exec 'exit 65'; weir sub q --count 2 --exec 'exit 3'");
  }

  /// Of the only job, once there is one.
  [[nodiscard]] std::string job_id() const {
    std::vector<std::string> ids;
    REQUIRE(eventually([&] {
      ids = lines_of(ok("weir job list --json | cut -d'\"' -f4"));
      return !ids.empty();
    }));
    return ids.front();
  }
};

TEST_CASE_FIXTURE(Buried, "dead letters are counted by reason, and picked by a filter") {
  CHECK(ok("weir queue count q.dead --json --source q --reason attempts-exhausted") ==
        R"({"messages":2,"tallies":[{"messages":2,"source":"q","reason":"attempts_exhausted",)"
        R"("error_type":"exit-3"}]})"
        "\n");
  CHECK_HAS(ok("weir queue count q.dead | tr -s ' '"), "\n4 q rejected");
  CHECK(ok("weir peek q.dead --error-type exit-3") == numbers(5, 6));
  CHECK(ok("weir peek q.dead --reason rejected --since 1h --count 3") == numbers(1, 3));
  CHECK(ok("weir peek q.dead --before 2020-01-31T09:00:00Z").empty());
}

TEST_CASE_FIXTURE(Buried, "redrive returns once what passes the filter has moved") {
  CHECK(ok("weir redrive q.dead --dry-run") == "would redrive 6 messages from q.dead\n");
  CHECK(ok("weir redrive q.dead --reason rejected --rate 20/s") ==
        "redrove 4 messages from q.dead\n");
  CHECK(ok("weir peek q") == numbers(1, 4));
  CHECK_HAS(ok("weir redrive q.dead --json"), R"("status":"done","total":2,"done":2,)");
  CHECK(count("q.dead", "ready") == 0);
}

TEST_CASE_FIXTURE(Buried, "redrive shows its progress on a terminal, and what it waits for") {
  ok("weir queue update q --max-messages 2");
  Process redrive(aimed("exec script -qfec 'weir redrive q.dead' /dev/null"));
  CHECK(eventually([&] { return has(redrive.out(), "2 redriven"); }));
  CHECK(eventually([&] { return has(redrive.out(), "max_messages"); }));
  broker.crash_and_restart();
  ok("weir queue update q --max-messages unlimited");
  CHECK_HAS(redrive.wait().out, "redrove 6 messages");
  CHECK(ok("weir peek q") == numbers(1, 6));
}

TEST_CASE_FIXTURE(Buried, "an interrupted redrive goes on in the broker until it is cancelled") {
  Process redrive(aimed("exec weir redrive q.dead --rate 1/h"));
  const std::string id = job_id();
  redrive.signal(SIGTERM);
  const Finished interrupted = redrive.wait();
  CHECK(interrupted.status == 1);
  CHECK_HAS(interrupted.err, "weir job cancel " + id);
  CHECK_HAS(ok("weir job show --json " + id), R"("status":"running")");

  ok("weir job cancel " + id);
  const Finished followed = run("weir job show --wait " + id);
  CHECK(followed.status == 1);
  CHECK_HAS(followed.err, "cancelled");
  CHECK(run("weir job show missing").status == 3);
}

TEST_CASE_FIXTURE(Buried, "redrive says what it had to leave") {
  const Finished finished = run("weir pub q.dead stray; weir redrive q.dead");
  CHECK(finished.out == "redrove 6 messages from q.dead\n");
  CHECK_HAS(finished.err, "skipped 1 message");
  const Finished slip = run("weir redrive q");
  CHECK(slip.status == 1);
  CHECK_HAS(slip.err, "the queue that holds them");
}

TEST_CASE_FIXTURE(Buried, "a peek with a filter shows all that a purge with it would take") {
  ok("weir pub q later -H k=v --delay 1h; weir pub q now -H k=v; weir pub q other");
  CHECK(ok("weir peek q --where k=v") == "now\nlater\n");
  CHECK(ok("weir peek q --where k=v --count 1") == "now\n");
  CHECK(ok("weir queue purge q --where k=v --yes") == "purged 2 messages from q\n");
}

TEST_CASE_FIXTURE(Buried, "WEIR_NAMESPACE names the namespace, unless the flag does") {
  ok("weir namespace create other");
  CHECK(run("WEIR_NAMESPACE=other weir queue show q").status == 3);
  CHECK(run("WEIR_NAMESPACE=other weir queue show q --namespace default").status == 0);
}

TEST_CASE_FIXTURE(Buried, "purge needs --yes, or a yes on a terminal") {
  const Finished unasked = run("weir queue purge q.dead", "y\n");
  CHECK(unasked.status == 2);
  CHECK_HAS(unasked.err, "--yes");
  CHECK(ok("weir queue purge q.dead --dry-run") == "would purge 6 messages from q.dead\n");

  const std::string asked = "script -qec 'weir queue purge q.dead --reason rejected' /dev/null";
  CHECK(run(asked, "n\n").status == 1);
  CHECK_HAS(ok(asked, "y\n"), "Really purge 4 messages from queue q.dead");
  CHECK(ok("weir queue purge q.dead --yes") == "purged 2 messages from q.dead\n");
  CHECK(run("weir queue purge missing --yes").status == 3);
}

}  // namespace
}  // namespace weir::test
