#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace weir::wire {

/// A Protobuf `string` that is not UTF-8 is written without complaint and then fails to parse, so
/// text is checked wherever it enters.
[[nodiscard]] bool is_utf8(std::string_view text);

/// `text` as valid UTF-8 of at most `max_bytes`: bad bytes are replaced and no character is split.
[[nodiscard]] std::string cut_text(std::string_view text, std::size_t max_bytes);

/// A user's text in quotes for an error or a log line: short, with control characters escaped.
[[nodiscard]] std::string quote(std::string_view text);

}  // namespace weir::wire
