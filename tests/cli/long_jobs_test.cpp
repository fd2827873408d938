#include <algorithm>
#include <deque>

#include "tests/cli/shell.h"
#include "tests/support/eventually.h"

namespace weir::test {
namespace {

TEST_CASE("slow jobs are shared evenly among late workers, and a restart reruns none") {
  Shell shell;
  // The default grace would make this a race with a loaded machine.
  shell.ok("weir queue create jobs --reclaim-grace 5s; seq 16 | weir pub jobs --lines");
  std::deque<Process> workers;
  for (int i = 0; i < 8; ++i) {
    workers.emplace_back(
        shell.aimed("exec weir sub jobs --exec 'job=$(cat); echo $job; "
                    "until [ -e go$(((job - 1) / 8)) ]; do sleep 0.1; done'"));
  }
  const auto each_has_started = [&](std::size_t jobs) {
    return eventually([&] {
      return std::ranges::all_of(
          workers, [&](const Process& each) { return lines_of(each.out()).size() == jobs; });
    });
  };
  REQUIRE(each_has_started(1));
  shell.broker.crash_and_restart();
  REQUIRE(eventually([&] {
    return shell.count("jobs", "leased") == 8 && has(shell.ok("weir queue list"), "out_of_credit");
  }));
  shell.ok("touch go0");
  REQUIRE(each_has_started(2));
  shell.ok("touch go1");
  CHECK(eventually([&] { return shell.count("jobs", "bytes") == 0; }));
  CHECK(shell.count("jobs", "acked") == 16);
  CHECK(each_has_started(2));
}

TEST_CASE("a command past its handler timeout is ended with all that it started, and nacked") {
  const Shell shell;
  shell.ok("weir queue create jobs --backoff 1h; weir pub jobs slow");
  // The pipe stays open until the sleep is gone too.
  const Finished ended = shell.run(
      "weir sub jobs --count 1 --handler-timeout 1s --exec '(sleep 600; :); echo on' | cat");
  CHECK(ended.out.empty());
  CHECK_HAS(ended.err, "longer than its handler_timeout of 1s");
  CHECK_HAS(shell.ok("weir peek jobs --state retrying --json"), R"("type":"timeout")");
}

TEST_CASE("a command that ignores the request to end is killed") {
  const Shell shell;
  shell.ok("weir queue create jobs --backoff 1h; weir pub jobs stubborn");
  const Finished ended = shell.run(R"sh(weir sub jobs --count 1 --handler-timeout 1s \
    --exec 'trap "" TERM; sleep 600; echo on' | cat)sh");
  CHECK(ended.out.empty());
  CHECK(shell.count("jobs", "retrying") == 1);
}

}  // namespace
}  // namespace weir::test
