#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "weir/result.h"

namespace weir::cli {

/// Reports the lines that were not published: the first few of each reason at once, and the rest
/// in a summary.
class Refusals {
 public:
  void add(std::uint64_t line, const Error& error);
  void summarise() const;

 private:
  struct Alike {
    std::uint64_t count = 0;
    std::uint64_t first_unshown_line = 0;
    std::uint64_t last_line = 0;
  };

  std::map<std::string, Alike> by_reason_;
};

}  // namespace weir::cli
