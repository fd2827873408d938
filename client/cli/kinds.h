#pragma once

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "client/cli/names.h"
#include "client/cli/report.h"
#include "client/cli/values.h"
#include "proto/wire/text.h"
#include "weir/definitions.h"

namespace weir::cli {

/// A kind of value: what the help calls it, and how it is read.
template <typename T>
struct Kind {
  std::string name;
  std::function<Result<T>(std::string_view)> parse;
};

inline Kind<std::string> text(std::string name) {
  return {std::move(name), [](std::string_view value) { return std::string(value); }};
}

/// An empty command succeeds, so an unset shell variable would ack a whole queue.
inline Kind<std::string> shell_command() {
  return {"COMMAND", [](std::string_view value) -> Result<std::string> {
            if (value.find_first_not_of(" \t\n") == std::string_view::npos) {
              return misuse("the command is empty; to discard messages write true");
            }
            return std::string(value);
          }};
}

inline Kind<Duration> duration() {
  return {"DURATION", parse_duration};
}

inline Kind<std::uint64_t> size() {
  return {"SIZE", parse_size};
}

inline Kind<std::uint64_t> count(std::uint64_t most = std::numeric_limits<std::uint64_t>::max()) {
  return {"N", [most](std::string_view value) { return parse_count(value, most); }};
}

inline Kind<Rate> rate() {
  return {"N/PERIOD", parse_rate};
}

inline Kind<Timestamp> past_time() {
  return {"TIME", parse_past_time};
}

/// The API takes a zero of any kind for unlimited.
template <typename T>
Kind<T> or_unlimited(const Kind<T>& kind) {
  return {kind.name + "|unlimited", [kind](std::string_view value) -> Result<T> {
            Result<T> bound = value == "unlimited" ? T() : kind.parse(value);
            return bound ? bound : misuse(bound.error().message + "; for no limit write unlimited");
          }};
}

inline Kind<std::uint64_t> or_zero(const Kind<std::uint64_t>& kind, const std::string& meaning) {
  return {kind.name, [kind, meaning](std::string_view value) -> Result<std::uint64_t> {
            Result<std::uint64_t> number = value == "0" ? 0 : kind.parse(value);
            return number
                       ? number
                       : misuse(fmt::format("{}; for {} write 0", number.error().message, meaning));
          }};
}

/// An unset shell variable would otherwise mean the same as leaving the flag out.
inline Kind<std::string> filled(std::string name) {
  return {std::move(name), [](std::string_view value) -> Result<std::string> {
            if (value.empty()) {
              return misuse("the value is empty");
            }
            return std::string(value);
          }};
}

/// The same, without the spaces around it.
inline Kind<std::string> word(std::string name) {
  return {std::move(name), [](std::string_view value) {
            std::string trimmed(value);
            absl::StripAsciiWhitespace(&trimmed);
            return filled("").parse(trimmed);
          }};
}

/// `-` may stand for `_`, as it does in the names of flags.
inline Kind<std::string> one_of(const std::vector<std::string>& choices) {
  std::string all;
  for (const std::string& choice : choices) {
    all += fmt::format("{}{}", all.empty() ? "" : "|", choice);
  }
  return {all, [choices, all](std::string_view value) -> Result<std::string> {
            std::string chosen(value);
            std::ranges::replace(chosen, '-', '_');
            if (std::ranges::count(choices, chosen) == 0) {
              return misuse(fmt::format("{} is not one of {}", wire::quote(value), all));
            }
            return chosen;
          }};
}

template <typename Enum>
Kind<Enum> one_of() {
  const Kind<std::string> words =
      one_of(std::vector<std::string>(names<Enum>.begin(), names<Enum>.end()));
  return {words.name, [words](std::string_view value) -> Result<Enum> {
            const Result<std::string> chosen = words.parse(value);
            if (!chosen) {
              return fail(chosen.error());
            }
            return static_cast<Enum>(std::ranges::find(names<Enum>, *chosen) - names<Enum>.begin());
          }};
}

}  // namespace weir::cli
