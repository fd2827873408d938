#include "tests/cli/shell.h"

namespace weir::test {
namespace {

TEST_CASE("update changes the flags that are given, and can undo each") {
  const Shell shell;
  shell.ok(
      "weir queue create q --delay 1s --ttl 1h --on-expiry drop --when-full drop-oldest "
      "--single-active --rate-limit 5/10s --dedup-window 2d --dedup-by-content");
  CHECK_HAS(shell.ok("weir queue show q --json"),
            R"("delay":"1s","ttl":"1h","on_expiry":"drop","when_full":"drop_oldest",)"
            R"("single_active":true,"rate_limit":"5/10s","dedup_window":"48h",)"
            R"("dedup_by_content":true,"on_dead_letter":"move_on")");
  CHECK_HAS(shell.ok("weir queue update q --json --delay 0 --ttl unlimited --when-full refuse "
                     "--no-single-active --rate-limit unlimited --no-dedup-by-content "
                     "--on-dead-letter hold_group"),
            R"("delay":"0s","ttl":"unlimited","on_expiry":"drop","when_full":"refuse",)"
            R"("single_active":false,"rate_limit":"unlimited","dedup_window":"48h",)"
            R"("dedup_by_content":false,"on_dead_letter":"hold_group")");
  CHECK_HAS(shell.run("weir queue update q --transient").err, "cannot change");
  CHECK(shell.run("weir queue update missing --ttl 1s").status == 3);
}

TEST_CASE("pub sets a message's group, priority and times, and sub and peek show them") {
  const Shell shell;
  shell.ok(
      "weir queue create q; weir pub q low --message-group g --dedup-id d\n"
      "weir pub q high --priority 9 --ttl 1h --due-time 2020-01-31T10:00:00+01:00");
  const std::vector<std::string> peeked = lines_of(shell.ok("weir peek q --json"));
  REQUIRE(peeked.size() == 2);
  CHECK_HAS(peeked[0], R"("priority":9,"due_time":"2020-01-31T09:00:00.000Z","ttl":"1h")");
  CHECK_HAS(peeked[1], R"("message_group":"g")");
  CHECK(shell.ok("weir sub q --count 1 --exec 'echo $WEIR_MESSAGE_PRIORITY'") == "9\n");
  CHECK(shell.ok("weir sub q --count 1 --json") == peeked[1] + "\n");

  const Finished both = shell.run("weir pub q body --priority 1 --message-group g");
  CHECK(both.status == 2);
  CHECK_HAS(both.err, "priority");
}

TEST_CASE("pub says which messages are duplicates, and a file can be sent again") {
  const Shell shell;
  shell.ok("weir queue create q");
  const std::string first = shell.ok("weir pub q a --dedup-id d --json");
  CHECK_HAS(first, R"("duplicate":false)");
  CHECK(shell.ok("weir pub q b --dedup-id d --json | sed s/true/false/") == first);
  CHECK_HAS(shell.run("weir pub q c --dedup-id d").err, "duplicate");

  shell.ok("seq 2 | weir pub q --lines --dedup-id file");
  CHECK_HAS(shell.run("seq 3 | weir pub q --lines --dedup-id file").err, "2 of 3 lines");
  CHECK(shell.ok("weir peek q") == "a\n" + numbers(1, 3));
}

TEST_CASE("delayed messages are counted, listed and cancelled, and a drain leaves them") {
  const Shell shell;
  shell.ok("weir queue create q; weir pub q now; weir pub q kept --delay 1h");
  const std::string id = shell.ok("weir pub q doomed --delay 2h --json | cut -d'\"' -f4");
  CHECK(shell.count("q", "delayed") == 2);
  CHECK(shell.ok("weir peek q --state delayed") == "kept\ndoomed\n");
  CHECK_HAS(shell.ok("weir peek q --json --id " + id), R"("state":"delayed","ready_time":)");
  CHECK(shell.ok("weir queue purge q --yes --id " + id) == "purged 1 message from q\n");
  CHECK(shell.run("weir peek q --id " + id).status == 3);
  CHECK(shell.run("weir queue purge q --yes --id " + id).status == 3);
  CHECK(shell.ok("weir sub q --drain") == "now\n");
  CHECK(shell.ok("weir peek q --state delayed") == "kept\n");
}

TEST_CASE("a paused queue delivers nothing until it is resumed") {
  const Shell shell;
  shell.ok("weir queue create q; weir queue pause q; weir pub q body");
  CHECK_HAS(shell.ok("weir queue show q --json"), R"("paused":true)");
  const Finished idle = shell.run("weir sub q --idle 100ms");
  CHECK(idle.status == 0);
  CHECK(idle.out.empty());
  CHECK_HAS(idle.err, "weir queue resume q");
  CHECK(shell.ok("weir queue resume q; weir sub q --drain") == "body\n");
}

TEST_CASE("a drain leaves a held group, which resume-group lets go on") {
  const Shell shell;
  shell.ok(
      "weir queue create q --on-dead-letter hold_group\n"
      "seq 3 | weir pub q --lines --message-group g; weir sub q --drain --exec 'exit 65'");
  CHECK(shell.count("q", "held_groups") == 1);
  CHECK(shell.run("weir queue resume-group q").status == 2);
  CHECK(shell.run("weir queue resume-group q G").status == 3);
  CHECK(shell.ok("weir queue resume-group q g") == "resumed 1 held group\n");
  CHECK(shell.ok("weir queue resume-group q --all --json") == "{\"resumed\":0}\n");
  CHECK(shell.ok("weir sub q --drain") == numbers(2, 3));
}

TEST_CASE("a drain waits for what a rate limit holds back") {
  const Shell shell;
  shell.ok("weir queue create q --rate-limit 2/100ms; seq 7 | weir pub q --lines");
  CHECK(shell.ok("weir sub q --drain") == numbers(1, 7));
}

TEST_CASE("a command that is suggested stays in the namespace") {
  const Shell shell;
  shell.ok(
      "weir namespace create shop; weir --namespace shop queue create q\n"
      "weir --namespace shop queue pause q");
  CHECK_HAS(shell.run("weir --namespace shop sub q --drain").err,
            "`weir queue resume q --namespace shop`");
  CHECK_HAS(shell.run("weir --namespace shop circuit open db").err,
            "`weir circuit reset db --namespace shop`");
}

TEST_CASE("namespaces are created, used, listed and deleted") {
  const Shell shell;
  CHECK(shell.run("weir --namespace shop queue list").status == 3);
  shell.ok("weir namespace create shop; weir --namespace shop queue create q");
  CHECK(shell.ok("weir pub q hi --namespace shop; weir peek q --namespace shop") == "hi\n");
  CHECK(shell.run("weir peek q").status == 3);
  CHECK(shell.ok("weir namespace list") == "NAME\ndefault\nshop\n");

  CHECK(shell.run("weir namespace delete shop").status == 2);
  shell.ok("weir namespace delete shop --yes");
  CHECK(shell.run("weir namespace delete shop").status == 3);
  CHECK(shell.ok("weir namespace list --json") == "{\"name\":\"default\"}\n");
}

}  // namespace
}  // namespace weir::test
