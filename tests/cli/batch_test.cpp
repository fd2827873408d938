#include <fmt/core.h>

#include <list>

#include "tests/cli/shell.h"
#include "tests/support/eventually.h"
#include "weir/client.h"

namespace weir::test {
namespace {

struct Seven : Shell {
  Seven() { ok("weir queue create q --backoff 1h; seq 7 | weir pub q --lines"); }
};

TEST_CASE_FIXTURE(Seven, "a command runs once for each batch, and is told its size") {
  CHECK(ok(R"sh(WEIR_MESSAGE_ID=stale weir sub q --drain --batch-size 3 --batch-wait 0 \
    --exec 'echo $WEIR_BATCH_SIZE $WEIR_BATCH_PARTIAL $WEIR_MESSAGE_ID: $(cat)')sh") ==
        "3 false : 1 2 3\n3 false : 4 5 6\n1 true : 7\n");
  CHECK(count("q", "bytes") == 0);
}

TEST_CASE_FIXTURE(Seven, "a command's exit status settles its whole batch") {
  const Finished finished = run(R"(weir sub q --batch-size 2 --batch-wait 0 \
    --exec 'read first; case $first in 3) exit 65;; 5) exit 3;; 7) exit 127;; esac')");
  CHECK(finished.status == 1);
  CHECK_HAS(finished.err, "the batch of 2 from message");
  CHECK(ok("weir peek q.dead") == "3\n4\n");
  CHECK(ok("weir peek q --state retrying | sort") == "5\n6\n");
  CHECK_HAS(ok("weir peek q --json"),
            R"("body":"7","headers":{},"routing_key":"","message_group":"","attempt":1)");
}

TEST_CASE_FIXTURE(Seven, "each line of JSON says which batch it is in") {
  const std::vector<std::string> lines =
      lines_of(ok("weir sub q --drain --batch-size 4 --batch-wait 0 --json"));
  REQUIRE(lines.size() == 7);
  CHECK_HAS(lines[3], R"("body":"4")");
  CHECK_HAS(lines[3], R"("batch":{"number":1,"size":4,"partial":false})");
  CHECK_HAS(lines[4], R"("batch":{"number":2,"size":3,"partial":true})");
  CHECK(count("q", "bytes") == 0);
}

TEST_CASE_FIXTURE(Seven, "a count cuts the last batch short, and the rest keep their place") {
  const std::string rest = ok("weir peek q --json | tail -n 1");
  CHECK(ok(R"sh(weir sub q --count 4 --batch-size 3 --batch-wait 0 \
    --exec 'echo $WEIR_BATCH_SIZE $WEIR_BATCH_PARTIAL $(cat)')sh") == "3 false 1 2 3\n1 true 4\n");
  CHECK(ok("weir sub q --count 2 --batch-size 3") == "5\n6\n");
  CHECK(ok("weir peek q --json") == rest);
}

TEST_CASE("a batch holds no more than its bytes") {
  const Shell shell;
  CHECK(shell.ok(R"(weir queue create q; printf '%01000d\n' 1 2 3 4 5 | weir pub q --lines
    weir sub q --drain --batch-bytes 2500 --batch-wait 0 --exec 'wc -l')") == "2\n2\n1\n");
}

TEST_CASE("a body of several lines never passes for several messages") {
  const Shell shell;
  shell.ok(
      R"(weir queue create q; echo one | weir pub q; weir pub q ''; printf 'a\nb' | weir pub q)");
  const Finished refused = shell.run("weir sub q --drain --batch-size 2 --batch-wait 0 --exec cat");
  CHECK(refused.status == 1);
  CHECK(refused.out == "one\n\n");
  CHECK_HAS(refused.err, "add --json");
  const std::string json = shell.ok("weir sub q --drain --batch-wait 0 --json --exec cat");
  CHECK(lines_of(json).size() == 1);
  CHECK_HAS(json, R"("body":"a\nb")");
  CHECK_HAS(json, R"("attempt":1)");
}

TEST_CASE("a batch's command reads exact bytes even when sub is on a terminal") {
  const Shell shell;
  CHECK(shell.ok(R"(weir queue create q; printf 'a\tb' | weir pub q
    script -qec "weir sub q --count 1 --batch-size 1 --exec 'cat > got'" /dev/null; cat got)") ==
        "a\tb\n");
}

TEST_CASE("drain and idle wait for a batch that is filling, and groups come apart") {
  const Shell shell;
  Client client({.servers = {shell.broker.address()}});
  std::list<Process> subs;
  for (const char* flags : {"--drain", "--idle 10ms"}) {
    for (const char* kind : {"--batch-by-group", ""}) {
      const std::string queue = std::to_string(subs.size());
      REQUIRE(client.create_queue(queue));
      REQUIRE(client.transact({}, {{queue, {.body = "a1", .message_group = "a"}},
                                   {queue, {.body = "b1", .message_group = "b"}},
                                   {queue, {.body = "a2", .message_group = "a"}}}));
      // The wait is longer than a drain gives to stragglers.
      subs.emplace_back(
          shell.aimed(fmt::format("weir sub {} {} {} --batch-size 2 --batch-wait 2s "
                                  "--exec 'echo $WEIR_BATCH_GROUP $WEIR_BATCH_PARTIAL $(cat)'",
                                  queue, flags, kind)));
    }
  }
  for (auto sub = subs.begin(); sub != subs.end();) {
    CHECK(sub++->wait().out == "a false a1 a2\nb true b1\n");
    CHECK(sub++->wait().out == "false a1 b1\ntrue a2\n");
  }
}

TEST_CASE("an idle listener waits for the batch of a message that came in time") {
  const Shell shell;
  Client client({.servers = {shell.broker.address()}});
  // The first batch's command publishes the last message, before the idle time begins.
  Process sub(shell.aimed(R"sh(weir topic create t
    exec weir sub t --count 3 --idle 2s --batch-size 2 --batch-wait 2500ms \
      --exec 'cat; $WEIR_BATCH_PARTIAL || weir pub t 3')sh"));
  REQUIRE(eventually([&] { return has(sub.err(), "listening"); }));
  REQUIRE(client.transact({}, {{"t", {.body = "1"}}, {"t", {.body = "2"}}}));
  CHECK(sub.wait().out == numbers(1, 3));
}

TEST_CASE("output that fails within a batch loses none of it") {
  const Shell shell;
  shell.ok("weir queue create q; seq 1000 1999 | weir pub q --lines");
  CHECK(shell.run("ulimit -f 1; exec weir sub q --drain --batch-size 1000 > part").status == 1);
  CHECK(shell.ok("head -n 204 part; weir peek q") == numbers(1000, 1999));
}

TEST_CASE_FIXTURE(Seven, "a batch's command is ended at the handler timeout") {
  CHECK_HAS(
      run("weir sub q --count 7 --batch-size 7 --handler-timeout 100ms --exec 'sleep 600'").err,
      "handler_timeout");
  CHECK(count("q", "retrying") == 7);
}

TEST_CASE_FIXTURE(Seven, "demand shows in stats, and a range of concurrency grows to meet it") {
  CHECK(count("q", "demand") == 7);
  CHECK_HAS(ok("weir queue list --json"), R"("demand":7,)");
  CHECK(ok("weir queue list | awk '{print $9}'") == "DEMAND\n7\n");
  ok("weir queue pause q");
  CHECK(count("q", "demand") == 0);
  // Each waits until four have started.
  ok(R"sh(weir queue resume q; mkdir started
    weir sub q --drain --concurrency 1..4 --exec 'touch started/$(cat)
      until [ $(ls started | wc -l) -ge 4 ]; do sleep 0.01; done')sh");
  CHECK(count("q", "bytes") == 0);
}

}  // namespace
}  // namespace weir::test
