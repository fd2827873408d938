#include "tests/cli/shell.h"
#include "tests/support/eventually.h"

namespace weir::test {
namespace {

struct Asked : Shell {
  Asked() { ok("weir queue create q --backoff 1h"); }
};

TEST_CASE_FIXTURE(Asked, "a request prints exactly what the replying command printed") {
  Process reply(
      aimed("exec weir reply q --count 4 --exec 'printf %s $WEIR_MESSAGE_HEADER_TO; cat'"));
  CHECK(ok("weir request q hello -H to=you:") == "you:hello");
  const std::string large = std::string(300'000, '\xff') + '\0' + "\n\n";
  CHECK(ok("weir request q", large) == large);
  const std::string json = ok("weir request q hi --json --correlation-id mine");
  CHECK_HAS(json, R"("body":"hi")");
  CHECK_HAS(json, R"("correlation_id":"mine","queue":"q")");
  CHECK(ok(R"(printf 'a\033b\n' > body; script -qec 'weir request q < body' /dev/null)") ==
        "a\\x1bb\r\n");
  CHECK(reply.wait().status == 0);
  CHECK(count("q", "bytes") == 0);
}

TEST_CASE_FIXTURE(Asked, "a request that gets no reply exits 1, however short its timeout") {
  const Finished finished = run("weir request q hello --timeout 1ms");
  CHECK(finished.status == 1);
  CHECK(finished.out.empty());
  CHECK_HAS(finished.err, "no reply");
  CHECK(run("weir request q hello --timeout 2h").status == 2);
}

TEST_CASE_FIXTURE(Asked, "a request may wait longer than the client's own timeout") {
  Process reply(aimed("exec weir reply q --count 1 --exec 'sleep 2.2; echo late'"));
  CHECK(ok("weir --timeout 2s request q hello --timeout 1m") == "late\n");
}

TEST_CASE_FIXTURE(Asked, "pub answers a request at its reply_to") {
  Process request(aimed("exec weir request q hello --correlation-id mine"));
  REQUIRE(eventually([&] { return count("q", "ready") == 1; }));
  CHECK_HAS(ok("weir peek q --json"), R"("reply_to":"reply:)");
  ok(R"(weir sub q --count 1 --exec 'weir pub "$WEIR_MESSAGE_REPLY_TO" "$WEIR_MESSAGE_CORRELATION_ID"')");
  CHECK(request.wait().out == "mine");
}

TEST_CASE("a request to a topic gathers a reply from each queue") {
  const Shell shell;
  shell.ok(
      "weir topic create t; for q in a b; do weir queue create $q; weir topic bind t $q; done");
  CHECK(shell.run("weir request t hello --timeout 10ms").status == 1);
  const Process first(shell.aimed("exec weir reply a --exec 'echo from a'"));
  CHECK(shell.ok("weir request t hello --max-replies 1") == "from a\n");
  Finished partial;
  REQUIRE(eventually([&] {
    partial = shell.run("weir request t hello --timeout 300ms");
    return partial.status == 0;
  }));
  CHECK(partial.out == "from a\n");
  CHECK_HAS(partial.err, "1 of the 2 queues");

  const Process second(shell.aimed("exec weir reply b --exec 'printf \"from b\"'"));
  CHECK(shell.ok("weir request t hello | sort") == "from a\nfrom b\n");
  CHECK(shell.ok(
            R"(weir request t hello --json | sed 's/.*"body":"from \(.\).*"queue":/\1/' | sort)") ==
        "a\"a\"}\nb\"b\"}\n");
}

TEST_CASE_FIXTURE(Asked, "only a command that succeeds replies") {
  CHECK(ok(R"(weir queue create answers
    printf 'echo no; exit 3\necho no; exit 65\necho yes\nyes\n' | weir pub q --lines --reply-to answers
    weir reply q --count 4 --exec 'exec sh'; weir peek answers; weir peek q.dead)") ==
        "yes\n\necho no; exit 65\n");
  CHECK(ok("weir peek q --error-type MESSAGE_TOO_LARGE") == "yes\n");
  CHECK(count("q", "retrying") == 2);
}

TEST_CASE_FIXTURE(Asked, "reply says when a reply has nowhere to go") {
  const Finished finished = run(R"(weir pub q plain; weir pub q astray --reply-to absent
    weir reply q --count 2 --exec cat)");
  CHECK(finished.status == 0);
  CHECK_HAS(finished.err, "has no reply_to");
  CHECK_HAS(finished.err, "absent");
  CHECK(ok("weir peek q --state retrying") == "astray\n");
  CHECK(count("q", "ready") == 0);
}

}  // namespace
}  // namespace weir::test
