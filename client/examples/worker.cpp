// Charges each order at the payment gateway, until SIGINT or SIGTERM. It has no retry loop and no
// timer: it says what happened, and the broker decides when to try again.

#include <csignal>

#include "gateway.h"
#include "orders.h"

using namespace std::chrono_literals;

int main(int argc, char** argv) {
  if (argc != 3) {
    fmt::print(stderr, "usage: weir-order-worker NAME GATEWAY_HOST:PORT\n");
    return 2;
  }
  const std::string name = argv[1];
  const std::string gateway = argv[2];

  // Blocked before the SDK starts its threads, so that only this one takes them.
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGINT);
  sigaddset(&stop_signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);

  const weir::SubscribeOptions options{
      // Workers that name the same circuit stop together, and send one probe between them.
      .breaker = {.threshold = 3, .trip_timeout = 2s, .circuit = orders::circuit},
      .name = name,
      .on_error = [&](const weir::Error& error) { orders::say(name, error.message); },
      .on_breaker =
          [&](const weir::BreakerInfo& breaker) {
            orders::say(name, fmt::format("breaker {}", weir::to_string(breaker.state)));
          },
  };
  const auto handle = [&](const weir::Delivery& order) {
    if (const std::error_code error = orders::charge(gateway, order.body())) {
      orders::say(name, fmt::format("could not charge {}: {}", order.body(), error.message()));
      return weir::nack("gateway-down", error.message());
    }
    orders::say(name, fmt::format("charged {}", order.body()));
    return weir::ack();
  };

  weir::Client client = orders::connect();
  weir::Subscription worker = orders::must(client.subscribe(orders::queue, options, handle));

  const timespec second{.tv_sec = 1};
  while (worker.active() && sigtimedwait(&stop_signals, nullptr, &second) < 0) {
  }
  // Lets a running handler finish, and hands back the orders that it has not started.
  return worker.close() ? 0 : 1;
}
