#include "tests/cli/shell.h"

#include <fmt/core.h>

#include <sstream>

namespace weir::test {

std::string Shell::aimed(const std::string& command) const {
  return broker.aimed(fmt::format("set -e; cd '{}'\n{}", folder.path().string(), command));
}

Finished Shell::run(const std::string& command, std::string_view input) const {
  return test::run(aimed(command), input);
}

std::string Shell::ok(const std::string& command, std::string_view input) const {
  const Finished finished = run(command, input);
  REQUIRE_MESSAGE(finished.status == 0, command, " said: ", finished.err);
  return finished.out;
}

std::uint64_t Shell::count(const std::string& queue, const std::string& field) const {
  const std::string json = ok("weir queue show --json " + queue);
  const std::string label = fmt::format("\"{}\":", field);
  REQUIRE(has(json, label));
  return std::stoull(json.substr(json.find(label) + label.size()));
}

bool has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::vector<std::string> lines_of(std::string_view text) {
  std::vector<std::string> lines;
  std::istringstream stream{std::string(text)};
  for (std::string line; std::getline(stream, line);) {
    lines.push_back(line);
  }
  return lines;
}

std::string numbers(int first, int last) {
  std::string text;
  for (int number = first; number <= last; ++number) {
    text += fmt::format("{}\n", number);
  }
  return text;
}

}  // namespace weir::test
