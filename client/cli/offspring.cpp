#include "client/cli/offspring.h"

#include <absl/strings/numbers.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <vector>

namespace weir::cli {
namespace {

std::multimap<pid_t, pid_t> children_by_parent() {
  std::multimap<pid_t, pid_t> children;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    pid_t process = 0;
    if (!absl::SimpleAtoi(entry.path().filename().string(), &process)) {
      continue;
    }
    std::ifstream status(entry.path() / "status");
    pid_t parent = 0;
    for (std::string line; std::getline(status, line);) {
      if (line.starts_with("PPid:") && absl::SimpleAtoi(line.substr(5), &parent)) {
        children.emplace(parent, process);
        break;
      }
    }
  }
  return children;
}

}  // namespace

void signal_with_offspring(pid_t child, int signal) {
  std::multimap<pid_t, pid_t> children = children_by_parent();
  // A parent goes first, so that a script does not take its next step.
  for (std::vector<pid_t> left{child}; !left.empty();) {
    const pid_t process = left.back();
    left.pop_back();
    ::kill(process, signal);
    while (const auto next = children.extract(process)) {
      left.push_back(next.mapped());
    }
  }
}

}  // namespace weir::cli
