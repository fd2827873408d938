#pragma once

#include "program.h"

/// What the programs of the order pipeline agree on.
namespace orders {

using namespace std::chrono_literals;

inline constexpr const char* queue = "orders";
inline constexpr const char* circuit = "payments";

/// Each program creates the queue, so any may start first.
inline weir::Client connect() {
  weir::Client client = program::connect();
  // So few attempts, so close together, would not outlast an outage without the breaker.
  program::must(
      client.create_queue(queue, {.max_attempts = 3, .backoff = 200ms, .max_backoff = 1s}));
  return client;
}

}  // namespace orders
