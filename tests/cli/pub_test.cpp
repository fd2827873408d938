#include <fmt/core.h>

#include <random>

#include "tests/cli/shell.h"
#include "tests/support/eventually.h"
#include "tests/support/sanitized.h"

namespace weir::test {
namespace {

using namespace std::string_literals;

/// Empty, repeated, binary and long lines among ordinary ones.
std::string mixed_lines(int count) {
  std::mt19937 random(1);
  std::string text;
  for (int line = 0; line < count; ++line) {
    if (line % 20'000 == 7) {
      text.append(300'000, 'x');
    } else if (const auto kind = random() % 8; kind == 0) {
      text += "the same again\r";
    } else if (kind == 1) {
      for (auto left = random() % 40; left > 0; --left) {
        const auto byte = static_cast<char>(random());
        text += byte == '\n' ? '\0' : byte;
      }
    } else if (kind > 2) {
      text += fmt::format("Package: größe-{}", line);
    }
    text += '\n';
  }
  return text;
}

TEST_CASE("pub carries the body and every property, and prints the stored id") {
  const Shell shell;
  const std::string confirm = shell.ok(
      "weir queue create orders; weir pub orders --json -H a=1 -H query=x=y --routing-key eu.new "
      "--content-type text/plain --reply-to answers --correlation-id 42",
      "two\nlines\n");
  const std::string id = confirm.substr(0, confirm.find(','));
  CHECK(confirm == id + ",\"duplicate\":false}\n");

  const std::string message = shell.ok("weir peek orders --json");
  CHECK_HAS(message,
            id + R"(,"body":"two\nlines\n","headers":{"a":"1","query":"x=y"},)"
                 R"("routing_key":"eu.new","message_group":"","attempt":1,"publish_time":"2)");
  CHECK_HAS(message,
            R"(Z","content_type":"text/plain","reply_to":"answers","correlation_id":"42"})");
  CHECK(shell.ok("weir sub orders --json --count 1") == message);

  CHECK_HAS(shell.ok("weir pub orders; weir sub orders --json --count 1", "\xff\0"s),
            R"("body_base64":"/wA=")");
}

TEST_CASE("pub --lines keeps every byte but the line ends") {
  const Shell shell;
  shell.ok("weir queue create orders; weir pub orders --lines < /dev/null");
  const std::string input = "\xef\xbb\xbfname\r\n\n\n nul\0byte \n\xff\rlast"s;
  shell.ok("weir pub orders --lines", input);
  CHECK(shell.count("orders", "ready") == 5);
  CHECK(shell.ok("weir sub orders --drain") == input + "\n");
}

TEST_CASE("pub --lines confirms a line while its input is still open") {
  const Shell shell;
  Process pub(shell.aimed(R"(weir queue create orders
    { printf 'first\nsec'; until [ -e go ]; do sleep 0.01; done; echo ond; } |
      weir pub orders --lines --json)"));
  REQUIRE(eventually([&] { return has(pub.out(), "\"duplicate\":false,\"line\":1}\n"); }));
  CHECK(shell.ok("weir peek orders; touch go") == "first\n");
  CHECK(pub.wait().status == 0);
  CHECK(shell.ok("weir peek orders") == "first\nsecond\n");
}

TEST_CASE("a refused line is reported by its number, and the others still go") {
  const Shell shell;
  shell.ok("weir queue create orders --max-message-bytes 10");
  // The fourth line is too large only with its header, so it is the broker that refuses it.
  const Finished pub = shell.run("weir pub orders --lines --json -H a=b",
                                 "one\nmuch too long\nthree\n0123456789\nfive\n");
  CHECK(pub.status == 1);
  CHECK_HAS(pub.err, "line 2: ");
  CHECK_HAS(pub.err, "line 4: ");
  CHECK_HAS(pub.err, "3 of 5 lines were confirmed");
  const std::vector<std::string> confirms = lines_of(pub.out);
  REQUIRE(confirms.size() == 3);
  CHECK_HAS(confirms[2], "\"line\":5}");
  CHECK(shell.ok("weir peek orders") == "one\nthree\nfive\n");

  CHECK(shell.run("weir pub orders", "much too long").status == 1);
}

TEST_CASE("many refusals alike are summarised") {
  const Shell shell;
  const Finished pub = shell.run(
      "weir queue create orders --max-message-bytes 2; seq 999 | weir pub orders --lines");
  CHECK(pub.status == 1);
  CHECK(lines_of(pub.err).size() == 7);
  CHECK_HAS(pub.err, "895 more failed with MESSAGE_TOO_LARGE, from line 105 to line 999");
}

TEST_CASE("an over-long line is skipped without being held in memory") {
  const Shell shell;
  Process pub(shell.aimed(R"(weir queue create orders
    exec weir pub orders --lines --json < <(
      head -c 400M /dev/zero; printf '\nafter\n'; until [ -e go ]; do sleep 0.01; done))"));
  REQUIRE(eventually([&] { return has(pub.out(), "\"line\":2}"); }));
  if (memory_is_measurable) {
    CHECK(pub.peak_resident_bytes() < 200'000'000);
  }
  CHECK(shell.ok("weir peek orders; touch go") == "after\n");
  CHECK(pub.wait().status == 1);
}

TEST_CASE("pub --lines stops by itself when every line is bound to fail") {
  const Shell shell;
  shell.ok("weir topic create unbound");
  const Finished endless = shell.run("weir pub unbound --lines < <(yes)");
  CHECK(endless.status == 1);
  CHECK_HAS(endless.err, "no later line was sent");

  CHECK(shell.run("mkfifo silent; exec 3<>silent; echo one >&3; weir pub unbound --lines < silent")
            .status == 1);
}

TEST_CASE("pub fails if its input cannot be read") {
  const Shell shell;
  shell.ok("weir queue create orders");
  CHECK(shell.run("weir pub orders < .").status == 1);
  CHECK(shell.run("weir pub orders --lines <&-").status == 1);
  CHECK(shell.count("orders", "ready") == 0);
}

TEST_CASE("pub --lines waits for room in a full queue") {
  const Shell shell;
  shell.ok("weir queue create orders --max-messages 50");
  Process pub(shell.aimed("seq 200 | weir pub orders --lines"));
  REQUIRE(eventually([&] { return shell.count("orders", "ready") == 50; }));
  CHECK(shell.ok("weir sub orders --count 200") == numbers(1, 200));
  CHECK(pub.wait().status == 0);
}

TEST_CASE("pub --lines exits 4 if the broker goes for good") {
  Shell shell;
  Process pub(shell.aimed(R"(weir queue create orders
    { echo one; until [ -e go ]; do sleep 0.01; done; echo two; } |
      weir pub orders --lines --json --timeout 3s)"));
  REQUIRE(eventually([&] { return !pub.out().empty(); }));
  shell.broker.kill();
  write_file(shell.folder / "go", "");
  const Finished finished = pub.wait();
  CHECK(finished.status == 4);
  CHECK_HAS(finished.err, "line 2: ");
}

TEST_CASE("lines published through a broker's crash come back byte for byte from each queue") {
  constexpr int line_count = 300'000;
  const std::string input = mixed_lines(line_count);
  Shell shell;
  shell.ok(R"(weir topic create packages
    for queue in left right; do weir queue create $queue; weir topic bind packages $queue; done)");

  // The input's tail is held back, so that the kill cannot come after the last confirm.
  write_file(shell.folder / "head", input.substr(0, input.size() - 1000));
  write_file(shell.folder / "tail", input.substr(input.size() - 1000));
  Process pub(shell.aimed(R"({ cat head; until [ -e go ]; do sleep 0.01; done; cat tail; } |
    weir pub packages --lines --json > confirms)"));
  REQUIRE(eventually([&] {
    std::error_code absent;
    return std::filesystem::file_size(shell.folder / "confirms", absent) > 1'000'000 && !absent;
  }));
  shell.broker.kill();
  write_file(shell.folder / "go", "");
  shell.broker.start();
  const Finished published = pub.wait();
  REQUIRE_MESSAGE(published.status == 0, published.err);
  CHECK(std::stoi(shell.ok("cut -d, -f1 confirms | LC_ALL=C sort -u | wc -l")) == line_count);

  shell.ok("weir sub left --drain | cmp - <(cat head tail)");
  shell.ok("weir sub right --drain > right; cat head tail | cmp - right");
  CHECK(shell.ok("weir peek left; weir peek right").empty());
}

}  // namespace
}  // namespace weir::test
