#pragma once

#include <chrono>
#include <thread>

namespace weir::test {

/// Long enough for a loaded machine. Only a failing test waits this long.
inline constexpr std::chrono::seconds patience{60};

/// Whether `condition` comes to hold.
template <typename Condition>
[[nodiscard]] bool eventually(Condition condition, std::chrono::milliseconds within = patience) {
  const auto deadline = std::chrono::steady_clock::now() + within;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) {
      return false;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

}  // namespace weir::test
