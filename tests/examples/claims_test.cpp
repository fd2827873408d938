#include <doctest/doctest.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <random>

#include "tests/support/broker.h"
#include "tests/support/eventually.h"
#include "weir/client.h"

namespace weir::test {
namespace {

constexpr std::uint64_t claim_count = 100'000;
constexpr const char* decided = "claims.decided";

/// The feeder, two verifiers, two approvers and their broker.
class Pipeline {
 public:
  /// The broker is the last.
  static constexpr std::size_t members = 6;

  Pipeline() {
    REQUIRE(client_.create_queue(decided, {.max_messages = 1}));
    for (std::size_t member = 0; member < programs_.size(); ++member) {
      start(member);
    }
  }

  /// Back-pressure holds every stage once so many claims are decided.
  void allow(std::uint64_t decisions) {
    REQUIRE(client_.update_queue(decided, {.max_messages = decisions}));
  }

  /// Zero if the queue is yet to be created.
  std::uint64_t size_of(const char* queue) {
    const Result<QueueInfo> info = client_.get_queue(queue);
    return info ? info->ready + info->leased + info->retrying + info->delayed : 0;
  }

  void kill_and_restart(std::size_t member) {
    Process& victim = member < programs_.size() ? *programs_[member] : broker_.process();
    victim.signal(SIGKILL);
    const Finished finished = victim.wait();
    REQUIRE_MESSAGE(finished.status == 128 + SIGKILL, finished.out, finished.err);
    member < programs_.size() ? start(member) : broker_.start();
  }

  Process& feeder() { return *programs_[0]; }

  /// How many decisions there are on each claim.
  std::vector<int> tally() {
    std::vector<int> decisions(claim_count);
    PeekOptions options{.page_size = 1000};
    do {
      const Result<PeekPage> page = client_.peek(decided, options);
      REQUIRE(page);
      for (const Delivery& decision : page->messages) {
        const std::string_view body = decision.body();
        ++decisions.at(std::stoul(std::string(body.substr(body.find(' ')))) - 1);
      }
      options.page_token = page->next_page_token;
    } while (!options.page_token.empty());
    return decisions;
  }

 private:
  void start(std::size_t member) {
    const std::string program = member == 0  ? fmt::format("feeder {}", claim_count)
                                : member < 3 ? "verifier"
                                             : "approver";
    programs_[member].emplace(broker_.aimed("exec weir-claim-" + program));
  }

  Broker broker_;
  Client client_{{.servers = {broker_.address()}, .timeout = patience}};
  std::array<std::optional<Process>, members - 1> programs_;
};

TEST_CASE("each of 100,000 claims is decided once while workers and the broker are killed") {
  const unsigned seed = std::random_device()();
  CAPTURE(seed);
  std::mt19937 random(seed);
  std::vector<std::size_t> victims(3 * Pipeline::members);
  for (std::size_t turn = 0; turn < victims.size(); ++turn) {
    victims[turn] = turn % Pipeline::members;
  }
  std::ranges::shuffle(victims, random);

  // The pipeline is let through one stretch at a time, and each kill comes at a random point in its
  // stretch. However fast the machine, more is left than the queues hold, so the feeder still runs.
  constexpr std::uint64_t stretch = 5000;
  Pipeline pipeline;
  std::uint64_t allowed = 0;
  for (const std::size_t victim : victims) {
    CAPTURE(victim);
    const std::uint64_t moment = allowed + 1 + (random() % (stretch / 2));
    allowed += stretch;
    pipeline.allow(allowed);
    REQUIRE(eventually([&] { return pipeline.size_of(decided) >= moment; }));
    pipeline.kill_and_restart(victim);
    REQUIRE(pipeline.size_of(decided) < claim_count);
  }
  pipeline.allow(unlimited);

  const Finished fed = pipeline.feeder().wait();
  REQUIRE_MESSAGE(fed.status == 0, fed.out, fed.err);
  CHECK(fed.out.find("of which 0 already") == std::string::npos);
  for (const char* queue : {"claims.submitted", "claims.verified"}) {
    REQUIRE(eventually([&] { return pipeline.size_of(queue) == 0; }));
    CHECK(pipeline.size_of(fmt::format("{}.dead", queue).c_str()) == 0);
  }
  CHECK(pipeline.size_of(decided) == claim_count);
  CHECK(std::ranges::count(pipeline.tally(), 1) == claim_count);
}

}  // namespace
}  // namespace weir::test
