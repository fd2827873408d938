#pragma once

#include <fmt/core.h>
#include <weir/client.h>

#include <algorithm>
#include <charconv>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <type_traits>
#include <vector>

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
  if constexpr (!std::is_void_v<T>) {
    return std::move(*result);
  }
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

/// The outcome for a handler whose own call to the broker failed.
inline weir::Outcome retry(const weir::Error& error) {
  return weir::nack(error.reason, error.message);
}

/// Subscriptions that end together. Make it before any client, since it must take the signals
/// before the SDK starts its threads.
class Worker {
 public:
  Worker() {
    sigemptyset(&stop_signals_);
    sigaddset(&stop_signals_, SIGINT);
    sigaddset(&stop_signals_, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stop_signals_, nullptr);
  }

  template <typename Handler>
  void subscribe(weir::Client client, std::string_view queue, weir::SubscribeOptions options,
                 Handler handler) {
    options.on_error = [who = options.name](const weir::Error& error) { say(who, error.message); };
    subscriptions_.push_back(must(client.subscribe(queue, std::move(options), std::move(handler))));
  }

  /// Waits for SIGINT or SIGTERM, and returns the exit status.
  int run() {
    const timespec second{.tv_sec = 1};
    while (std::ranges::all_of(subscriptions_, &weir::Subscription::active) &&
           sigtimedwait(&stop_signals_, nullptr, &second) < 0) {
    }
    int status = 0;
    for (weir::Subscription& subscription : subscriptions_) {
      // Lets a running handler finish, and hands back the messages that it has not started.
      if (!subscription.close()) {
        status = 1;
      }
    }
    return status;
  }

 private:
  sigset_t stop_signals_{};
  std::vector<weir::Subscription> subscriptions_;
};

/// Handles a queue's messages until SIGINT or SIGTERM, and returns the exit status.
inline int work(weir::Client (*open)(), std::string_view queue, weir::SubscribeOptions options,
                weir::Handler handler) {
  Worker worker;
  worker.subscribe(open(), queue, std::move(options), std::move(handler));
  return worker.run();
}

}  // namespace program
