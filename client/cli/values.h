#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "weir/jobs.h"
#include "weir/message.h"
#include "weir/result.h"
#include "weir/subscription.h"

/// The values that flags take. Each error says what to write instead.
namespace weir::cli {

/// Such as `250ms`, `1.5h` or `2d12h`. Only zero needs no unit.
Result<Duration> parse_duration(std::string_view text);
/// In a form that `parse_duration` reads.
[[nodiscard]] std::string format_duration(Duration duration);

/// RFC 3339, such as `2030-01-31T09:00:00Z` or `2030-01-31T10:00:00+01:00`.
Result<Timestamp> parse_time(std::string_view text);
/// The same, or a duration for that long ago.
Result<Timestamp> parse_past_time(std::string_view text);
/// RFC 3339, in UTC.
[[nodiscard]] std::string format_time(Timestamp time);

/// Such as `100/s` or `5/10m`.
Result<Rate> parse_rate(std::string_view text);
/// In a form that `parse_rate` reads, or `unlimited`.
[[nodiscard]] std::string format_rate(const Rate& rate);

/// Such as `512`, `64KiB` or `1.5GB`. At least one byte.
Result<std::uint64_t> parse_size(std::string_view text);

/// From 1 to `most`.
Result<std::uint64_t> parse_count(std::string_view text, std::uint64_t most);

/// `N` or `MIN..MAX`.
Result<Concurrency> parse_concurrency(std::string_view text);

/// `NAME=VALUE`.
Result<std::pair<std::string, std::string>> parse_header(std::string_view text);

/// `HOST:PORT[,...]`.
Result<std::vector<std::string>> parse_servers(std::string_view text);

}  // namespace weir::cli
