#include "broker/core/patterns.h"

#include <absl/strings/str_split.h>

#include "proto/wire/text.h"

namespace weir::core {
namespace {

template <typename Visit>
void for_each_word(std::string_view text, Visit visit) {
  if (!text.empty()) {
    for (const absl::string_view word :
         absl::StrSplit(absl::string_view(text.data(), text.size()), '.')) {
      visit(word);
    }
  }
}

}  // namespace

Result<> Patterns::check(std::string_view pattern) {
  bool well_formed = pattern.size() <= wire::max_property_bytes;
  for_each_word(pattern, [&](absl::string_view word) {
    well_formed = well_formed && !word.empty() &&
                  (word.size() == 1 || word.find_first_of("*#") == absl::string_view::npos);
  });
  if (!well_formed) {
    return refuse(v1::INVALID_SETTING,
                  "{} is not a routing-key pattern; join words with single dots, in at most 1 KiB, "
                  "where * (one word) and # (any number) stand alone, as in orders.*.eu",
                  wire::quote(pattern));
  }
  return {};
}

void Patterns::add(std::string_view pattern, std::size_t label) {
  std::size_t node = 0;
  for_each_word(pattern, [&](absl::string_view word) {
    Node& from = nodes_[node];
    std::size_t& to = word == "*"   ? from.after_one
                      : word == "#" ? from.after_any
                                    : from.words[word];
    node = to = to == 0 ? nodes_.size() : to;
    if (node == nodes_.size()) {
      nodes_.emplace_back().repeats = word == "#";
    }
  });
  nodes_[node].labels.push_back(label);
}

const std::vector<std::size_t>& Patterns::match(std::string_view key) {
  ++step_;
  next_.clear();
  reach(0);
  for_each_word(key, [&](absl::string_view word) {
    ++step_;
    current_.swap(next_);
    next_.clear();
    for (const std::size_t index : current_) {
      const Node& node = nodes_[index];
      if (node.repeats) {
        reach(index);
      }
      if (node.after_one != 0) {
        reach(node.after_one);
      }
      if (const auto exact = node.words.find(word); exact != node.words.end()) {
        reach(exact->second);
      }
    }
  });
  matched_.clear();
  for (const std::size_t index : next_) {
    matched_.insert(matched_.end(), nodes_[index].labels.begin(), nodes_[index].labels.end());
  }
  return matched_;
}

void Patterns::reach(std::size_t node) {
  while (std::exchange(nodes_[node].last_step, step_) != step_) {
    next_.push_back(node);
    if (nodes_[node].after_any != 0) {
      node = nodes_[node].after_any;
    }
  }
}

}  // namespace weir::core
