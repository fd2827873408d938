#include <doctest/doctest.h>
#include <fmt/core.h>

#include <map>

#include "tests/examples/crew.h"

namespace weir::test {
namespace {

TEST_CASE("the ledger books each payment once, through repeats, races and kills") {
  constexpr const char* payments = "ledger.payments";
  constexpr const char* receipts = "ledger.receipts";
  constexpr std::size_t stretch = 150;
  const unsigned seed = std::random_device()();
  CAPTURE(seed);
  std::mt19937 random(seed);
  Crew crew({"weir-ledger", "weir-ledger"});
  crew.start();
  crew.await_subscribers(payments, 2);

  // So few accounts keep the handlers racing for them.
  const auto account_of = [](std::size_t id) { return fmt::format("account-{}", id % 7); };
  std::vector<std::uint64_t> amounts;
  Publisher publisher = crew.client().publisher(payments);
  const auto pay = [&](std::size_t id) {
    publisher.send({.body = fmt::format("{} {} {}", id, account_of(id), amounts[id])});
  };
  publisher.send({.body = "no amount"});
  for (const std::size_t victim : crew.victims(3, random)) {
    const std::size_t moment = amounts.size() + 1 + (random() % (stretch / 2));
    for (std::size_t count = 0; count < stretch; ++count) {
      const std::size_t id = amounts.size();
      amounts.push_back(1 + (random() % 1000));
      pay(id);
      // A repeat may race with its original, or come long after it.
      pay(random() % 2 == 0 ? id : random() % amounts.size());
    }
    REQUIRE(publisher.flush());
    REQUIRE(eventually([&] { return crew.size_of(receipts) >= moment; }));
    crew.kill_and_restart(victim);
  }
  REQUIRE(eventually([&] { return crew.size_of(payments) == 0; }));
  CHECK(crew.size_of("ledger.payments.dead") == 1);

  std::vector<int> bookings(amounts.size());
  std::map<std::string, std::uint64_t> totals;
  for (const Delivery& receipt : crew.ready_in(receipts)) {
    const std::size_t id = std::stoul(std::string(receipt.body()));
    ++bookings.at(id);
    const std::uint64_t total = totals[account_of(id)] += amounts[id];
    REQUIRE(receipt.body() == fmt::format("{} {} {}", id, account_of(id), total));
  }
  CHECK(std::ranges::count(bookings, 1) == std::ssize(amounts));
  for (const auto& [account, total] : totals) {
    CHECK(crew.value_of("ledger.balances", account) == std::to_string(total));
  }
}

}  // namespace
}  // namespace weir::test
