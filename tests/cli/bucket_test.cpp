#include <fmt/core.h>

#include <csignal>

#include "tests/cli/shell.h"
#include "tests/support/eventually.h"
#include "weir/client.h"

namespace weir::test {
namespace {

struct Stocked : Shell {
  Stocked() { ok("weir bucket create b"); }
};

bool is_watching(const Process& watch) {
  return eventually([&] { return has(watch.err(), "watching"); });
}

TEST_CASE("a bucket is created, shown, listed and deleted") {
  const Shell shell;
  shell.ok(
      "weir bucket create b --transient --ttl 1h; weir bucket create b; weir bucket put b k vv");
  const std::string shown = shell.ok("weir bucket show b --json");
  CHECK(shown == R"({"name":"b","entries":1,"bytes":3,"watchers":0,"transient":true,"ttl":"1h"})"
                 "\n");
  CHECK(shell.ok("weir bucket list --json") == shown);
  CHECK_HAS(shell.ok("weir bucket list | tr -s ' '"), "\nb 1 3 0 true 1h\n");
  CHECK_HAS(shell.ok("weir bucket get b k --json"), "expire_time");
  CHECK_FALSE(has(shell.ok("weir bucket put b k v --ttl unlimited; weir bucket get b k --json"),
                  "expire_time"));
  CHECK(shell.run("weir bucket create b --ttl 2h").status == 1);
  CHECK_HAS(shell.run("weir bucket delete b").err, "--yes to delete bucket b with its entries (1)");
  CHECK(shell.ok("weir bucket delete b --yes; weir bucket list --json").empty());
}

TEST_CASE_FIXTURE(Stocked,
                  "get gives back the exact bytes that were put, escaped only on a terminal") {
  const std::string bytes("\xff\0\x1b\n", 4);
  ok("weir bucket put b binary", bytes);
  CHECK(ok("weir bucket get b binary | cat") == bytes);
  CHECK_HAS(ok("weir bucket get b binary --json"), R"("size":4,"value_base64":"/wAbCg=="})");
  CHECK(ok("script -qec 'weir bucket get b binary' /dev/null") == "\\xff\\x00\\x1b\r\n");
  ok("weir bucket put b 007 1e3; weir bucket put b empty ''", "unread");
  CHECK_HAS(ok("weir bucket get b 007 --json"), R"({"key":"007",)");
  CHECK_HAS(ok("weir bucket get b 007 --json"), R"("value":"1e3")");
  CHECK(ok("weir bucket get b empty").empty());
  CHECK(
      run("weir bucket erase b empty; weir bucket erase b empty; weir bucket get b empty").status ==
      3);

  ok("head -c 1048576 /dev/zero | weir bucket put b large");
  const Finished endless = run("weir bucket put b large < /dev/zero");
  CHECK(endless.status == 1);
  CHECK_HAS(endless.err, "1048576 bytes");
}

TEST_CASE_FIXTURE(Stocked, "a write whose condition fails exits 1 and changes nothing") {
  const std::string first = lines_of(ok("weir bucket put b k one --if-absent")).at(0);
  CHECK_HAS(ok("weir bucket get b k --json"), "\"revision\":" + first + ",");
  CHECK(run("weir bucket put b k two --if-absent").status == 1);
  CHECK(
      ok("weir bucket put b k three --json --if-revision " + first).starts_with("{\"revision\":"));
  CHECK(run("weir bucket put b k four --if-revision " + first).status == 1);
  CHECK(run("weir bucket erase b k --if-revision " + first).status == 1);
  CHECK(ok("weir bucket get b k") == "three");
}

TEST_CASE_FIXTURE(Stocked, "keys lists every page, and no key passes for two") {
  std::vector<Write> writes{{"b", "odd\nkey"}};
  for (int number = 1000; number < 3500; ++number) {
    writes.push_back({"b", fmt::format("n/{}", number)});
  }
  REQUIRE(Client({.servers = {broker.address()}}).transact({}, {}, writes));
  CHECK(ok("weir bucket keys b --prefix n/ | cut -c 3-") == numbers(1000, 3499));
  CHECK(ok("weir bucket keys b --prefix odd") == "\"odd\\nkey\"\n");
  CHECK(
      ok("weir bucket keys b --prefix odd --json").starts_with(R"({"key":"odd\nkey","revision":)"));
}

TEST_CASE_FIXTURE(Stocked, "watch prints each change under its prefix, up to its count") {
  Process plain(aimed("exec weir bucket watch b --prefix a/ --count 4"));
  Process json(aimed("exec weir bucket watch b --count 1 --json --keys-only"));
  REQUIRE(is_watching(plain));
  REQUIRE(is_watching(json));
  ok(R"(weir bucket put b other v; printf 'x\ny' | weir bucket put b a/1; weir bucket erase b a/1
    weir bucket put b a/2 brief --ttl 10ms)");
  const Finished finished = plain.wait();
  CHECK(finished.status == 0);
  CHECK(finished.out == "put a/1 \"x\\ny\"\nerased a/1\nput a/2 brief\nexpired a/2\n");
  const std::string line = json.wait().out;
  CHECK(line.starts_with(R"({"kind":"put","key":"other","revision":)"));
  CHECK(line.ends_with(",\"size\":1}\n"));
}

TEST_CASE_FIXTURE(Stocked, "watch tells of a gap, and ends on a signal or with its bucket") {
  Process watch(aimed("exec weir bucket watch b --json"));
  Process stopped(aimed("exec weir bucket watch b"));
  REQUIRE(is_watching(watch));
  REQUIRE(is_watching(stopped));
  stopped.signal(SIGTERM);
  CHECK(stopped.wait().status == 0);
  broker.crash_and_restart();
  REQUIRE(eventually([&] { return watch.out() == "{\"kind\":\"gap\"}\n"; }));
  ok("weir bucket put b k after");
  REQUIRE(eventually([&] { return has(watch.out(), R"("value":"after")"); }));
  ok("weir bucket delete b --yes");
  CHECK(watch.wait().status == 3);
}

}  // namespace
}  // namespace weir::test
