#include <algorithm>
#include <cstdlib>
#include <functional>
#include <random>

#include "tests/folder/damaged.h"

namespace weir::test {
namespace {

struct Outcomes {
  int refused = 0;
  int harmless = 0;
};

bool holds_data(const std::string& name) {
  return name.ends_with(".sst") || name.ends_with(".blob") || name.ends_with(".log");
}

void try_damage(const std::string& name, const std::function<void(const Damaged&)>& harm,
                Outcomes& outcomes) {
  const Damaged damaged;
  harm(damaged);
  const auto before = files_in(damaged.data);
  const Finished checked = Damaged::check(damaged.data);
  CHECK((files_in(damaged.data) == before));
  if (checked.status != 0) {
    INFO(checked.out, checked.err);
    CHECK(says(checked.out + checked.err, name));
    const auto salvaged = damaged.salvage();
    auto published = bodies_of(damaged.original.contents);
    // These were acked or deleted, and may be back.
    published.insert(
        {"first urgent", "second urgent", "erased value", "gone" + std::string(300, '.')});
    CHECK(std::ranges::includes(published, bodies_of(salvaged.contents)));
    // The other files only say where the data is.
    CHECK(
        (holds_data(name) || std::ranges::includes(salvaged.contents, damaged.original.contents)));
  }

  const auto served = serve_and_read(damaged.data);
  if (served) {
    ++outcomes.harmless;
    CHECK((*served == damaged.original.contents));
    return;
  }
  ++outcomes.refused;
  CHECK_MESSAGE(says(served.error(), name), served.error());
  CHECK(checked.status == 1);
  // A broker that starts moves its log into tables.
  for (const auto& [kept, bytes] : before) {
    CHECK_MESSAGE((!kept.ends_with(".blob") || read_file(damaged.data / kept) == bytes), kept);
  }
}

TEST_CASE("with any file flipped, cut short or removed, a broker has all its data or names it") {
  const int rounds = std::getenv("WEIR_SOAK") != nullptr ? 8 : 1;
  const unsigned seed = rounds == 1 ? 1 : std::random_device()();
  std::mt19937 random(seed);
  Outcomes outcomes;
  for (const auto& file : Original::get().files) {
    const std::string& name = file.first;
    const std::size_t size = file.second.size();
    INFO(name);
    try_damage(name, [&](const Damaged& damaged) { remove(damaged.data / name); }, outcomes);
    for (int round = 0; round < rounds && size != 0; ++round) {
      const std::size_t offset = random() % size;
      INFO("seed ", seed, ", byte ", offset, " of ", size);
      try_damage(name, [&](const Damaged& damaged) { damaged.flip(name, offset); }, outcomes);
      try_damage(
          name, [&](const Damaged& damaged) { resize_file(damaged.data / name, offset); },
          outcomes);
    }
  }
  MESSAGE(outcomes.refused, " refused, ", outcomes.harmless, " harmless");
  CHECK(outcomes.refused > 10);
  CHECK(outcomes.harmless > 3);
}

TEST_CASE_FIXTURE(Damaged, "files that are not Weir's are left alone") {
  write_file(data / "notes.txt", "mine");
  CHECK((serve_and_read(data).value() == original.contents));
  CHECK(read_file(data / "notes.txt") == "mine");
}

}  // namespace
}  // namespace weir::test
