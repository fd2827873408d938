#include "bench/watchdog.h"

#include <fmt/core.h>

#include <condition_variable>
#include <csignal>
#include <stdexcept>
#include <utility>

namespace weir::bench {

Watchdog::Watchdog(const Server& server, std::function<std::uint64_t()> progress)
    : server_(server),
      progress_(std::move(progress)),
      thread_([this](const std::stop_token& stop) { watch(stop); }) {}

void Watchdog::give_up(const std::string& reason) {
  const std::lock_guard lock(mutex_);
  if (!given_up_) {
    reason_ = server_.running() ? reason : "the server ended: " + server_.last_words();
    given_up_ = true;
    server_.signal(SIGKILL);
  }
}

void Watchdog::check() const {
  if (given_up_) {
    throw std::runtime_error(reason_);
  }
}

void Watchdog::guard(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception& error) {
    give_up(error.what());
  }
}

void Watchdog::watch(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any sleeper;
  std::uint64_t last = progress_();
  auto moved = Clock::now();
  while (!sleeper.wait_for(lock, stop, patience / 4, [&] { return stop.stop_requested(); })) {
    if (const std::uint64_t now = progress_(); now != last) {
      last = now;
      moved = Clock::now();
    } else if (Clock::now() - moved >= patience) {
      give_up(fmt::format("stalled: no message moved for {} s", patience.count()));
    }
  }
}

}  // namespace weir::bench
