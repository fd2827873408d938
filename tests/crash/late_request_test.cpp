#include <doctest/doctest.h>
#include <weir/client.h>

#include <functional>
#include <future>
#include <optional>
#include <string>

#include "tests/support/broker.h"
#include "tests/support/eventually.h"
#include "tests/support/relay.h"

namespace weir::crash {
namespace {

using namespace std::chrono_literals;

/// Sends one message to "jobs", and gives the reason if that fails.
using Send = std::function<std::string(Client&)>;

/// What a sender is told of a message whose first try is held up on a broken connection, and is
/// stored only after its resends have met a full queue. Empty if the machine was too slow for that.
std::optional<std::string> told_of_late_message(const Send& send) {
  const test::Broker broker;
  test::Relay relay(broker.address());
  Client direct({.servers = {broker.address()}, .timeout = test::patience});
  Client hasty({.servers = {relay.address()}, .timeout = 700ms});
  REQUIRE(direct.create_queue("jobs", {.max_messages = 1}));
  if (!send(hasty).empty()) {
    return {};
  }
  relay.hold_requests();
  auto sending = std::async(std::launch::async, send, std::ref(hasty));
  sending.wait_for(100ms);
  relay.cut_off_held_clients();
  const std::string reason = sending.get();

  REQUIRE(direct.update_queue("jobs", {.max_messages = 2}));
  relay.deliver_held_requests();
  const bool stored = test::eventually([&] { return direct.get_queue("jobs")->ready == 2; }, 2s);
  return stored ? std::optional(reason) : std::nullopt;
}

TEST_CASE("a message that may yet arrive on a broken connection is not reported as refused") {
  const auto reason_of = [](const auto& result) { return result ? "" : result.error().reason; };
  Send send;
  SUBCASE("in a publish") {
    send = [&](Client& client) { return reason_of(client.publish("jobs", {})); };
  }
  SUBCASE("in a transaction") {
    send = [&](Client& client) { return reason_of(client.transact({}, {{"jobs"}})); };
  }
  std::optional<std::string> reason;
  REQUIRE(test::eventually([&] { return (reason = told_of_late_message(send)).has_value(); }));
  CHECK(*reason == "OUTCOME_UNKNOWN");
}

}  // namespace
}  // namespace weir::crash
