#pragma once

#include <spdlog/spdlog.h>

#include <atomic>

namespace weir::runtime {

/// Set where spdlog's default logger belongs to a program that the broker is only a part of.
inline std::atomic<spdlog::logger*> own_logger = nullptr;

/// Where all of the broker's lines go. Any thread may call.
[[nodiscard]] inline spdlog::logger& logger() {
  spdlog::logger* own = own_logger;
  return own != nullptr ? *own : *spdlog::default_logger_raw();
}

}  // namespace weir::runtime
