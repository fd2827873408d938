#pragma once

#include <google/protobuf/message.h>

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tests/fuzz/input.h"

namespace weir::fuzz {

/// Fills in any request, by reflection, so that new fields and methods are fuzzed too. Most values
/// are of a few that fit the field, or that the broker has given out. The rest are wild.
class Composer {
 public:
  Composer();

  void fill(google::protobuf::Message& request, Input& input) const;
  /// Keeps its receipts, ids, revisions, tokens and names for later requests.
  void hear(const google::protobuf::Message& response);

 private:
  using Field = google::protobuf::FieldDescriptor;

  void add(google::protobuf::Message& request, const Field* field, Input& input) const;
  [[nodiscard]] std::string text_for(const Field* field, Input& input) const;

  /// By the kind of text. The latest come last.
  std::map<std::string_view, std::vector<std::string>> texts_;
  std::vector<std::uint64_t> revisions_{0};
};

}  // namespace weir::fuzz
