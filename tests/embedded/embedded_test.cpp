#include <doctest/doctest.h>
#include <fmt/core.h>
#include <grpc/support/log.h>
#include <spdlog/sinks/ringbuffer_sink.h>
#include <spdlog/spdlog.h>
#include <weir/embedded.h>

#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <atomic>
#include <csignal>
#include <future>

#include "tests/support/eventually.h"
#include "tests/support/process.h"
#include "tests/support/says.h"

namespace weir::test {
namespace {

using asio::ip::tcp;
using doctest::Contains;
using embedded::Broker;

tcp::endpoint endpoint_of(const Broker& broker) {
  const std::string port = broker.address().substr(broker.address().find(':') + 1);
  return {asio::ip::address_v4::loopback(), static_cast<std::uint16_t>(std::stoi(port))};
}

std::string only_body(const Broker& broker) {
  const PeekPage page = broker.client().peek("orders").value();
  REQUIRE(page.messages.size() == 1);
  return std::string(page.messages.front().body());
}

void publish_one(const Broker& broker, const std::string& body) {
  Client client = broker.client();
  REQUIRE(client.create_queue("orders"));
  REQUIRE(client.publish("orders", {.body = body}));
}

std::vector<void (*)(int)> signal_handlers() {
  std::vector<void (*)(int)> handlers;
  for (int number = 1; number <= SIGSYS; ++number) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    handlers.push_back(action.sa_handler);
  }
  return handlers;
}

Finished run_alone(std::string_view test_case, std::string_view environment = {}) {
  return run(
      fmt::format("{} weir-embedded-tests --minimal --test-case='{}'", environment, test_case));
}

TEST_CASE("one line gives a broker that serves the SDK and other programs") {
  const Broker broker;
  REQUIRE(broker.client().create_namespace("shop"));
  REQUIRE(broker.client({.namespace_name = "shop"}).create_queue("carts"));
  CHECK(broker.client().list_queues().value().empty());
  publish_one(broker, "hello");
  CHECK(run(fmt::format("WEIR_SERVER={} weir sub orders --count 1", broker.address())).out ==
        "hello\n");
}

TEST_CASE("it prints nothing, and leaves no temporary files") {
  const Scratch temporary;
  const Finished finished = run_alone("one line*", "TMPDIR=" + temporary.path().string());
  CHECK(finished.status == 0);
  CHECK(finished.out == "");
  CHECK(finished.err == "");
  CHECK(is_empty(temporary.path()));
}

TEST_CASE("a restart keeps the port and what was stored, and a subscriber rides it out") {
  Broker broker;
  publish_one(broker, "kept");
  Client client = broker.client();
  REQUIRE(client.create_queue("work"));
  std::atomic<bool> handled = false;
  const auto worker = client.subscribe("work", {}, [&](const Delivery&) {
    handled = true;
    return ack();
  });
  REQUIRE(worker);

  broker.stop();
  broker.stop();
  CHECK_FALSE(broker.client({.timeout = Duration(50)}).health());
  auto waiting = std::async(std::launch::async, [&] { return client.publish("work", {}); });
  broker.start();
  broker.start();
  CHECK(waiting.get());
  CHECK(eventually([&] { return handled.load(); }));
  CHECK(only_body(broker) == "kept");
}

TEST_CASE("a folder that is given is kept, and serves the next broker") {
  const Scratch scratch;
  const embedded::Options options{.data = scratch / "new/data"};
  publish_one(Broker(options), "kept");
  CHECK(says(run("weir check " + options.data.string()).out, "is sound, with 1 message"));
  CHECK(only_body(Broker(options)) == "kept");
}

TEST_CASE("several start at once, share nothing, and outlive each other") {
  std::vector<std::future<Broker>> starting(4);
  for (auto& each : starting) {
    each = std::async(std::launch::async, [] { return Broker(); });
  }
  std::vector<Broker> brokers;
  for (auto& each : starting) {
    const Broker& broker = brokers.emplace_back(each.get());
    publish_one(broker, broker.address());
  }
  const std::filesystem::path gone = brokers.front().data();
  brokers.erase(brokers.begin());
  CHECK_FALSE(exists(gone));
  for (const Broker& broker : brokers) {
    CHECK(only_body(broker) == broker.address());
  }
}

TEST_CASE("a broker that cannot start throws the cause") {
  Broker broker;
  CHECK_THROWS_WITH_AS(Broker({.data = broker.data()}), Contains("in use by another broker"),
                       std::runtime_error);

  const Scratch other;
  write_file(other / "notes.txt", "mine");
  CHECK_THROWS_WITH(Broker({.data = other.path()}), Contains("is not a Weir data folder"));
  CHECK(read_file(other / "notes.txt") == "mine");

  const Finished homeless = run_alone("one line*", "TMPDIR=" + (other / "missing").string());
  CHECK_MESSAGE(says(homeless.out, "set TMPDIR or Options::data"), homeless.out);
}

TEST_CASE("a stopped broker holds its port, and starts once a program that forced it has gone") {
  Broker broker;
  broker.stop();
  asio::io_context context;
  CHECK_THROWS(tcp::acceptor(context, endpoint_of(broker), false));
  tcp::acceptor intruder(context, endpoint_of(broker), true);
  CHECK_THROWS_WITH(broker.start(), Contains("another program listens on 127.0.0.1:"));
  intruder.close();
  broker.start();
  CHECK(broker.client().health());
}

TEST_CASE("the program keeps its own logs and signals") {
  static std::atomic<bool> grpc_line_came = false;
  gpr_set_log_function([](gpr_log_func_args*) { grpc_line_came = true; });
  const auto sink = std::make_shared<spdlog::sinks::ringbuffer_sink_mt>(10);
  spdlog::set_default_logger(std::make_shared<spdlog::logger>("weir", sink));
  const auto handlers = signal_handlers();

  const Broker broker;
  REQUIRE(broker.client().create_namespace("shop"));
  spdlog::info("mine");
  CHECK(sink->last_raw().size() == 1);
  gpr_log(GPR_ERROR, "mine");
  CHECK(grpc_line_came);
  gpr_set_log_function(nullptr);
  CHECK((signal_handlers() == handlers));
}

}  // namespace
}  // namespace weir::test
