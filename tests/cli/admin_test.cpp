#include "tests/cli/shell.h"

namespace weir::test {
namespace {

TEST_CASE("every queue setting has a flag, and is shown under the same name") {
  const Shell shell;
  CHECK(shell
            .ok("weir queue create orders --transient --lease 1m30s --max-attempts unlimited "
                "--backoff 250ms --max-backoff 1d12h --dead-letter morgue "
                "--max-message-bytes 1.5KiB --max-messages 010 --max-bytes 2MB "
                "--reclaim-grace 2s --breaker-threshold 3 --breaker-window 1m "
                "--breaker-error-types 'a, b' "
                "--breaker-trip-timeout 5s --breaker-probes 2 --breaker-probe-timeout 1h "
                "--breaker-circuit db")
            .empty());
  shell.ok("weir pub orders hello");
  const std::string shown = shell.ok("weir queue show orders --json");
  CHECK_HAS(shown, R"({"name":"orders","ready":1,"leased":0,"delayed":0,"retrying":0,"bytes":5,)");
  CHECK_HAS(
      shown,
      R"("temporary":false,"transient":true,"lease":"1m30s",)"
      R"("max_attempts":"unlimited","backoff":"250ms","max_backoff":"36h",)"
      R"("dead_letter":"morgue","max_message_bytes":1536,"max_messages":10,"max_bytes":2000000,)"
      R"("reclaim_grace":"2s","breaker":{"circuit":"db","threshold":3,"window":"1m",)"
      R"("error_types":["a","b"],"trip_timeout":"5s","probes":2,"probe_timeout":"1h"})");
  CHECK_HAS(shell.ok("weir queue show orders | tr -s ' '"), "\nlease 1m30s\n");
  CHECK(shell.ok("weir queue list | awk '{print $1, $2, $3, $4, $5, $6, $7, $8, $NF}'") ==
        "NAME READY LEASED DELAYED RETRYING BYTES SUBSCRIBERS TRANSIENT STALL\n"
        "orders 1 0 0 0 5 0 true no_consumers\n");
}

TEST_CASE("creating again compares only the flags that are given") {
  const Shell shell;
  shell.ok("weir queue create orders --transient --max-attempts 3; weir queue create orders");
  const Finished differing = shell.run("weir queue create orders --max-attempts 4");
  CHECK(differing.status == 1);
  CHECK_HAS(differing.err, "max_attempts");
}

TEST_CASE("a name or setting that the broker refuses exits 2") {
  const Shell shell;
  CHECK(shell.run("weir queue create 'two words'").status == 2);
  CHECK(shell.run("weir queue create orders --lease 1ms").status == 2);
  CHECK(shell.ok("weir queue list --json").empty());
}

TEST_CASE("delete needs --yes, or a yes on a terminal") {
  const Shell shell;
  shell.ok("weir queue create orders; weir topic create events");
  const Finished unasked = shell.run("weir queue delete orders", "y\n");
  CHECK(unasked.status == 2);
  CHECK_HAS(unasked.err, "--yes");
  CHECK(shell.run("weir topic delete events").status == 2);

  const std::string on_terminal = "script -qec 'weir queue delete orders' /dev/null";
  CHECK(shell.run(on_terminal, "n\n").status == 1);
  CHECK_HAS(shell.ok(on_terminal, "y\n"), "Really delete queue orders");
  shell.ok("weir topic delete events --yes");
  CHECK(shell.ok("weir queue list --json; weir topic list --json").empty());
}

TEST_CASE("a topic routes by the bindings that bind and unbind leave") {
  const Shell shell;
  const std::string binding =
      "events large --routing-key 'order.*' --where 'amount>=100' --where 'region in (eu, uk)'";
  shell.ok(
      "weir queue create large; weir queue create rest\n"
      "weir topic create events --unrouted-queue rest; weir topic bind " +
      binding);
  const std::string shown = shell.ok("weir topic show events --json");
  CHECK_HAS(shown, R"("unrouted_queue":"rest")");
  CHECK_HAS(shown,
            R"("bindings":[{"queue":"large","routing_key":"order.*","where":["amount>=100",)");
  CHECK_HAS(shell.ok("weir topic show events"), "large --routing-key 'order.*' --where");
  CHECK_HAS(shell.ok("weir topic list"), "\nevents  1 ");

  const std::string publish = "weir pub events --routing-key order.new -H region=eu ";
  shell.ok(publish + "-H amount=150 first");
  shell.ok(publish + "-H amount=50 second");
  shell.ok("weir topic unbind " + binding);
  shell.ok(publish + "-H amount=150 third");
  CHECK(shell.ok("weir peek large") == "first\n");
  CHECK(shell.ok("weir peek rest") == "second\nthird\n");
  CHECK(shell.run("weir topic unbind " + binding).status == 3);
}

TEST_CASE("an unrouted message fails unless the topic drops it") {
  const Shell shell;
  shell.ok("weir topic create strict; weir topic create lax --unrouted drop");
  CHECK(shell.run("weir pub strict hello").status == 1);
  CHECK(shell.run("weir pub lax hello").status == 0);
}

TEST_CASE("peek prints across pages and takes nothing") {
  const Shell shell;
  shell.ok("weir queue create orders; seq 2500 | weir pub orders --lines");
  CHECK(shell.ok("weir peek orders") == numbers(1, 2500));
  CHECK(shell.ok("weir peek orders --count 1001") == numbers(1, 1001));
  CHECK(shell.ok("weir peek orders --state leased").empty());
  CHECK(shell.count("orders", "ready") == 2500);
}

TEST_CASE("control characters are escaped on a terminal, and only there") {
  const Shell shell;
  const std::string text = "\x1b[2J\r\n\x7f\xc2\x9b é \"\\";
  shell.ok("weir queue create orders; weir pub orders", text);
  shell.ok("weir pub orders", "\x9b\xc2");
  CHECK(shell.ok("weir peek orders") == text + "\n\x9b\xc2\n");
  CHECK_HAS(shell.ok("script -qec 'weir peek orders --json' /dev/null"),
            R"("\u001b[2J\r\n\u007f\u009b é \"\\")");
  CHECK(shell.ok("script -qec 'weir sub orders --count 2' /dev/null") ==
        "\\x1b[2J\\r\\n\\u007f\\u009b é \"\\\r\n\\x9b\\xc2\r\n");
}

}  // namespace
}  // namespace weir::test
