#include <doctest/doctest.h>
#include <fmt/core.h>

#include <array>

#include "tests/examples/crew.h"
#include "tests/support/sanitized.h"

namespace weir::test {
namespace {

TEST_CASE("five million rows migrate once each in flat memory, while all three are killed") {
  constexpr std::uint64_t row_count = 5'000'000;
  constexpr const char* queue = "migration.rows";
  enum Member : std::uint8_t { reader, writer, broker };

  const Scratch folder;
  const std::string source = folder / "source";
  const std::string target = folder / "target";
  const Finished made =
      run(fmt::format("seq {} | sed 's/$/,{}/' >'{}'", row_count, std::string(71, 'x'), source));
  REQUIRE_MESSAGE(made.status == 0, made.err);
  const auto began = std::chrono::steady_clock::now();

  Crew crew({fmt::format("weir-migration read '{}'", source),
             fmt::format("weir-migration write '{}'", target)});
  Client& client = crew.client();
  std::array<std::size_t, 3> peaks{};
  const auto measure = [&](Member member) {
    peaks[member] = std::max(peaks[member], crew.process(member).peak_resident_bytes());
  };
  const auto kill = [&](Member member) {
    measure(member);
    crew.kill_and_restart(member);
  };
  // A slow machine may take long over millions of rows, so only a standstill fails.
  const auto await_size = [&](std::uint64_t wanted, bool rising) {
    for (std::uint64_t size = crew.size_of(queue); rising ? size < wanted : size > wanted;) {
      const std::uint64_t before = size;
      REQUIRE(eventually([&] {
        size = crew.size_of(queue);
        return size != before;
      }));
    }
  };
  // The bound holds the reader, so that it is still there to be killed and measured.
  const auto fill = [&](std::uint64_t rows, std::uint64_t bound) {
    REQUIRE(client.update_queue(queue, {.max_messages = bound}));
    await_size(rows, true);
  };

  // The writer is held back at first, so that the broker has nearly all the rows at once. Kills
  // come early and late, so that one life of each process sees most of the rows.
  REQUIRE(client.create_queue(queue, {.max_messages = 100'000}));
  REQUIRE(client.pause_queue(queue));
  crew.start();
  fill(20'000, 100'000);
  kill(reader);
  fill(120'000, 200'000);
  kill(broker);
  fill(220'000, 300'000);
  kill(reader);
  constexpr std::uint64_t backlog = 4'800'000;
  fill(backlog, backlog);
  measure(reader);

  // The target would hide a row that was published twice. The count does not.
  const Finished head = run(fmt::format("head -n {} '{}' | wc -c", backlog, source));
  CHECK(crew.value_of("migration.progress", source) + "\n" == head.out);
  CHECK(crew.size_of(queue) == backlog);

  REQUIRE(client.resume_queue(queue));
  for (const auto& [left, victim] :
       {std::pair{4'700'000, writer}, {4'500'000, writer}, {400'000, broker}, {200'000, writer}}) {
    await_size(left, false);
    kill(victim);
  }
  const Finished read = crew.process(reader).wait();
  REQUIRE_MESSAGE(read.status == 0, read.err);
  await_size(0, false);
  measure(writer);
  measure(broker);
  MESSAGE(fmt::format("{} s; peak MiB of reader {}, writer {}, broker {}",
                      (std::chrono::steady_clock::now() - began) / std::chrono::seconds(1),
                      peaks[reader] >> 20, peaks[writer] >> 20, peaks[broker] >> 20));

  const Finished compared = run(fmt::format("tr -d ' ' <'{}' | cmp - '{}'", target, source));
  CHECK_MESSAGE(compared.status == 0, compared.out, compared.err);
  if (memory_is_measurable) {
    // The rows' text alone is 380 MiB.
    CHECK(peaks[reader] < 64 << 20);
    CHECK(peaks[writer] < 64 << 20);
    CHECK(peaks[broker] < 340 << 20);
  }
}

}  // namespace
}  // namespace weir::test
