#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "tests/runtime/running.h"
#include "tests/storage/calls.h"
#include "tests/support/text_proto.h"

namespace weir::test {
namespace {

using Names = std::vector<std::string>;
using Outcomes = std::vector<v1::Reason>;

/// In each of its namespaces a caller makes one queue after another.
struct Busy : Running {
  Busy() {
    for (const std::string& name : names) {
      create(name);
    }
    for (const std::string& name : names) {
      play(name, [](int answers) -> core::Command {
        return proto<v1::CreateQueueRequest>(fmt::format("name: '{}'", answers));
      });
    }
    until(
        [&] { return std::ranges::all_of(scripts, [](auto& each) { return each.answers > 10; }); });
  }

  [[nodiscard]] auto refused(v1::Reason reason) const {
    return std::ranges::count_if(scripts,
                                 [&](const Script& each) { return each.refusal == reason; });
  }

  const Names names{"a", "b", "c", "default"};
};

TEST_CASE_FIXTURE(Running, "the default has home to itself, and the rest are spread evenly") {
  for (const char* name : {"a", "b", "c", "x", "y", "z"}) {
    create(name);
  }
  std::map<const runtime::Loop*, int> residents;
  for (const std::string& name : directory->names()) {
    ++residents[&directory->find(name).value()->loop()];
  }
  CHECK(residents.size() == 3);
  for (const auto& [loop, count] : residents) {
    CHECK(count == (loop == &directory->home() ? 1 : 3));
  }
  CHECK(&directory->find("").value()->loop() == &directory->home());
}

TEST_CASE_FIXTURE(Running, "changes to one name take effect in order") {
  directory->create("a", note());
  directory->create("a", note());
  directory->erase("a", note());
  directory->erase("a", note());
  directory->create("a", note());
  until([&] { return outcomes.size() == 5; });
  CHECK(outcomes == Outcomes{succeeded, succeeded, succeeded, v1::NAMESPACE_NOT_FOUND, succeeded});
  CHECK(directory->names() == Names{"a", "default"});
}

TEST_CASE_FIXTURE(Running, "nobody hears of a creation or a deletion before it is durable") {
  create("old");
  const std::size_t syncs = disk.syncs();
  disk.hold_syncs();
  directory->erase("old", note());
  directory->create("new", note());
  until([&] { return disk.syncs() > syncs; });
  CHECK(outcomes.size() == 1);
  CHECK(directory->names() == Names{"default", "old"});
  CHECK_FALSE(directory->find("new"));
  CHECK(directory->serving());
  disk.release_syncs();
  until([&] { return outcomes.size() == 3; });
  CHECK(directory->names() == Names{"default", "new"});
}

TEST_CASE_FIXTURE(Running, "creating and deleting get past a failed sync") {
  disk.fail_next_sync();
  create("a");
  disk.fail_next_sync();
  directory->erase("a", note());
  until([&] { return outcomes.size() == 2; });
  CHECK(outcomes == Outcomes{succeeded, succeeded});
  CHECK(directory->names() == Names{"default"});
  CHECK_FALSE(directory->fatal_error());
}

TEST_CASE_FIXTURE(Running, "a stop answers the changes that are under way") {
  disk.hold_syncs();
  directory->create("a", note());
  directory->erase("a", note());
  directory->stop();
  until([&] { return directory->stopped(); });
  CHECK(outcomes == Outcomes{v1::SHUTTING_DOWN, v1::SHUTTING_DOWN});
}

TEST_CASE_FIXTURE(Running, "after a start, a message expires in a namespace that nobody calls") {
  create("a");
  ask("a", proto<v1::CreateQueueRequest>("name: 'jobs' settings { ttl { seconds: 1 } }"));
  ask("a", core::Publish{"jobs", {""}});
  stop();
  start();
  // The dead-letter queue is made when it is first needed. Ids count from the default's, which
  // is 1.
  const Owner stored(*store, storage::Ownership{.namespace_id = 2});
  until([&] {
    return std::ranges::any_of(
        stored.read({.range = core::Core::range_to_load()})->page,
        [](const storage::Record& each) { return each.key.ends_with("jobs.dead"); });
  });
}

TEST_CASE_FIXTURE(Busy, "a deletion ends the callers of its namespace, and a stop all the rest") {
  directory->erase("a", note());
  until([&] { return scripts.front().refusal == v1::NAMESPACE_NOT_FOUND; });
  directory->stop();
  until([&] { return directory->stopped(); });
  CHECK(refused(v1::SHUTTING_DOWN) == 3);
}

TEST_CASE_FIXTURE(Busy, "after a failed sync every namespace serves again") {
  disk.fail_next_sync();
  until([&] { return refused(v1::STORAGE_UNAVAILABLE) > 0; });
  // The failure reaches each namespace in its own time, so callers try again as a client would.
  for (const std::string& name : names) {
    const Script* attempt = nullptr;
    until([&] {
      if (attempt == nullptr || attempt->refusal == v1::STORAGE_UNAVAILABLE) {
        attempt = &send(name, proto<v1::CreateQueueRequest>("name: 'after'"));
      }
      return attempt->answers == 1;
    });
    ask(name, proto<v1::GetQueueRequest>("name: '10'"));
  }
  until([&] { return directory->serving(); });
  CHECK_FALSE(directory->fatal_error());
}

}  // namespace
}  // namespace weir::test
