#include <algorithm>
#include <deque>
#include <utility>

#include "tests/cli/shell.h"
#include "tests/support/eventually.h"

namespace weir::test {
namespace {

std::size_t lines_in(const Shell& shell, const std::string& file) {
  return lines_of(shell.ok("cat " + file + " 2>/dev/null || true")).size();
}

TEST_CASE("three processes on one circuit call a dead dependency a bounded number of times") {
  constexpr std::size_t threshold = 5;
  constexpr std::size_t concurrency = 3 * 4;
  Shell shell;
  shell.ok("weir queue create jobs --backoff 10ms --max-attempts 2; touch down");
  const auto worker = [&](const std::string& trip_timeout) {
    return shell.aimed(
        "exec weir sub jobs --concurrency 4 --prefetch 50 --breaker-circuit db "
        "--breaker-threshold 5 --breaker-trip-timeout " +
        trip_timeout + " --exec 'if [ -e down ]; then echo >>calls; exit 1; fi; echo >>done'");
  };
  std::deque<Process> workers;
  for (int i = 0; i < 3; ++i) {
    workers.emplace_back(worker("1h"));
  }
  REQUIRE(eventually([&] { return shell.count("jobs", "subscribers") == 3; }));
  shell.ok("seq 300 | weir pub jobs --lines");
  for (const Process& each : workers) {
    REQUIRE(eventually([&] { return has(each.err(), "circuit db is open: 5 failures in a row"); }));
  }
  REQUIRE(eventually([&] { return shell.count("jobs", "leased") == 0; }));
  const std::size_t first_calls = lines_in(shell, "calls");
  CHECK(first_calls >= threshold);
  CHECK(first_calls <= threshold + concurrency - 1);
  CHECK_HAS(shell.ok("weir queue list"), "circuit_open");

  // From here on there is one call for each time that it has gone half open.
  const Process hasty(worker("20ms"));
  const auto probes = [&] {
    return std::ranges::count_if(lines_of(shell.broker.process().err()),
                                 [](const std::string& line) { return has(line, "is half open"); });
  };
  REQUIRE(eventually([&] { return lines_in(shell, "calls") >= first_calls + 10; }));
  const std::size_t calls = lines_in(shell, "calls");
  CHECK(std::cmp_less_equal(calls - first_calls, probes()));

  shell.ok("rm down");
  CHECK(eventually([&] { return lines_in(shell, "done") == 300; }));
  CHECK(shell.run("weir queue show jobs.dead").status == 3);
}

TEST_CASE("an operator holds a circuit open across a restart, and lets it go") {
  Shell shell;
  shell.ok("weir queue create jobs --breaker-circuit db --reclaim-grace 0; weir pub jobs one");
  CHECK(shell.run("weir circuit show db").status == 3);
  CHECK_HAS(shell.run("weir circuit open db").err, "no consumer is on circuit db");
  shell.broker.crash_and_restart();
  CHECK(shell.ok("weir sub jobs --idle 500ms --exec cat").empty());
  CHECK_HAS(shell.ok("weir circuit list | tr -s ' '"), "\ndb open true ");
  CHECK_HAS(shell.ok("weir circuit reset db --json"), R"("state":"closed","forced":false)");
  CHECK(shell.ok("weir sub jobs --drain") == "one\n");
  CHECK_HAS(shell.ok("weir circuit show db"), "an operator reset it");
}

TEST_CASE("stats name a bad message that waits under a breaker, and it can be dead-lettered") {
  const Shell shell;
  shell.ok("weir queue create jobs --backoff 1ms --max-attempts 2; weir pub jobs bad");
  const Process worker(shell.aimed(
      "exec weir sub jobs --name $'two\\nlines' --breaker-threshold 3 --breaker-trip-timeout 1h "
      "--exec false"));
  REQUIRE(eventually([&] { return has(worker.err(), "the breaker is open"); }));
  CHECK_HAS(shell.ok("weir queue show jobs"), R"("two\nlines")");
  shell.ok("weir queue dead-letter jobs $(weir queue show jobs | awk '/^stuck.id/ {print $2}')");
  CHECK_HAS(shell.ok("weir peek jobs.dead --json"), R"("reason":"operator")");
}

TEST_CASE("one message that kills every worker is dead-lettered alone, out of a full prefetch") {
  const Shell shell;
  shell.ok(R"sh(weir queue create jobs --max-attempts 2 --reclaim-grace 10ms
    (seq 50; echo poison; seq 51 99) | weir pub jobs --lines
    until weir sub jobs --drain --prefetch 100 \
      --exec 'body=$(cat); if [ $body = poison ]; then kill -9 $PPID; else echo $body >>done; fi'
    do :; done)sh");
  CHECK(shell.ok("sort -nu done") == numbers(1, 99));
  CHECK(shell.ok("weir peek jobs.dead") == "poison\n");
}

}  // namespace
}  // namespace weir::test
