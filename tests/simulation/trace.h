#pragma once

#include <fmt/format.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace weir::simulation {

/// Ends the run unless the promise is kept.
template <typename... Args>
void require(bool kept, fmt::format_string<Args...> broken, Args&&... args) {
  if (!kept) {
    throw std::logic_error(fmt::format(broken, std::forward<Args>(args)...));
  }
}

/// What happened in one run.
struct Trace {
  template <typename... Args>
  void note(fmt::format_string<Args...> format, Args&&... args) {
    digest(lines.emplace_back(fmt::format(format, std::forward<Args>(args)...)));
  }
  void digest(std::string_view bytes) {
    fingerprint = (fingerprint * 31) + std::hash<std::string_view>()(bytes);
  }
  void reach(std::string_view path) { ++reached[std::string(path)]; }

  /// Whether to note commands and replies, which takes longer than all the rest.
  bool verbose = false;
  std::vector<std::string> lines;
  /// Of the lines and, if it is verbose, of every byte that was committed.
  std::size_t fingerprint = 0;
  /// How often each path of interest was taken.
  std::map<std::string, std::uint64_t> reached;
};

}  // namespace weir::simulation
