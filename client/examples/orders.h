#pragma once

#include <fmt/core.h>
#include <weir/client.h>

#include <charconv>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string_view>

/// What the programs of the order pipeline agree on.
namespace orders {

using namespace std::chrono_literals;

inline constexpr const char* queue = "orders";
inline constexpr const char* circuit = "payments";

/// Prints a line at once, since several programs share the terminal.
inline void say(std::string_view who, std::string_view what) {
  fmt::print("{:<9} {}\n", who, what);
  static_cast<void>(std::fflush(stdout));
}

/// The result's value. An error ends the program.
template <typename T>
T must(weir::Result<T> result) {
  if (!result) {
    fmt::print(stderr, "{}\n", result.error().message);
    std::_Exit(1);
  }
  return std::move(*result);
}

/// Zero unless all of `text` is a number.
inline unsigned number(std::string_view text) {
  unsigned value = 0;
  return std::from_chars(text.begin(), text.end(), value).ptr == text.end() ? value : 0;
}

/// A client of the broker at WEIR_SERVER. Each program creates the queue, so any may start first.
inline weir::Client connect() {
  weir::disable_deadlock_detection();
  weir::ClientOptions options;
  if (const char* server = std::getenv("WEIR_SERVER")) {
    options.servers = {server};
  }
  weir::Client client(options);
  // So few attempts, so close together, would not outlast an outage without the breaker.
  must(client.create_queue(queue, {.max_attempts = 3, .backoff = 200ms, .max_backoff = 1s}));
  return client;
}

}  // namespace orders
