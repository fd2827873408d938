#include <doctest/doctest.h>
#include <fmt/core.h>
#include <weir/client.h>

#include <algorithm>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

#include "client/examples/gateway.h"
#include "tests/support/broker.h"
#include "tests/support/eventually.h"

namespace weir::test {
namespace {

constexpr std::uint64_t threshold = 3;

/// A worker from stock stubs, between a real broker and the examples' gateway.
struct Shop {
  Broker broker;
  Client client{{.servers = {broker.address()}}};
  orders::Gateway gateway{"127.0.0.1:0"};
  Scratch stubs;
  std::optional<Process> worker;

  Shop() {
    // An outage may cost an order one attempt. A second would make a dead letter.
    REQUIRE(client.create_queue("orders", {.max_attempts = 2, .backoff = Duration(10)}));
  }

  /// Runs the test case once for each language.
  void start_worker() {
    std::string command;
    SUBCASE("Python") {
      command = fmt::format("python/make-stubs '{0}' && PYTHONPATH='{0}' exec python/worker.py",
                            stubs.path().string());
    }
    SUBCASE("Node") {
      command = "exec node/worker.js";
    }
    worker.emplace(broker.aimed(
        fmt::format("cd '{}' && {} {}", WEIR_EXAMPLES_DIR, command, gateway.address())));
    REQUIRE(eventually([&] { return !said("subscribed as ").empty() || !worker->running(); }));
    REQUIRE_MESSAGE(worker->running(), worker->err());
  }

  /// What follows `words` on each of the worker's lines that has them.
  [[nodiscard]] std::vector<std::string> said(std::string_view words) const {
    std::vector<std::string> rests;
    std::istringstream lines(worker->out());
    for (std::string line; std::getline(lines, line);) {
      if (const std::size_t at = line.find(words); at != std::string::npos) {
        rests.push_back(line.substr(at + words.size()));
      }
    }
    return rests;
  }

  void publish(int count) const {
    REQUIRE(broker.run(fmt::format("seq {} | weir pub orders --lines", count)).status == 0);
  }

  QueueInfo queue() { return client.get_queue("orders").value(); }
  BreakerInfo breaker() { return client.get_circuit("payments").value(); }

  std::uint64_t openings() {
    return std::ranges::count(breaker().transitions, BreakerState::open,
                              &BreakerInfo::Transition::state);
  }

  [[nodiscard]] bool serve_until_acked(std::uint64_t count) {
    return eventually([&] {
      gateway.serve();
      return queue().stats.traffic.acked.total == count;
    });
  }
};

TEST_CASE_FIXTURE(Shop, "a stock worker's breaker opens in an outage, which then costs no order") {
  gateway.take_down();
  publish(12);
  start_worker();

  REQUIRE(eventually([&] { return openings() >= 2; }));
  CHECK_MESSAGE(eventually([&] { return queue().leased == 0; }), "it keeps unstarted orders");
  gateway.bring_up();
  REQUIRE(serve_until_acked(12));

  INFO(worker->out());
  const std::uint64_t failed_probes = openings() - 1;
  CHECK(said("could not charge").size() == threshold + failed_probes);
  CHECK(said("breaker ").back() == "closed");
  CHECK(breaker().state == BreakerState::closed);
  CHECK(gateway.charged() == 12);
  CHECK(queue().stats.dead_lettered.total == 0);
}

TEST_CASE_FIXTURE(Shop, "a stock worker comes back under the same id when the broker does") {
  start_worker();
  broker.crash_and_restart();
  publish(3);

  REQUIRE_MESSAGE(serve_until_acked(3), worker->out(), worker->err());
  const std::vector<std::string> ids = said("subscribed as ");
  REQUIRE(ids.size() == 2);
  CHECK(ids[0] == ids[1]);
}

TEST_CASE_FIXTURE(Shop, "a stock worker ends with the broker's words if its queue is deleted") {
  start_worker();
  REQUIRE(client.delete_queue("orders"));

  const Finished finished = worker->wait();
  CHECK(finished.status == 1);
  CHECK_MESSAGE(finished.err.find("orders") != std::string::npos, finished.err);
}

}  // namespace
}  // namespace weir::test
