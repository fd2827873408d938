#include <doctest/doctest.h>

#include <filesystem>

#include "storage/rocksdb/checksum.h"
#include "storage/rocksdb/database.h"
#include "storage/rocksdb/open.h"
#include "tests/storage/calls.h"
#include "tests/storage/contract.h"

namespace weir::test {
namespace {

using namespace storage;
using Path = std::filesystem::path;

/// A folder as `kill -9` leaves it, with one payload in a blob file, and two commits in
/// the log.
struct Killed {
  explicit Killed(const Scratch& other) { copy(other.path(), folder.path()); }
  Killed() {
    const Scratch live;
    auto old = putting("old", noise(50'000, 1), Table::payloads);
    old.put("old", "record");
    auto store = open_store(live);
    const Owner owner(*store);
    must(owner.commit(old));
    store.reset();

    // A store would read, and a read can start a compaction that changes the files being copied.
    auto database = std::make_unique<rocks::Database>(live.path(), *rocksdb::Env::Default());
    const auto batch = putting("new", noise(50'000, 2), Table::payloads);
    const rocks::Database::Part part{owner.ownership.namespace_id, &batch};
    REQUIRE(database->ensure_open());
    REQUIRE(database->write({&part, 1}));
    const auto last = putting("last", noise(5000, 3));
    const rocks::Database::Part last_part{owner.ownership.namespace_id, &last};
    REQUIRE(database->write({&last_part, 1}));
    for (const auto& entry : std::filesystem::directory_iterator(live.path())) {
      // Files that are finished with may be deleted meanwhile.
      std::error_code ignored;
      copy_file(entry.path(), folder / entry.path().filename().string(), ignored);
    }
    database.reset();
    next_log = newest_file(live.path(), ".log");
    next_log_bytes = read_file(next_log);
  }

  [[nodiscard]] Path file(const std::string& part) const {
    return newest_file(folder.path(), part);
  }

  /// Of those that have `part` in their name.
  static Path newest_file(const Path& in, const std::string& part) {
    Path found;
    for (const auto& entry : std::filesystem::directory_iterator(in)) {
      if (entry.path().filename().string().find(part) != std::string::npos &&
          entry.path() > found) {
        found = entry.path();
      }
    }
    REQUIRE(exists(found));
    return found;
  }

  [[nodiscard]] Result<ReadResult> read_all() const {
    return open_rocksdb(folder.path()).and_then([](const auto& store) {
      return acquire(*store).and_then([&](Ownership ownership) {
        return Owner(*store, ownership)
            .read(
                {.keys = {
                     {Table::payloads, "old"}, {Table::payloads, "new"}, {Table::records, "old"}}});
      });
    });
  }

  void check_blamed(const Path& damaged) const {
    const auto result = read_all();
    REQUIRE_MESSAGE(!result, damaged);
    INFO(result.error().message);
    CHECK(result.error().kind == Failure::Kind::damaged);
    CHECK(result.error().message.find(damaged.filename()) != std::string::npos);
  }

  Scratch folder;
  /// The log that the next flush began with.
  Path next_log;
  std::string next_log_bytes;
};

void flip_bit(const Path& file, std::size_t offset) {
  auto bytes = read_file(file);
  bytes.at(offset) ^= 1;
  write_file(file, bytes);
}

TEST_CASE_FIXTURE(Killed, "a folder that was not closed has all its commits") {
  const auto values = must(read_all()).values;
  CHECK((values.at(0) == noise(50'000, 1)));
  CHECK((values.at(1) == noise(50'000, 2)));
  CHECK(values.at(2) == "record");
}

TEST_CASE("a flipped bit is reported as damage, with the file's name") {
  const std::pair<std::string, std::size_t> places[] = {
      {".log", 3},       {".log", 30'000}, {".log", 53'000}, {".blob", 30'000}, {".sst", 10},
      {"MANIFEST-", 20}, {"WEIR", 0},      {"CURRENT", 0},   {"CURRENT", 9}};
  for (const auto& [part, offset] : places) {
    const Killed killed;
    const auto file = killed.file(part);
    flip_bit(file, offset);
    killed.check_blamed(file);
  }
}

TEST_CASE(
    "a log is known to be damaged by its later commits, when its marks never reached the disk") {
  for (const std::size_t offset : {3, 40, 30'000}) {
    const Killed killed;
    resize_file(killed.file("MARKS"), 0);
    flip_bit(killed.file(".log"), offset);
    killed.check_blamed(killed.file(".log"));
  }
}

TEST_CASE_FIXTURE(Killed, "a torn last write is dropped, and the commits before it are kept") {
  resize_file(file("MARKS"), 0);
  flip_bit(file(".log"), 53'000);
  CHECK((must(read_all()).values.at(1) == noise(50'000, 2)));
}

TEST_CASE_FIXTURE(Killed, "damaged marks cost no data") {
  flip_bit(file("MARKS"), 10);
  CHECK((must(read_all()).values.at(1) == noise(50'000, 2)));
}

TEST_CASE("a file that was cut short is reported as damage, with its name") {
  for (const auto* part : {".log", ".blob", ".sst"}) {
    const Killed killed;
    const auto file = killed.file(part);
    resize_file(file, file_size(file) / 2);
    killed.check_blamed(file);
  }
}

TEST_CASE("a file that has gone is reported as damage, with its name") {
  for (const auto* part : {".log", ".blob", ".sst", "MANIFEST-", "CURRENT", "MARKS", "WEIR"}) {
    const Killed killed;
    const auto file = killed.file(part);
    remove(file);
    // An older log that is finished with may still be there.
    write_file(killed.folder / "000001.log", "");
    killed.check_blamed(file);
  }
}

TEST_CASE("a folder that has lost its log is refused, not opened without its latest commits") {
  const Killed killed;
  for (const auto& entry : std::filesystem::directory_iterator(killed.folder.path())) {
    if (entry.path().extension() == ".log") {
      remove(entry.path());
    }
  }
  const auto store = open_rocksdb(killed.folder.path());
  REQUIRE_FALSE(store);
  CHECK(store.error().message.find(".log") != std::string::npos);
}

TEST_CASE_FIXTURE(Killed, "the older of two logs is missed when it has gone") {
  const Path older = file(".log");
  write_file(folder.path() / next_log.filename(), next_log_bytes);
  REQUIRE(file(".log") != older);
  SUBCASE("and not before") {
    CHECK((must(read_all()).values.at(1) == noise(50'000, 2)));
  }
  SUBCASE("with no marks to tell") {
    resize_file(file("MARKS"), 0);
    remove(older);
    check_blamed(older);
  }
}

TEST_CASE("a manifest cut short anywhere is refused with nothing deleted, or costs no data") {
  const Killed killed;
  must(killed.read_all());
  const Path manifest = killed.file("MANIFEST-").filename();
  const Path blob = killed.file(".blob").filename();
  int refusals = 0;
  for (std::size_t size = 0; size < file_size(killed.folder.path() / manifest); size += 23) {
    CAPTURE(size);
    const Killed cut(killed.folder);
    resize_file(cut.folder.path() / manifest, size);
    if (const auto result = cut.read_all()) {
      CHECK((result->values == must(Killed(killed.folder).read_all()).values));
    } else {
      ++refusals;
      CHECK(result.error().kind == Failure::Kind::damaged);
      CHECK(exists(cut.folder.path() / blob));
    }
  }
  CHECK(refusals > 10);
}

TEST_CASE("the checksum that RocksDB is given is CRC32C, whole or in pieces") {
  CHECK(rocks::crc32c("123456789") == 0xe3069283);
  CHECK(rocks::crc32c("6789", rocks::crc32c("12345")) == 0xe3069283);
}

}  // namespace
}  // namespace weir::test
