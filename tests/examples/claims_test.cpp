#include <doctest/doctest.h>
#include <fmt/core.h>

#include "tests/examples/crew.h"

namespace weir::test {
namespace {

TEST_CASE("each of 100,000 claims is decided once while workers and the broker are killed") {
  constexpr std::uint64_t claim_count = 100'000;
  constexpr const char* decided = "claims.decided";
  const unsigned seed = std::random_device()();
  CAPTURE(seed);
  std::mt19937 random(seed);

  Crew crew({fmt::format("weir-claim-feeder {}", claim_count), "weir-claim-verifier",
             "weir-claim-verifier", "weir-claim-approver", "weir-claim-approver"});
  // Back-pressure holds every stage once this queue is full.
  REQUIRE(crew.client().create_queue(decided, {.max_messages = 1}));
  crew.start();

  // The pipeline is let through one stretch at a time, and each kill comes at a random point in its
  // stretch. However fast the machine, more is left than the queues hold, so the feeder still runs.
  constexpr std::uint64_t stretch = 5000;
  std::uint64_t allowed = 0;
  for (const std::size_t victim : crew.victims(3, random)) {
    CAPTURE(victim);
    const std::uint64_t moment = allowed + 1 + (random() % (stretch / 2));
    allowed += stretch;
    REQUIRE(crew.client().update_queue(decided, {.max_messages = allowed}));
    REQUIRE(eventually([&] { return crew.size_of(decided) >= moment; }));
    crew.kill_and_restart(victim);
    REQUIRE(crew.size_of(decided) < claim_count);
  }
  REQUIRE(crew.client().update_queue(decided, {.max_messages = unlimited}));

  const Finished fed = crew.process(0).wait();
  REQUIRE_MESSAGE(fed.status == 0, fed.out, fed.err);
  CHECK(fed.out.find("of which 0 already") == std::string::npos);
  for (const char* queue : {"claims.submitted", "claims.verified"}) {
    REQUIRE(eventually([&] { return crew.size_of(queue) == 0; }));
    CHECK(crew.size_of(fmt::format("{}.dead", queue)) == 0);
  }
  CHECK(crew.size_of(decided) == claim_count);
  std::vector<int> decisions(claim_count);
  for (const Delivery& decision : crew.ready_in(decided)) {
    const std::string_view body = decision.body();
    ++decisions.at(std::stoul(std::string(body.substr(body.find(' ')))) - 1);
  }
  CHECK(std::ranges::count(decisions, 1) == claim_count);
}

}  // namespace
}  // namespace weir::test
