#pragma once

#include <doctest/doctest.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tests/support/broker.h"

namespace weir::test {

/// A broker, and a scratch folder in which command lines run against it.
class Shell {
 public:
  Finished run(const std::string& command, std::string_view input = {}) const;
  /// Its standard output. Fails the test unless it exits 0.
  std::string ok(const std::string& command, std::string_view input = {}) const;
  /// `command` as `run` would start it, for a `Process`.
  [[nodiscard]] std::string aimed(const std::string& command) const;

  /// A top-level number of `weir queue show --json`.
  [[nodiscard]] std::uint64_t count(const std::string& queue, const std::string& field) const;

  Broker broker;
  Scratch folder;
};

[[nodiscard]] bool has(std::string_view text, std::string_view part);
[[nodiscard]] std::vector<std::string> lines_of(std::string_view text);
/// What `seq FIRST LAST` prints.
[[nodiscard]] std::string numbers(int first, int last);

}  // namespace weir::test

/// Shows the text when it fails.
#define CHECK_HAS(text, part)                                 \
  do {                                                        \
    const std::string& searched = (text);                     \
    CHECK_MESSAGE(weir::test::has(searched, part), searched); \
  } while (false)
