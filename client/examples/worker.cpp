// Charges each order at the payment gateway, until SIGINT or SIGTERM. It has no retry loop and no
// timer: it says what happened, and the broker decides when to try again.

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

  const weir::SubscribeOptions options{
      // Workers that name the same circuit stop together, and send one probe between them.
      .breaker = {.threshold = 3, .trip_timeout = 2s, .circuit = orders::circuit},
      .name = name,
      .on_breaker =
          [&](const weir::BreakerInfo& breaker) {
            program::say(name, fmt::format("breaker {}", weir::to_string(breaker.state)));
          },
  };
  const auto handle = [&](const weir::Delivery& order) {
    if (const std::error_code error = orders::charge(gateway, order.body())) {
      program::say(name, fmt::format("could not charge {}: {}", order.body(), error.message()));
      return weir::nack("gateway-down", error.message());
    }
    program::say(name, fmt::format("charged {}", order.body()));
    return weir::ack();
  };
  return program::work(orders::connect, orders::queue, options, handle);
}
