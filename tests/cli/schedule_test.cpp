#include "tests/cli/shell.h"

namespace weir::test {
namespace {

TEST_CASE("a schedule publishes its message at each tick") {
  const Shell shell;
  const std::vector<std::string> ticks = lines_of(shell.ok(R"(weir queue create q
    weir schedule create beat tick --destination q --interval 100ms -H colour=red --priority 3
    weir sub q --count 2 --json)"));
  REQUIRE(ticks.size() == 2);
  CHECK_HAS(ticks[1], R"("body":"tick","headers":{"colour":"red","weir-schedule":"beat")");
  CHECK_HAS(ticks[1], R"("priority":3)");
}

TEST_CASE("a schedule is shown, changed, paused and deleted") {
  const Shell shell;
  shell.ok(R"(weir queue create q
    weir schedule create s 007 --destination q --cron '30 2 1 1 *' --time-zone Europe/Berlin -H a=b
    weir schedule create s --destination q)");
  const std::string shown = shell.ok("weir schedule show s --json");
  CHECK_HAS(
      shown,
      R"({"name":"s","destination":"q","cron":"30 2 1 1 *","time_zone":"Europe/Berlin","interval":null,"paused":false,)");
  CHECK_HAS(shown, "-01-01T01:30:00");
  CHECK(shell.ok("weir schedule list --json") == shown);
  CHECK_HAS(shell.ok("weir schedule list | tr -s ' '"),
            "\ns q 30 2 1 1 * Europe/Berlin - false 0 ");
  CHECK_HAS(shell.ok("weir schedule show s | tr -s ' '"), "\nmessage.body 007\n");
  CHECK(shell.run("weir schedule create s other").status == 1);

  const std::string retimed = shell.ok("weir schedule update s --interval 1h --json");
  CHECK_HAS(retimed, R"("cron":null,"time_zone":null,"interval":"1h")");
  CHECK_HAS(retimed, R"("message":{"body":"007","headers":{"a":"b"}})");
  CHECK(shell.run("weir schedule update s --priority 0").status == 2);
  CHECK_HAS(shell.ok("weir schedule update s '' --ttl 1m --json"),
            R"("message":{"body":"","headers":{},"ttl":"1m"})");

  CHECK_HAS(shell.ok("weir schedule pause s --json"), R"("paused":true,"next_time":null)");
  CHECK_HAS(shell.ok("weir schedule resume s --json"), R"("paused":false,"next_time":")");
  CHECK(shell.run("weir schedule delete s").status == 2);
  CHECK(shell.ok("weir schedule delete s --yes; weir schedule list --json").empty());
}

TEST_CASE("a wrong schedule exits 2 and names what is wrong") {
  const Shell shell;
  shell.ok("weir queue create q");
  for (const auto& mistake : std::vector<std::pair<std::string, std::string>>{
           {"--interval 1s", "destination"},
           {"--destination q", "cron"},
           {"--destination q --cron '* 25 * * *'", "25"},
           {"--destination q --cron @daily --time-zone Mars/Olympus", "Mars/Olympus"},
           {"--destination q --interval 1ms", "interval"}}) {
    INFO(mistake.first);
    const Finished finished = shell.run("weir schedule create s " + mistake.first);
    CHECK(finished.status == 2);
    CHECK_HAS(finished.err, mistake.second);
  }
}

}  // namespace
}  // namespace weir::test
