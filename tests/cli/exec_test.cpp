#include <csignal>

#include "tests/cli/shell.h"
#include "tests/support/eventually.h"
#include "weir/client.h"

namespace weir::test {
namespace {

TEST_CASE("a command gets the body on standard input and the metadata in variables") {
  const Shell shell;
  const std::string out = shell.ok(R"sh(weir queue create jobs
    weir pub jobs '$(touch injected)' --routing-key eu.new -H 'x-trace.id=`touch injected`'
    WEIR_MESSAGE_HEADER_STALE=1 weir sub jobs --drain --exec 'cat; echo; env' | cat)sh");
  CHECK(out.starts_with("$(touch injected)\n"));
  CHECK_HAS(out, "\nWEIR_MESSAGE_ID=");
  CHECK_HAS(out, "\nWEIR_MESSAGE_ATTEMPT=1\n");
  CHECK_HAS(out, "\nWEIR_MESSAGE_ROUTING_KEY=eu.new\n");
  CHECK_HAS(out, "\nWEIR_MESSAGE_HEADER_X_TRACE_ID=`touch injected`\n");
  CHECK_FALSE(has(out, "STALE"));
  CHECK_FALSE(std::filesystem::exists(shell.folder / "injected"));
  CHECK(shell.count("jobs", "bytes") == 0);
}

TEST_CASE("headers that cannot be variables do not keep a command from running") {
  const Shell shell;
  shell.ok("weir queue create jobs");
  Client client({.servers = {shell.broker.address()}});
  REQUIRE(client.publish("jobs", {.headers = {{"a=b\n", "1"}, {"nul", std::string("x\0y", 3)}}}));
  REQUIRE(client.publish("jobs", {.headers = {{"long", std::string(60'000, '\1')}}}));
  CHECK(shell.ok(R"(weir sub jobs --drain --exec 'printf "%s\n" \
    "${WEIR_MESSAGE_HEADER_A_B_-no} ${WEIR_MESSAGE_HEADER_NUL-no} ${WEIR_MESSAGE_HEADERS-no}"')") ==
        R"(1 no {"a=b\n":"1","nul":"x\u0000y"})"
        "\nno no no\n");
}

TEST_CASE("a command's exit status settles its message") {
  const Shell shell;
  shell.ok(R"(weir queue create jobs --backoff 1h
    printf 'exit 0\nexit 65\nexit 3\nkill -9 $$\n' | weir pub jobs --lines
    weir sub jobs --drain --exec 'exec sh')");
  const std::string retrying = shell.ok("weir peek jobs --state retrying --json");
  CHECK(lines_of(retrying).size() == 2);
  CHECK_HAS(retrying,
            R"("last_error":{"type":"exit-3","text":"the command ended with exit status 3"})");
  CHECK_HAS(retrying, R"("type":"signal-9")");
  const std::string dead = shell.ok("weir peek jobs.dead --json");
  CHECK(lines_of(dead).size() == 1);
  CHECK_HAS(dead, R"("body":"exit 65")");
  CHECK_HAS(dead, R"("dead_letter":{"source":"jobs","reason":"rejected","attempts":)");
  CHECK(shell.count("jobs", "ready") == 0);
}

TEST_CASE("a drain takes the retries that fall due at once") {
  const Shell shell;
  CHECK(shell.ok(R"(weir queue create jobs --max-attempts 3 --backoff 10ms; weir pub jobs bad
    weir sub jobs --drain --exec 'echo $WEIR_MESSAGE_ATTEMPT; false'
    weir peek jobs.dead)") == "1\n2\n3\nbad\n");
}

TEST_CASE("a command that cannot be run stops sub and costs the message nothing") {
  const Shell shell;
  shell.ok("weir queue create jobs; seq 3 | weir pub jobs --lines; touch not-executable");
  const std::string before = shell.ok("weir peek jobs --json");
  for (const std::string command : {"./absent", "./not-executable"}) {
    const Finished finished = shell.run("weir sub jobs --exec " + command);
    CHECK(finished.status == 1);
    CHECK_HAS(finished.err, "could not be run");
    CHECK(shell.ok("weir peek jobs --json") == before);
  }
}

TEST_CASE("a command may leave a large body unread") {
  const Shell shell;
  CHECK(shell.ok(R"(weir queue create jobs
    for copy in 1 2; do head -c 1000000 /dev/zero | weir pub jobs; done
    weir sub jobs --count 1 --exec true; weir sub jobs --drain --exec 'wc -c')") == "1000000\n");
}

TEST_CASE("concurrent commands run together and inherit only the standard descriptors") {
  const Shell shell;
  // Each waits for all four. Descriptor 3 is the folder that `ls` reads.
  const std::string out = shell.ok(R"sh(weir queue create jobs; seq 4 | weir pub jobs --lines
    mkdir started
    weir sub jobs --drain --concurrency 4 --exec 'touch started/$(cat)
      until [ $(ls started | wc -l) = 4 ]; do sleep 0.01; done; echo $(ls /proc/self/fd)')sh");
  CHECK(lines_of(out) == std::vector<std::string>(4, "0 1 2 3"));
}

TEST_CASE("Ctrl-C, which reaches the command too, lets it finish") {
  const Shell shell;
  const Finished finished = run(shell.aimed(R"(weir queue create jobs; weir pub jobs job
    exec weir sub jobs --exec 'kill -INT 0; cat')"));
  CHECK(finished.status == 0);
  CHECK(finished.out == "job");
  CHECK(shell.count("jobs", "retrying") == 0);
}

TEST_CASE("on SIGTERM the running command finishes and is acked, and no other starts") {
  const Shell shell;
  Process sub(shell.aimed(R"(weir queue create jobs; seq 3 | weir pub jobs --lines
    exec weir sub jobs --prefetch 3 --exec 'cat; until [ -e go ]; do sleep 0.01; done')"));
  REQUIRE(eventually([&] { return sub.out() == "1" && shell.count("jobs", "leased") == 3; }));
  sub.signal(SIGTERM);
  REQUIRE(eventually([&] { return shell.count("jobs", "ready") == 2; }));
  CHECK(sub.running());
  write_file(shell.folder / "go", "");
  const Finished finished = sub.wait();
  CHECK(finished.status == 0);
  CHECK(finished.out == "1");
  CHECK(shell.ok("weir peek jobs") == "2\n3\n");
}

}  // namespace
}  // namespace weir::test
