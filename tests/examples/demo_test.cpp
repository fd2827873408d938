#include <doctest/doctest.h>
#include <fmt/core.h>

#include <csignal>
#include <filesystem>
#include <regex>

#include "tests/support/broker.h"
#include "tests/support/eventually.h"

namespace weir::test {
namespace {

bool has(const std::string& text, const std::string& pattern) {
  return std::regex_search(text, std::regex(pattern));
}

/// The demo, with a TMPDIR of its own.
class Demo {
 public:
  Process& process() { return process_; }

  [[nodiscard]] bool left_a_folder() const { return !std::filesystem::is_empty(scratch_.path()); }

  /// It leads the process group of all that it starts.
  [[nodiscard]] pid_t group() const { return std::stoi(read_file(notes_ / "pid")); }

 private:
  Scratch scratch_;
  Scratch notes_;
  Process process_{fmt::format("echo $$ >'{}'; TMPDIR='{}' exec env --default-signal '{}/demo'",
                               (notes_ / "pid").string(), scratch_.path().string(),
                               WEIR_EXAMPLES_DIR)};
};

TEST_CASE("the demo rides out its outage, and leaves nothing behind") {
  Demo demo;
  const Finished finished = demo.process().wait();

  INFO(finished.out, finished.err);
  CHECK(finished.status == 0);
  std::size_t reached = 0;
  for (const char* event : {"charged order", "GOING DOWN", "could not charge", "breaker open",
                            "BACK UP", "charged order", "From the broker"}) {
    reached = finished.out.find(event, reached);
    CHECK_MESSAGE(reached != std::string::npos, std::string(event));
  }
  CHECK(has(finished.out, "breaker half_open"));
  CHECK(has(finished.out, "orders processed +24 "));
  CHECK(has(finished.out, "calls made to the dead gateway +[1-9] "));
  CHECK(has(finished.out, "most attempts spent by an order +1 "));
  CHECK(has(finished.out, "dead letters +0 "));
  CHECK(has(finished.out, "breaker +closed  ok"));
  CHECK_FALSE(demo.left_a_folder());
  CHECK(kill(-demo.group(), 0) == -1);
}

TEST_CASE("an interrupted demo leaves nothing behind") {
  Demo demo;
  REQUIRE(eventually([&] { return has(demo.process().out(), "charged order"); }));
  REQUIRE(demo.left_a_folder());

  SUBCASE("by Ctrl-C, which reaches every process") {
    kill(-demo.group(), SIGINT);
    CHECK(demo.process().wait().status == 128 + SIGINT);
  }
  SUBCASE("by SIGTERM to the script alone") {
    demo.process().signal(SIGTERM);
    CHECK(demo.process().wait().status == 128 + SIGTERM);
  }
  CHECK_FALSE(demo.left_a_folder());
  CHECK(kill(-demo.group(), 0) == -1);
}

TEST_CASE("the demo's verdict is failure if orders are dead-lettered") {
  const Broker broker;
  Process story(broker.aimed("exec weir-order-story 127.0.0.1:0 4"));
  REQUIRE(eventually([&] { return has(story.out(), "taking payments"); }));

  REQUIRE(broker.run("seq 4 | weir pub orders --lines").status == 0);
  broker.run("weir sub orders --count 4 --exec 'exit 65'");

  const Finished finished = story.wait();
  INFO(finished.out, finished.err);
  CHECK(finished.status == 1);
  CHECK(has(finished.out, "orders processed +0  WRONG"));
  CHECK(has(finished.out, "dead letters +4  WRONG"));
}

}  // namespace
}  // namespace weir::test
