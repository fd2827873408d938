#include <fmt/core.h>

#include <list>

#include "tests/cli/shell.h"

namespace weir::test {
namespace {

Finished run_without_broker(const std::string& command) {
  return run(fmt::format("export WEIR_SERVER={}\n{}", free_address(), command));
}

TEST_CASE("help and the version go to standard output") {
  const Finished version = run_without_broker("weir --version");
  CHECK(version.status == 0);
  CHECK(version.out == "weir " WEIR_VERSION "\n");

  const Finished help = run_without_broker("weir queue create --help");
  CHECK(help.status == 0);
  CHECK_HAS(help.out, "--max-attempts N|unlimited");
}

TEST_CASE("a wrong command line exits 2 and says what to write, without needing a broker") {
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"weir", "subcommand is needed"},
      {"weir queue", "create"},
      {"weir frobnicate", "frobnicate"},
      {"weir queue create", "weir queue create --help"},
      {"weir queue create q --colour red", "--colour"},
      {"weir queue create q --lease 30", "--lease: 30 needs a unit: write 30ms, 30s"},
      {"weir queue create q --lease soon", "not a duration"},
      {"weir queue create q --lease=-1s", "not a duration"},
      {"weir queue create q --lease 1d-1h", "not a duration"},
      {"weir queue create q --lease 99999999999999d", "100 years"},
      {"weir queue create q --backoff 10us", "under 1ms"},
      {"weir queue create q --max-attempts 0", "write unlimited"},
      {"weir queue create q --max-attempts 4294967296", "the most is 4294967295"},
      {"weir queue create q --max-messages -1", "not a whole number"},
      {"weir queue create q --max-bytes 12parsecs", "not a size"},
      {"weir queue create q --max-bytes 99999999999TiB", "not a size"},
      {"weir topic create t --unrouted keep", "refuse|drop"},
      {"weir topic create t --unrouted drop --unrouted-queue q", "excludes"},
      {"weir pub q body --lines", "excludes"},
      {"weir pub q ++", "write -- ++"},
      {"weir pub q two words", "words"},
      {"weir pub q body -H colour", "NAME=VALUE"},
      {"weir pub q body --priority 10", "from 0 to 9"},
      {"weir pub q body --dedup-id ''", "empty"},
      {"weir pub q body --due-time tomorrow", "not a time"},
      {"weir pub q body --delay 1s --due-time 2030-01-31T09:00:00Z", "excludes"},
      {"weir peek q --state lost", "ready|leased|retrying|delayed"},
      {"weir queue purge q --yes --id ''", "empty"},
      {"weir queue purge q --yes --namespace ''", "empty"},
      {"weir queue purge q --yes --since yesterday", "2h means that long ago"},
      {"weir redrive q --rate 100", "like 100/s"},
      {"weir redrive q --rate 0/s", "write unlimited"},
      {"weir redrive q --reason bored", "rejected|"},
      {"weir sub q --count 1 --drain", "excludes"},
      {"weir sub q --count 1.5", "not a whole number"},
      {"weir sub q --prefetch 65536", "the most is 65535"},
      {"weir sub q --concurrency 2", "--exec"},
      {"weir sub q --exec ''", "--exec"},
      {"weir sub q --exec true --concurrency 4..2", "like 2..32"},
      {"weir sub q --exec true --concurrency 0..2", "like 2..32"},
      {"weir sub q --exec true --concurrency 2..", "like 2..32"},
      {"weir sub q --batch-size 10001", "the most is 10000"},
      {"weir request q body --delay 1s", "--delay"},
      {"weir reply q", "--exec is required"},
      {"weir schedule create s --cron @daily --interval 1s", "excludes"},
      {"weir schedule create s --dedup-id once", "--dedup-id"},
      {"weir bucket put b '' value", "empty"},
      {"weir bucket put b k v --if-absent --if-revision 1", "excludes"},
      {"weir health --server localhost", "HOST:PORT"},
      {"WEIR_SERVER=localhost weir health", "WEIR_SERVER"},
      {"weir serve --max-transient-bytes lots", "not a size"},
  };
  for (const auto& mistake : mistakes) {
    INFO(mistake.first);
    const Finished finished = run_without_broker(mistake.first);
    CHECK(finished.status == 2);
    CHECK(finished.out.empty());
    CHECK_HAS(finished.err, mistake.second);
  }
}

TEST_CASE("every verb exits 4 and names the address when no broker is there") {
  const std::string address = free_address();
  std::list<Process> processes;
  for (const char* verb : {"health", "queue list", "topic create t", "pub q body", "pub q --lines",
                           "sub q", "peek q"}) {
    processes.emplace_back(fmt::format("weir {} --server {}", verb, address));
  }
  for (Process& process : processes) {
    const Finished finished = process.wait();
    CHECK(finished.status == 4);
    CHECK_HAS(finished.err, address);
  }
}

TEST_CASE("client flags work before or after the verb, and beat the environment") {
  const Shell shell;
  shell.ok("weir queue create orders; good=$WEIR_SERVER; export WEIR_SERVER=" + free_address() + R"(
    weir --server $good --json queue list > before
    weir queue --server $good --json list > between
    weir queue list --server $WEIR_SERVER,$good --json > after
    grep -q '"name":"orders"' before; cmp before between; cmp before after)");
  CHECK(shell.run("weir --namespace other queue show orders").status == 3);
  CHECK(shell.ok("weir health") == "serving\n");
}

TEST_CASE("a name that does not exist exits 3") {
  const Shell shell;
  for (const std::string verb : {"queue show absent",
                                 "queue delete absent",
                                 "topic show absent",
                                 "topic delete absent -y",
                                 "topic bind absent absent",
                                 "pub absent body",
                                 "pub absent --lines",
                                 "sub absent",
                                 "peek absent",
                                 "request absent body",
                                 "reply absent --exec cat",
                                 "schedule show absent",
                                 "schedule pause absent",
                                 "schedule delete absent -y",
                                 "schedule create s --destination absent --interval 1s",
                                 "bucket show absent",
                                 "bucket delete absent -y",
                                 "bucket put absent k v",
                                 "bucket get absent k",
                                 "bucket erase absent k",
                                 "bucket keys absent",
                                 "bucket watch absent"}) {
    INFO(verb);
    const Finished finished = shell.run("weir " + verb);
    CHECK(finished.status == 3);
    CHECK_HAS(finished.err, "absent");
  }
}

TEST_CASE("names and bodies may be spelled like verbs") {
  const Shell shell;
  CHECK(shell.ok(R"(
    weir queue create list
    weir pub list health; weir pub list ''; weir pub list '[a,b]'; weir pub list -- --json
    weir peek list)") == "health\n\n[a,b]\n--json\n");
}

}  // namespace
}  // namespace weir::test
