#include <latch>
#include <string_view>
#include <vector>

#include "tests/runtime/running.h"
#include "tests/support/text_proto.h"

namespace weir::test {
namespace {

/// Each step of a long job handles one message.
struct Stepping : Running {
  static constexpr std::size_t messages = 2000;

  Stepping() : Running({.chunk_messages = 1, .step_messages = 1}) {}

  void fill(const std::string& name) {
    create(name);
    ask(name, proto<v1::CreateQueueRequest>("name: 'jobs' settings { transient: true }"));
    ask(name, core::Publish{"jobs", std::vector<std::string_view>(messages, "")});
  }

  const core::Command long_job = proto<v1::CountMessagesRequest>("queue: 'jobs'");
  const core::Command quick = v1::ListQueuesRequest();
};

TEST_CASE_FIXTURE(Stepping, "a long job asks not to wait, and lets commands in between its steps") {
  fill("default");
  runtime::Loop& loop = directory->home();
  const Script& job = send("default", long_job);
  CHECK(loop.turn(false) == core::Duration::zero());
  const Script& other = send("default", quick);
  CHECK(loop.turn(true) == core::Duration::zero());
  CHECK(other.answers == 1);
  CHECK(job.answers == 0);
  while (loop.turn(true) == core::Duration::zero()) {
  }
  CHECK(job.answers == 1);
}

TEST_CASE_FIXTURE(Stepping, "a long job goes on while events never let up") {
  fill("default");
  const Script& job = send("default", long_job);
  while (directory->home().turn(false) == core::Duration::zero()) {
  }
  CHECK(job.answers == 1);
}

TEST_CASE_FIXTURE(Stepping, "a long job on a thread of its own runs to its end unprompted") {
  fill("a");
  ask("a", long_job);
}

TEST_CASE_FIXTURE(Stepping, "a namespace whose thread is held up stalls none on another thread") {
  create("held");
  create("free");
  const auto held = std::make_shared<std::latch>(1);
  directory->find("held").value()->loop().post([held] { held->wait(); });
  for (const char* name : {"free", "default"}) {
    ask(name, proto<v1::CreateQueueRequest>("name: 'jobs'"));
  }
  held->count_down();
}

TEST_CASE_FIXTURE(Running, "an idle namespace asks for no turn") {
  ask("default", proto<v1::CreateQueueRequest>("name: 'jobs'"));
  until([&] { return directory->home().turn(true) == std::chrono::hours(1); });
}

}  // namespace
}  // namespace weir::test
