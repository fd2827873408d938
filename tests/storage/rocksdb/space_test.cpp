#include "storage/rocksdb/space.h"

#include <doctest/doctest.h>

#include "storage/rocksdb/open.h"
#include "tests/storage/calls.h"
#include "tests/storage/contract.h"
#include "tests/support/eventually.h"
#include "tests/support/small_disk.h"

namespace weir::test {
namespace {

using namespace storage;
using namespace std::chrono_literals;

constexpr std::size_t mebibyte = std::size_t{1} << 20;
constexpr std::size_t gibibyte = std::size_t{1} << 30;

struct Gauged {
  std::filesystem::space_info disk{.capacity = 100 * gibibyte, .available = 50 * gibibyte};
  rocks::SpaceGauge gauge{[this] { return disk; }};
  rocks::SpaceGauge::Clock::time_point now;
};

TEST_CASE_FIXTURE(Gauged, "space is low below 1 GiB, or a tenth of a small disk") {
  const auto low = [&](std::size_t capacity, std::size_t available) {
    disk = {.capacity = capacity, .available = available};
    return gauge.low_after(0, now);
  };
  CHECK_FALSE(low(100 * gibibyte, gibibyte));
  CHECK(low(100 * gibibyte, gibibyte - 1));
  CHECK_FALSE(low(500 * mebibyte, 50 * mebibyte));
  CHECK(low(500 * mebibyte, 50 * mebibyte - 1));
}

TEST_CASE_FIXTURE(Gauged, "the disk is asked again only when its answer may be out of date") {
  REQUIRE_FALSE(gauge.low_after(1000, now));
  disk.available = 0;
  REQUIRE_FALSE(gauge.low_after(40 * mebibyte, now + 10ms));
  SUBCASE("after a while") {
    CHECK(gauge.low_after(1000, now + 2s));
  }
  SUBCASE("after many bytes") {
    CHECK(gauge.low_after(40 * mebibyte, now + 20ms));
  }
  SUBCASE("for an empty batch") {
    CHECK(gauge.low_after(0, now + 20ms));
  }
}

TEST_CASE("on a full disk a commit that would use up the reserve fails, and small ones go on") {
  if (!SmallDisk::available()) {
    MESSAGE("skipped: this system does not let the tests mount a tmpfs");
    return;
  }
  const SmallDisk disk(64 * mebibyte);
  const auto store = must(open_rocksdb(disk.path() / "data"));
  const Owner first(*store);
  first.put("kept", noise(mebibyte, 1), Table::payloads);
  disk.fill();
  CHECK_FALSE(first.commit(putting("huge", noise(20 * mebibyte, 2), Table::payloads)));

  const Owner second(*store);
  CHECK(must(second.commit(putting("small", noise(mebibyte, 3), Table::payloads))).space_low);
  CHECK((second.get("kept", Table::payloads) == noise(mebibyte, 1)));
  CHECK((second.get("small", Table::payloads) == noise(mebibyte, 3)));
}

/// 320 MiB of payloads.
struct Backlog {
  static constexpr std::size_t payloads = 320;

  Backlog() {
    for (std::size_t number = 0; number < payloads; ++number) {
      owner.put(numbered(number), noise(mebibyte, number), Table::payloads);
    }
  }

  template <typename Predicate>
  void erase_if(Predicate erased) const {
    Batch batch;
    for (std::size_t number = 0; number < payloads; ++number) {
      if (erased(number)) {
        batch.erase(Table::payloads, numbered(number));
      }
    }
    must(owner.commit(batch));
  }

  /// Leaves room for the log, its spare and the reserve.
  [[nodiscard]] bool shrinks() const {
    return eventually([&] {
      std::uintmax_t bytes = 0;
      for (const auto& entry : std::filesystem::directory_iterator(folder.path())) {
        std::error_code deleted;
        const auto size = entry.file_size(deleted);
        bytes += deleted ? 0 : size;
      }
      return bytes < 200 * mebibyte;
    });
  }

  Scratch folder;
  std::unique_ptr<Store> store = open_store(folder);
  Owner owner{*store};
};

TEST_CASE_FIXTURE(Backlog, "space comes back with no further writes, even around stragglers") {
  constexpr std::size_t straggler_gap = 20;
  erase_if([](std::size_t number) { return number % straggler_gap != 0; });
  CHECK(shrinks());
  for (std::size_t number = 0; number < payloads; number += straggler_gap) {
    CHECK((owner.get(numbered(number), Table::payloads) == noise(mebibyte, number)));
  }
}

TEST_CASE_FIXTURE(Backlog, "space comes back when the namespace is erased") {
  const Owner bystander(*store, "other");
  bystander.put("key", noise(mebibyte, 1), Table::payloads);
  REQUIRE(erase(*store, "default"));
  CHECK(shrinks());
  CHECK((bystander.get("key", Table::payloads) == noise(mebibyte, 1)));
}

TEST_CASE_FIXTURE(Backlog, "space comes back when a restart follows the drain") {
  erase_if([](std::size_t) { return true; });
  store.reset();
  store = open_store(folder);
  CHECK(shrinks());
}

}  // namespace
}  // namespace weir::test
