#pragma once

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <string>
#include <string_view>
#include <utility>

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

inline Kind<std::uint64_t> or_unlimited(const Kind<std::uint64_t>& kind) {
  return {kind.name + "|unlimited", [kind](std::string_view value) -> Result<std::uint64_t> {
            if (value == "unlimited") {
              return unlimited;
            }
            Result<std::uint64_t> bound = kind.parse(value);
            return bound ? bound : misuse(bound.error().message + "; for no limit write unlimited");
          }};
}

/// Zero turns a breaker off.
inline Kind<std::uint64_t> or_zero(const Kind<std::uint64_t>& kind) {
  return {kind.name, [kind](std::string_view value) -> Result<std::uint64_t> {
            Result<std::uint64_t> number = value == "0" ? 0 : kind.parse(value);
            return number ? number : misuse(number.error().message + "; for no breaker write 0");
          }};
}

/// An unset shell variable would otherwise mean the same as leaving the flag out.
inline Kind<std::string> word(std::string name) {
  return {std::move(name), [](std::string_view value) -> Result<std::string> {
            std::string trimmed(value);
            absl::StripAsciiWhitespace(&trimmed);
            if (trimmed.empty()) {
              return misuse("the value is empty");
            }
            return trimmed;
          }};
}

template <typename T>
Kind<T> one_of(const std::map<std::string_view, T>& choices) {
  std::string names;
  for (const auto& choice : choices) {
    names += fmt::format("{}{}", names.empty() ? "" : "|", choice.first);
  }
  return {names, [choices, names](std::string_view value) -> Result<T> {
            if (!choices.contains(value)) {
              return misuse(fmt::format("{} is not one of {}", wire::quote(value), names));
            }
            return choices.at(value);
          }};
}

}  // namespace weir::cli
