#pragma once

#include <atomic>
#include <cstddef>
#include <string>
#include <string_view>

#include "weir/result.h"

/// Standard output, which carries only data.
namespace weir::cli {

[[nodiscard]] bool output_is_file();
[[nodiscard]] bool output_is_pipe();
[[nodiscard]] bool output_is_terminal();

/// The most that one write hands over. A pipe takes that much whole or not at all.
[[nodiscard]] std::size_t output_block_bytes();

/// Adds `line` and its end to `text`. For a terminal, control characters in it are escaped.
void append_line(std::string& text, std::string_view line);

/// The bytes as they are, or for a terminal as `append_line` shows them.
[[nodiscard]] std::string verbatim(std::string_view bytes);

/// Without the one `\n` that it may end in, as the output of most commands does.
[[nodiscard]] std::string_view without_line_end(std::string_view bytes);

struct Written {
  std::size_t bytes = 0;
  Result<> result;
};

/// Writes all of `text`, with no buffer. It stops short on an error, or with none if the reader has
/// stalled and `give_up` is set.
Written write_output(std::string_view text, const std::atomic<bool>& give_up);

/// Writes all of `text`, however long that takes.
Result<> print(std::string_view text);

}  // namespace weir::cli
