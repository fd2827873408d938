#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "broker/core/types.h"

namespace weir::core {

/// Routing-key patterns in a tree of words, so that a key is matched against all of them in one
/// pass. `*` is one word and `#` any number. An empty key or pattern has no words.
class Patterns {
 public:
  [[nodiscard]] static Result<> check(std::string_view pattern);

  void add(std::string_view pattern, std::size_t label);
  /// The labels of the patterns that match. Valid until the next call.
  [[nodiscard]] const std::vector<std::size_t>& match(std::string_view key);

 private:
  struct Node {
    absl::flat_hash_map<std::string, std::size_t> words;
    /// The nodes after `*` and `#`. Zero, the root, stands for none.
    std::size_t after_one = 0;
    std::size_t after_any = 0;
    /// Reached by `#`, so it takes any further word too.
    bool repeats = false;
    std::vector<std::size_t> labels;
    std::uint64_t last_step = 0;
  };

  /// Adds the node, and those that `#` reaches from it with no word, to `next_`.
  void reach(std::size_t node);

  std::vector<Node> nodes_{1};
  std::uint64_t step_ = 0;
  std::vector<std::size_t> current_;
  std::vector<std::size_t> next_;
  std::vector<std::size_t> matched_;
};

}  // namespace weir::core
