#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include "bench/server.h"

namespace weir::bench {

/// Ends a turn that has gone wrong. It kills the server, which frees every client that is blocked
/// on it, and keeps the first reason. Any thread may call.
class Watchdog {
 public:
  /// Gives up by itself if `progress` stands still for `patience`.
  Watchdog(const Server& server, std::function<std::uint64_t()> progress);

  void give_up(const std::string& reason);
  /// Throws the reason, if there is one.
  void check() const;

  /// Runs `work`, and gives up if that throws.
  void guard(const std::function<void()>& work);

 private:
  void watch(const std::stop_token& stop);

  const Server& server_;
  std::function<std::uint64_t()> progress_;
  std::mutex mutex_;
  /// Written once, before `given_up_`.
  std::string reason_;
  std::atomic<bool> given_up_ = false;
  std::jthread thread_;
};

}  // namespace weir::bench
