#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "proto/wire/error.h"

namespace weir::wire {

/// The fields of an encoded `v1::Message`, pointing into its bytes.
struct MessageView {
  using Header = std::pair<std::string_view, std::string_view>;

  std::string_view body;
  std::vector<Header> headers;
  std::string_view routing_key;
  std::string_view content_type;
  std::string_view reply_to;
  std::string_view correlation_id;

  /// What limits and counts measure.
  [[nodiscard]] std::size_t size() const;

  /// As in any Protobuf map, the last of a repeated name wins.
  [[nodiscard]] std::optional<std::string_view> header(std::string_view name) const;
};

/// Fills `view`, reusing its memory. Refuses whatever could fail to parse at a consumer, and
/// whatever is past a limit that holds for every queue.
[[nodiscard]] Result<> parse_message(std::string_view encoded, MessageView& view);

}  // namespace weir::wire
