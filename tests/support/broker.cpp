#include "tests/support/broker.h"

#include <fmt/core.h>
#include <unistd.h>

#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <atomic>
#include <csignal>
#include <stdexcept>
#include <utility>

#include "tests/support/eventually.h"

namespace weir::test {

std::string free_address() {
  // Test programs that run at once start far apart.
  static std::atomic<unsigned> next = static_cast<unsigned>(getpid()) * 211;
  asio::io_context context;
  while (true) {
    const auto port = static_cast<unsigned short>(10'000 + (next++ % 20'000));
    asio::ip::tcp::acceptor probe(context, asio::ip::tcp::v4());
    std::error_code taken;
    if (!probe.bind({asio::ip::address_v4::loopback(), port}, taken)) {
      return fmt::format("127.0.0.1:{}", port);
    }
  }
}

Broker::Broker(std::string flags, std::filesystem::path data)
    : flags_(std::move(flags)),
      data_(data.empty() ? scratch_ / "data" : std::move(data)),
      address_(free_address()) {
  start();
}

void Broker::start() {
  process_.emplace(
      fmt::format("exec weir serve --data '{}' --listen {} {}", data().string(), address_, flags_));
  const auto serving = [&] {
    return process_->out().find("serving gRPC on " + address_) != std::string::npos;
  };
  if (!eventually([&] { return serving() || !process_->running(); }) || !serving()) {
    throw std::runtime_error("the broker did not start: " + process_->err());
  }
}

void Broker::kill() {
  process_->signal(SIGKILL);
  process_->wait();
}

Finished Broker::stop() {
  process_->signal(SIGTERM);
  return process_->wait();
}

void Broker::crash_and_restart() {
  kill();
  start();
}

void Broker::freeze() {
  process_->signal(SIGSTOP);
}

void Broker::thaw() {
  process_->signal(SIGCONT);
}

std::string Broker::aimed(const std::string& command) const {
  return fmt::format("export WEIR_SERVER={}\n{}", address_, command);
}

Finished Broker::run(const std::string& command, std::string_view input) const {
  return test::run(aimed(command), input);
}

}  // namespace weir::test
