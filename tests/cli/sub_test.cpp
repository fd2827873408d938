#include <algorithm>
#include <csignal>

#include "tests/cli/shell.h"
#include "tests/support/eventually.h"

namespace weir::test {
namespace {

void fill_orders(const Shell& shell, int count) {
  shell.ok("weir queue create orders; weir pub orders --lines", numbers(1, count));
}

/// Checks that `orders` holds exactly those numbers, in order and with no attempt spent.
void check_left(const Shell& shell, int first, int last) {
  const bool exactly_those = shell.ok("weir peek orders") == numbers(first, last);
  CHECK(exactly_those);
  CHECK(shell.ok(R"(weir peek orders --json | { grep -vc '"attempt":1,' || true; })") == "0\n");
}

int whole_lines(const std::string& text) {
  return static_cast<int>(std::ranges::count(text, '\n'));
}

TEST_CASE("sub --count takes exactly that many, and the rest keep their place at no cost") {
  const Shell shell;
  fill_orders(shell, 3000);
  CHECK(shell.ok("weir sub orders --count 1") == "1\n");
  CHECK(shell.ok("weir sub orders --count 1500 | cat") == numbers(2, 1501));
  CHECK(shell.ok("weir sub orders --count 7 --prefetch 5") == numbers(1502, 1508));
  check_left(shell, 1509, 3000);
}

TEST_CASE("sub into a pipe without --count or --drain takes nothing and points to peek") {
  const Shell shell;
  fill_orders(shell, 10);
  const Finished finished = shell.run("weir sub orders | head -1");
  CHECK(finished.status == 2);
  CHECK(finished.out.empty());
  CHECK_HAS(finished.err, "weir peek orders");
  check_left(shell, 1, 10);
}

TEST_CASE("sub acks nothing that it could not write") {
  const Shell shell;
  fill_orders(shell, 2000);
  for (const std::string command :
       {"weir sub orders --drain > /dev/full", "weir sub orders --drain <&- >&-",
        "mkfifo pipe; exec 3<>pipe 4>pipe 3<&-; weir sub orders --drain >&4"}) {
    INFO(command);
    const Finished finished = shell.run(command);
    CHECK(finished.status == 1);
    CHECK_HAS(finished.err, "cannot write to standard output");
    check_left(shell, 1, 2000);
  }
}

TEST_CASE("after a write that fails midway, the queue starts at the line that was cut") {
  const Shell shell;
  fill_orders(shell, 2000);
  const Finished finished = shell.run("ulimit -f 2; weir sub orders --drain");
  CHECK(finished.status == 1);
  CHECK(finished.out == numbers(1, 2000).substr(0, 2048));
  check_left(shell, whole_lines(finished.out) + 1, 2000);
}

TEST_CASE("a signal ends sub cleanly even while its reader is stalled") {
  const Shell shell;
  fill_orders(shell, 30'000);
  Process reader(
      shell.aimed("mkfifo pipe; exec < pipe; until [ -e go ]; do sleep 0.01; done; cat"));
  REQUIRE(eventually([&] { return std::filesystem::exists(shell.folder / "pipe"); }));
  Process sub(shell.aimed("exec weir sub orders --drain --prefetch 20000 > pipe"));
  REQUIRE(eventually([&] { return shell.count("orders", "ready") < 10'000; }));
  sub.signal(SIGTERM);
  CHECK(sub.wait().status == 0);

  write_file(shell.folder / "go", "");
  const std::string printed = reader.wait().out;
  CHECK(printed == numbers(1, whole_lines(printed)));
  check_left(shell, whole_lines(printed) + 1, 30'000);
}

TEST_CASE("sub prints a lone message at once, rides out a restart, and exits 0 on SIGINT") {
  Shell shell;
  shell.ok("weir queue create orders");
  Process sub(shell.aimed("exec weir sub orders"));
  shell.ok("weir pub orders before");
  REQUIRE(eventually([&] { return sub.out() == "before\n"; }));
  shell.broker.crash_and_restart();
  shell.ok("weir pub orders after");
  REQUIRE(eventually([&] { return sub.out().ends_with("after\n"); }));
  sub.signal(SIGINT);
  CHECK(sub.wait().status == 0);
  CHECK(shell.count("orders", "bytes") == 0);
}

TEST_CASE("sub --drain and --idle end on an empty queue") {
  const Shell shell;
  fill_orders(shell, 3);
  CHECK(shell.ok("weir sub orders --idle 100ms") == numbers(1, 3));
  CHECK(shell.ok("weir sub orders --drain").empty());
  CHECK(shell.ok("weir sub orders --count 5 --idle 100ms").empty());
}

TEST_CASE("sub --drain does not wait for what another consumer keeps") {
  const Shell shell;
  fill_orders(shell, 3);
  const Process holder(shell.aimed("weir sub orders --count 1 --exec 'touch busy; sleep 600'"));
  REQUIRE(eventually([&] { return std::filesystem::exists(shell.folder / "busy"); }));
  CHECK(shell.ok("weir sub orders --drain") == "2\n3\n");
  CHECK(shell.ok("weir peek orders --state leased") == "1\n");
}

TEST_CASE("sub --idle does not take an absent broker for an empty queue") {
  Shell shell;
  fill_orders(shell, 1);
  Process sub(shell.aimed(R"(weir sub orders --idle 10ms --timeout 2s --exec '
    touch busy; until [ -e go ]; do sleep 0.01; done')"));
  REQUIRE(eventually([&] { return std::filesystem::exists(shell.folder / "busy"); }));
  shell.broker.kill();
  write_file(shell.folder / "go", "");
  CHECK(sub.wait().status == 4);
}

TEST_CASE("sub exits 3 when its queue is deleted") {
  const Shell shell;
  fill_orders(shell, 1);
  Process sub(shell.aimed("weir sub orders"));
  REQUIRE(eventually([&] { return !sub.out().empty(); }));
  shell.ok("weir queue delete orders --yes");
  CHECK(sub.wait().status == 3);
}

TEST_CASE("sub on a topic says when it listens, and gets what matches") {
  const Shell shell;
  shell.ok("weir topic create events --unrouted drop");
  Process sub(shell.aimed("weir sub events --routing-key 'eu.*' --where 'size>1' --count 1"));
  REQUIRE(eventually([&] { return has(sub.err(), "listening to events"); }));
  shell.ok(R"(weir pub events --routing-key us.new -H size=2 elsewhere
              weir pub events --routing-key eu.new -H size=1 small
              weir pub events --routing-key eu.new -H size=2 wanted)");
  const Finished finished = sub.wait();
  CHECK(finished.status == 0);
  CHECK(finished.out == "wanted\n");
}

TEST_CASE("a listener that falls behind is told that messages were dropped") {
  const Shell shell;
  shell.ok("weir topic create events --unrouted drop");
  const Process sub(shell.aimed(
      "weir sub events --prefetch 1 | { until [ -e go ]; do sleep 0.01; done; wc -c; }"));
  REQUIRE(eventually([&] { return has(sub.err(), "listening"); }));
  shell.ok("head -c 50M /dev/zero | fold -b -w 500000 | weir pub events --lines; touch go");
  CHECK(eventually([&] { return has(sub.err(), "dropped"); }));
}

TEST_CASE("flags for the other kind of source are refused") {
  const Shell shell;
  shell.ok("weir queue create orders; weir topic create events");
  CHECK(shell.run("weir sub events --drain").status == 2);
  CHECK(shell.run("weir sub orders --where 'size>1'").status == 2);
}

}  // namespace
}  // namespace weir::test
