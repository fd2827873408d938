#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "weir/result.h"

/// All that is not data: exit statuses, and what is said on standard error.
namespace weir::cli {

enum class Status : std::uint8_t { done, failed, usage, not_found, unreachable };

inline constexpr const char* too_large_reason = "MESSAGE_TOO_LARGE";

[[nodiscard]] Status status_of(const Error& error);

using Failed = tl::unexpected<Error>;

[[nodiscard]] Failed fail(Error error);
[[nodiscard]] Failed fail(std::string message);
/// Says "cannot ACTION", and why by the `errno` value.
[[nodiscard]] Failed fail_to(std::string_view action, int error_number);
/// A filter named a message by its id, and nothing passed.
[[nodiscard]] Failed no_such_message(std::string_view queue, std::string_view id);
/// The command line itself is wrong.
[[nodiscard]] Failed misuse(std::string message);

/// Such as "1 message" or "2 messages".
[[nodiscard]] std::string counted(std::uint64_t count, std::string_view noun);

/// Writes one line. Any thread may call.
void note(std::string_view text);

/// Leaves out the advice that the error has for a caller that gives up.
void note_reconnecting(const Error& cause);

/// Asks on a terminal before `action`, such as "delete topic events". Elsewhere it fails.
Result<> ask_before(std::string_view action);

/// A running count on a terminal, once the work has lasted a while. One thread calls at a time.
class Progress {
 public:
  /// Shows nothing unless `wanted`.
  Progress(std::string label, bool wanted);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void update(std::uint64_t count);

 private:
  std::string label_;
  bool visible_;
  std::chrono::steady_clock::time_point next_update_;
};

}  // namespace weir::cli
