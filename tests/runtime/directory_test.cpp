#include "broker/runtime/directory.h"

#include <doctest/doctest.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <atomic>
#include <list>
#include <map>

#include "storage/rocksdb/open.h"
#include "tests/storage/power_cut.h"
#include "tests/support/eventually.h"
#include "tests/support/scratch.h"

namespace weir::runtime {
namespace {

using Names = std::vector<std::string>;
using Outcomes = std::vector<v1::Reason>;
constexpr v1::Reason succeeded = v1::REASON_UNSPECIFIED;

/// A directory of three threads on a disk that can fail. The test's thread is its home.
struct Running {
  Running() {
    spdlog::set_level(spdlog::level::off);
    directory.start();
    until([&] { return directory.serving(); });
  }

  ~Running() {
    disk.release_syncs();
    directory.stop();
    until([&] { return directory.stopped(); });
    directory.join();
    store.reset();
  }

  void until(const std::function<bool()>& condition) {
    CHECK(test::eventually([&] {
      static_cast<void>(directory.home().turn(true));
      return condition();
    }));
  }

  Directory::Done note() {
    return [this](const core::Result<>& result) {
      outcomes.push_back(result ? succeeded : result.error().reason());
    };
  }

  void create(const std::string& name) {
    const std::size_t before = outcomes.size();
    directory.create(name, note());
    until([&] { return outcomes.size() > before; });
  }

  test::Scratch folder;
  test::PowerCut disk{1};
  std::unique_ptr<storage::Store> store = storage::open_rocksdb(folder.path(), disk.env()).value();
  Directory directory{*store, {}, 3, [] {}};
  Outcomes outcomes;
};

/// Makes one queue after another, on the namespace's thread, until it is refused.
class Maker final : public Caller {
 public:
  explicit Maker(std::shared_ptr<Resident> space) : space_(std::move(space)) {
    space_->loop().post([this] {
      id_ = space_->attach(*this);
      make();
    });
  }

  std::atomic<int> made = 0;
  std::atomic<v1::Reason> refusal = succeeded;

 private:
  void make() {
    v1::CreateQueueRequest request;
    request.set_name(std::to_string(made));
    if (const core::Result<> taken = space_->submit(id_, request); !taken) {
      space_->detach(id_);
      refusal = taken.error().reason();
    }
  }

  void on_reply(core::Reply reply) override {
    if (const auto* error = std::get_if<v1::Error>(&reply)) {
      refusal = error->reason();
    } else {
      ++made;
      make();
    }
  }

  std::shared_ptr<Resident> space_;
  core::CallerId id_{};
};

/// Callers must outlive the threads that call them.
struct Makers {
  std::list<Maker> makers;
};
struct Busy : Makers, Running {};

TEST_CASE_FIXTURE(Running, "namespaces are spread evenly, and the default stays at home") {
  for (const char* name : {"a", "b", "c", "x", "y"}) {
    create(name);
  }
  std::map<const Loop*, int> residents;
  for (const std::string& name : directory.names()) {
    ++residents[&directory.find(name).value()->loop()];
  }
  CHECK(residents.size() == 3);
  for (const auto& [loop, count] : residents) {
    CHECK(count == 2);
  }
  CHECK(&directory.find("").value()->loop() == &directory.home());
}

TEST_CASE_FIXTURE(Running, "changes to one name take effect in order") {
  directory.create("a", note());
  directory.create("a", note());
  directory.erase("a", note());
  directory.erase("a", note());
  directory.create("a", note());
  until([&] { return outcomes.size() == 5; });
  CHECK(outcomes == Outcomes{succeeded, succeeded, succeeded, v1::NAMESPACE_NOT_FOUND, succeeded});
  CHECK(directory.names() == Names{"a", "default"});
}

TEST_CASE_FIXTURE(Running, "nobody hears of a creation or a deletion before it is durable") {
  create("old");
  const std::size_t syncs = disk.syncs();
  disk.hold_syncs();
  directory.erase("old", note());
  directory.create("new", note());
  until([&] { return disk.syncs() > syncs; });
  CHECK(outcomes.size() == 1);
  CHECK(directory.names() == Names{"default", "old"});
  CHECK_FALSE(directory.find("new"));
  CHECK(directory.serving());
  disk.release_syncs();
  until([&] { return outcomes.size() == 3; });
  CHECK(directory.names() == Names{"default", "new"});
}

TEST_CASE_FIXTURE(Running, "creating and deleting get past a failed sync") {
  disk.fail_next_sync();
  create("a");
  disk.fail_next_sync();
  directory.erase("a", note());
  until([&] { return outcomes.size() == 2; });
  CHECK(outcomes == Outcomes{succeeded, succeeded});
  CHECK(directory.names() == Names{"default"});
  CHECK_FALSE(directory.fatal_error());
}

TEST_CASE_FIXTURE(Busy, "a deletion ends the callers of its namespace, and a stop all the rest") {
  const Names names{"a", "b", "c", "d"};
  for (const std::string& name : names) {
    create(name);
    makers.emplace_back(directory.find(name).value());
  }
  until([&] { return std::ranges::all_of(makers, [](auto& each) { return each.made > 10; }); });
  directory.erase("a", note());
  until([&] { return makers.front().refusal == v1::NAMESPACE_NOT_FOUND; });
  directory.stop();
  until([&] { return directory.stopped(); });
  CHECK(std::ranges::count_if(makers, [](auto& each) { return each.refusal == v1::SHUTTING_DOWN; }) == 3);
}

}  // namespace
}  // namespace weir::runtime
