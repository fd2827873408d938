#include "client/cli/values.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/time/time.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "client/cli/report.h"
#include "proto/wire/text.h"

namespace weir::cli {
namespace {

struct Quantity {
  /// Negative if the text does not start with a number.
  double number = -1;
  std::string unit;
};

Quantity split_quantity(std::string_view text) {
  const std::size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  double number = 0;
  if (!absl::SimpleAtod(std::string(text.substr(0, digits)), &number)) {
    return {};
  }
  return {number, std::string(text.substr(digits))};
}

}  // namespace

Result<Duration> parse_duration(std::string_view text) {
  const auto [number, unit] = split_quantity(text);
  if (number > 0 && unit.empty()) {
    return misuse(fmt::format("{0} needs a unit: write {0}ms, {0}s, {0}m, {0}h or {0}d", text));
  }
  // Abseil knows every unit but days.
  const bool has_days = unit.starts_with('d');
  const std::string rest = has_days ? unit.substr(1) : std::string(text);
  absl::Duration duration;
  if (number < 0 || (!rest.empty() && !absl::ParseDuration(rest, &duration)) ||
      duration < absl::ZeroDuration()) {
    return misuse(fmt::format("{} is not a duration: write one like 250ms, 30s, 5m, 1h30m or 2d",
                              wire::quote(text)));
  }
  if (has_days) {
    duration += absl::Hours(24) * number;
  }
  // Any longer would overflow the clocks that it is added to.
  if (duration > absl::Hours(24 * 365 * 100)) {
    return misuse(fmt::format("{} is over 100 years", text));
  }
  if (duration > absl::ZeroDuration() && duration < absl::Milliseconds(1)) {
    return misuse(fmt::format("{} is under 1ms, the shortest duration but 0", text));
  }
  return absl::ToChronoMilliseconds(duration + absl::Microseconds(500));
}

std::string format_duration(Duration duration) {
  return duration == Duration::zero() ? "0s" : absl::FormatDuration(absl::FromChrono(duration));
}

Result<Timestamp> parse_time(std::string_view text) {
  absl::Time time;
  if (!absl::ParseTime(absl::RFC3339_full, std::string(text), &time, nullptr)) {
    return misuse(
        fmt::format("{} is not a time: write one like 2030-01-31T09:00:00Z", wire::quote(text)));
  }
  if (time <= absl::FromChrono(Timestamp::min()) || time >= absl::FromChrono(Timestamp::max())) {
    return misuse(fmt::format("{} is too far away", text));
  }
  return absl::ToChronoTime(time);
}

Result<Timestamp> parse_past_time(std::string_view text) {
  if (const Result<Duration> ago = parse_duration(text)) {
    return std::chrono::system_clock::now() - *ago;
  }
  Result<Timestamp> time = parse_time(text);
  return time ? time : misuse(time.error().message + "; a duration like 2h means that long ago");
}

std::string format_time(Timestamp time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::FromChrono(time), absl::UTCTimeZone());
}

Result<Rate> parse_rate(std::string_view text) {
  const std::size_t slash = std::min(text.find('/'), text.size());
  const std::string unit(text.substr(std::min(slash + 1, text.size())));
  const auto count = parse_count(text.substr(0, slash), std::numeric_limits<std::uint32_t>::max());
  const auto period = parse_duration(absl::ascii_isalpha(unit[0]) ? "1" + unit : unit);
  if (!count || !period || *period == Duration::zero()) {
    return misuse(
        fmt::format("{} is not a rate: write one like 100/s, 20/m or 5/10s", wire::quote(text)));
  }
  return Rate{static_cast<std::uint32_t>(*count), *period};
}

std::string format_rate(const Rate& rate) {
  const std::string period = format_duration(rate.period);
  const bool one_unit = period == "1s" || period == "1m" || period == "1h";
  return rate.count == 0 ? "unlimited"
                         : fmt::format("{}/{}", rate.count, period.substr(one_unit ? 1 : 0));
}

Result<std::uint64_t> parse_size(std::string_view text) {
  static constexpr std::array<std::pair<const char*, double>, 10> units{{
      {"", 1},
      {"B", 1},
      {"kB", 1e3},
      {"MB", 1e6},
      {"GB", 1e9},
      {"TB", 1e12},
      {"KiB", 0x1p10},
      {"MiB", 0x1p20},
      {"GiB", 0x1p30},
      {"TiB", 0x1p40},
  }};
  const Quantity quantity = split_quantity(text);
  const std::string unit(absl::StripLeadingAsciiWhitespace(quantity.unit));
  for (const auto& [name, factor] : units) {
    const double bytes = quantity.number * factor;
    if (absl::EqualsIgnoreCase(unit, name) && bytes >= 1 && bytes < 0x1p63) {
      return static_cast<std::uint64_t>(std::llround(bytes));
    }
  }
  return misuse(
      fmt::format("{} is not a size: write one like 512B, 64KiB, 10MB or 2GiB", wire::quote(text)));
}

Result<std::uint64_t> parse_count(std::string_view text, std::uint64_t most) {
  std::uint64_t count = 0;
  if (!absl::SimpleAtoi(std::string(text), &count) || count == 0) {
    return misuse(fmt::format("{} is not a whole number of 1 or more", wire::quote(text)));
  }
  if (count > most) {
    return misuse(fmt::format("{} is too many: the most is {}", count, most));
  }
  return count;
}

Result<Concurrency> parse_concurrency(std::string_view text) {
  constexpr std::uint64_t most = 1024;
  const std::size_t dots = text.find("..");
  const auto min = parse_count(text.substr(0, dots), most);
  const auto max = dots == std::string_view::npos ? min : parse_count(text.substr(dots + 2), most);
  if (!min || !max || *min > *max) {
    return misuse(fmt::format("{} is not a number from 1 to {}, or a rising range like 2..32",
                              wire::quote(text), most));
  }
  return Concurrency(static_cast<std::uint32_t>(*min), static_cast<std::uint32_t>(*max));
}

Result<std::pair<std::string, std::string>> parse_header(std::string_view text) {
  const std::size_t equals = text.find('=');
  if (equals == 0 || equals == std::string_view::npos) {
    return misuse(fmt::format("{} is not a header: write NAME=VALUE", wire::quote(text)));
  }
  return std::pair(std::string(text.substr(0, equals)), std::string(text.substr(equals + 1)));
}

Result<std::vector<std::string>> parse_servers(std::string_view text) {
  std::vector<std::string> servers = absl::StrSplit(std::string(text), ',');
  for (std::string& server : servers) {
    absl::StripAsciiWhitespace(&server);
    const std::size_t colon = server.rfind(':');
    if (colon == 0 || colon == std::string::npos || server.find('/') != std::string::npos ||
        !parse_count(server.substr(colon + 1), std::numeric_limits<std::uint16_t>::max())) {
      return misuse(fmt::format("{} is not an address: write HOST:PORT, like 127.0.0.1:7400",
                                wire::quote(server)));
    }
  }
  return servers;
}

}  // namespace weir::cli
