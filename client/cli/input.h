#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weir/result.h"

namespace weir::cli {

/// Cuts standard input into bodies, each as soon as its last byte has come.
class Input {
 public:
  enum class Found : std::uint8_t {
    body,
    /// It was longer than `max_bytes`, and was skipped rather than kept.
    too_long,
    end,
  };

  /// The input seems to end once `stop` is set, even while nothing comes.
  Input(std::size_t max_bytes, const std::atomic<bool>& stop);

  /// The bytes up to the next `\n`, or up to the end if there are any.
  Result<Found> read_line(std::string& body);
  /// All the bytes, even if there are none.
  Result<Found> read_all(std::string& body);

 private:
  /// Waits for more bytes, and leaves `unread_` empty only at the end.
  Result<> refill();

  std::size_t max_bytes_;
  const std::atomic<bool>& stop_;
  std::vector<char> block_;
  std::string_view unread_;
  bool ended_ = false;
};

/// `given`, or else all of standard input.
Result<std::string> given_or_input(const std::optional<std::string>& given, std::size_t max_bytes,
                                   const Error& if_too_long);

}  // namespace weir::cli
