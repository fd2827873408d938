#pragma once

#include <fmt/core.h>
#include <weir/client.h>

#include <charconv>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>

/// What every example program needs.
namespace program {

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

/// A client of the broker at WEIR_SERVER.
inline weir::Client connect() {
  weir::disable_deadlock_detection();
  weir::ClientOptions options;
  if (const char* server = std::getenv("WEIR_SERVER")) {
    options.servers = {server};
  }
  return weir::Client(options);
}

/// Handles a queue's messages until SIGINT or SIGTERM, and returns the exit status.
inline int work(weir::Client (*open)(), std::string_view queue, weir::SubscribeOptions options,
                weir::Handler handler) {
  // Blocked before the SDK starts its threads, so that only this one takes them.
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGINT);
  sigaddset(&stop_signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);

  options.on_error = [name = options.name](const weir::Error& error) { say(name, error.message); };
  weir::Subscription worker = must(open().subscribe(queue, std::move(options), std::move(handler)));

  const timespec second{.tv_sec = 1};
  while (worker.active() && sigtimedwait(&stop_signals, nullptr, &second) < 0) {
  }
  // Lets a running handler finish, and hands back the messages that it has not started.
  return worker.close() ? 0 : 1;
}

}  // namespace program
