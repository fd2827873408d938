#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "weir/message.h"
#include "weir/result.h"

/// The values that flags take. Each error says what to write instead.
namespace weir::cli {

/// Such as `250ms`, `1.5h` or `2d12h`. Only zero needs no unit.
Result<Duration> parse_duration(std::string_view text);
/// In a form that `parse_duration` reads.
[[nodiscard]] std::string format_duration(Duration duration);

/// Such as `512`, `64KiB` or `1.5GB`. At least one byte.
Result<std::uint64_t> parse_size(std::string_view text);

/// From 1 to `most`.
Result<std::uint64_t> parse_count(std::string_view text, std::uint64_t most);

/// `NAME=VALUE`.
Result<std::pair<std::string, std::string>> parse_header(std::string_view text);

/// `HOST:PORT[,...]`.
Result<std::vector<std::string>> parse_servers(std::string_view text);

}  // namespace weir::cli
