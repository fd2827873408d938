#include <doctest/doctest.h>

#include "storage/rocksdb/open.h"
#include "tests/storage/calls.h"
#include "tests/storage/power_cut.h"
#include "tests/support/eventually.h"
#include "tests/support/scratch.h"

namespace weir::test {
namespace {

using namespace storage;

struct FaultyDisk {
  explicit FaultyDisk(std::uint64_t seed = 0) : disk(seed) {}
  ~FaultyDisk() { disk.release_syncs(); }

  /// Returns while the commit thread is stuck in this commit's sync.
  [[nodiscard]] auto stuck_commit(Batch batch) {
    disk.hold_syncs();
    const auto before = disk.syncs();
    auto answer = owner.send(std::move(batch));
    REQUIRE(eventually([&] { return disk.syncs() > before; }));
    return answer;
  }

  Scratch folder;
  PowerCut disk;
  std::unique_ptr<Store> store = must(open_rocksdb(folder.path(), disk.env()));
  Owner owner{*store};
};

TEST_CASE_FIXTURE(FaultyDisk, "a read neither waits for a sync nor sees what is being synced") {
  owner.put("key", "durable");
  auto answer = stuck_commit(putting("key", "pending"));
  CHECK(owner.get("key") == "durable");
  disk.release_syncs();
  CHECK(answer.get());
  CHECK(owner.get("key") == "pending");
}

TEST_CASE_FIXTURE(FaultyDisk, "commits that wait together share one sync") {
  const Owner other(*store, "other");
  auto first = stuck_commit(putting("key", "first"));
  const auto before = disk.syncs();
  auto second = owner.send(putting("key", "second"));
  auto third = other.send(putting("key", "third"));
  disk.release_syncs();
  CHECK(first.get());
  CHECK(second.get());
  CHECK(third.get());
  CHECK(disk.syncs() == before + 1);
}

TEST_CASE_FIXTURE(FaultyDisk, "an empty batch writes nothing") {
  disk.cut();
  CHECK(owner.commit({}));
}

TEST_CASE_FIXTURE(FaultyDisk, "after a failed commit its owner's commits fail until it acquires") {
  const Owner bystander(*store, "bystander");
  owner.put("before", "value");
  disk.fail_next_sync();
  CHECK(failed_as(owner.commit(putting("failed", "value")), Failure::Kind::unknown));
  CHECK(failed_as(owner.commit(putting("after", "value")), Failure::Kind::unknown));

  // This mends the database, but must not let the owner write past its gap.
  REQUIRE(acquire(*store, "other"));
  CHECK(failed_as(owner.commit(putting("after", "value")), Failure::Kind::unknown));
  CHECK(failed_as(owner.commit({}), Failure::Kind::unknown));
  CHECK(bystander.commit(putting("key", "value")));

  const Owner successor(*store);
  CHECK(successor.get("before") == "value");
  CHECK(successor.get("after") == std::nullopt);
  CHECK(successor.commit(putting("after", "value")));
}

TEST_CASE("the outcome of a failed commit that the next owner reads survives a power cut") {
  for (std::uint64_t seed = 0; seed < 3; ++seed) {
    CAPTURE(seed);
    FaultyDisk faulty(seed);
    faulty.disk.fail_next_sync();
    REQUIRE_FALSE(faulty.owner.commit(putting("failed", noise(5000, seed))));
    const auto outcome = Owner(*faulty.store).get("failed");
    faulty.disk.cut();
    REQUIRE_FALSE(acquire(*faulty.store));
    faulty.store.reset();
    faulty.disk.restore();
    CHECK((Owner(*must(open_rocksdb(faulty.folder.path()))).get("failed") == outcome));
  }
}

TEST_CASE_FIXTURE(FaultyDisk,
                  "while the disk is broken calls fail, and afterwards acquiring mends") {
  owner.put("key", "value");
  disk.cut();
  CHECK(failed_as(owner.commit(putting("key", "lost")), Failure::Kind::unknown));
  CHECK(failed_as(acquire(*store), Failure::Kind::unknown));
  CHECK(failed_as(owner.read({.keys = {{Table::records, "key"}}}), Failure::Kind::unknown));
  disk.cut_after(1'000'000);
  CHECK(Owner(*store).get("key") == "value");
}

TEST_CASE_FIXTURE(FaultyDisk, "a failure to start the next log is mended like any other") {
  // This fills the memtable, so the next commit starts a log.
  owner.put("large", std::string(std::size_t{70} << 20, 'x'), Table::payloads);
  disk.cut();
  CHECK(failed_as(owner.commit(putting("key", "lost")), Failure::Kind::unknown));
  disk.cut_after(1'000'000);
  CHECK(Owner(*store).get("large", Table::payloads).has_value());
}

}  // namespace
}  // namespace weir::test
