#include <doctest/doctest.h>

#include <climits>
#include <set>

#include "broker/core/keys.h"
#include "client/src/enums.h"
#include "storage/rocksdb/checksum.h"
#include "storage/rocksdb/log_frame.h"
#include "storage/rocksdb/salvage/files.h"
#include "tests/fuzz/script.h"
#include "tests/fuzz/targets.h"
#include "tests/simulation/audited.h"

namespace weir::fuzz {

TEST_CASE("no fuzzer finds a fault with its own seeds") {
  silence_logs();
  for (const Target& target : targets) {
    int number = 0;
    for (const std::string& seed : target.seeds()) {
      ++number;
      INFO(std::string(target.name), " seed-", number);
      CHECK_NOTHROW(target.run(Input(seed)));
    }
  }
}

TEST_CASE("salvage passes over a commit with a kind of write that Weir never makes") {
  using namespace storage::rocks;
  const std::string commit = std::string("\0\0\0\0\x0d\0\1", 7) + std::string(12, '\0') + '\x09';
  const FrameHead head{.number = 1, .length = 20, .checksum = crc32c(commit)};
  std::size_t damaged_bytes = 0;
  read_log_file(head.encode(0) + commit, 1, 64,
                {.damage = [&](std::size_t from, std::size_t to) { damaged_bytes = to - from; }});
  CHECK(damaged_bytes == 64);
}

TEST_CASE("a record with an empty key is reported, and left out of a salvage") {
  Disk disk;
  disk.records[""] = std::make_shared<const std::string>();
  const simulation::Audited audited(disk, false);
  CHECK(audited.report.faults.size() == 1);
  CHECK_FALSE(audited.mended.records.contains(""));
}

TEST_CASE("the SDK reads a delivery's state without overflow, whatever its number") {
  CHECK(detail::enum_from_proto<int>(INT_MIN) == 0);
  CHECK(detail::enum_from_proto<int>(v1::DELAYED) == 3);
}

TEST_CASE(
    "the fuzzers start from records of every kind, references in every lane and every part of a "
    "bucket") {
  using enum core::keys::Kind;
  std::set<core::keys::Kind> kinds;
  std::set<core::LaneKind> lanes;
  std::set<core::keys::BucketPart> parts;
  for (const auto& [key, value] : busy_opening().disk.records) {
    kinds.insert(core::keys::kind_of(key));
    if (core::keys::kind_of(key) == reference) {
      lanes.insert(core::keys::lane_of_reference(key));
    } else if (core::keys::kind_of(key) == in_bucket) {
      parts.insert(core::keys::spot_in_bucket(key).part);
    }
  }
  for (const auto kind :
       {timeline, counters, queue, topic, binding, backlog, group, job, originals, producer,
        evictions, circuit, reference, holders, expiry, original, schedule, bucket, in_bucket}) {
    INFO("kind ", static_cast<int>(kind));
    CHECK(kinds.contains(kind));
  }
  CHECK(lanes.size() == core::all_lanes.size());
  CHECK(parts.size() == 3);
}

}  // namespace weir::fuzz
