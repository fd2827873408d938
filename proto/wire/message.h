#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "proto/wire/error.h"
#include "proto/wire/time.h"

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
  std::string_view message_group;
  std::string_view dedup_id;
  std::uint32_t priority = 0;
  std::optional<Duration> delay;
  std::optional<WallTime> due_time;
  std::optional<Duration> ttl;

  /// What limits and counts measure.
  [[nodiscard]] std::size_t size() const;

  /// As in any Protobuf map, the last of a repeated name wins.
  [[nodiscard]] std::optional<std::string_view> header(std::string_view name) const;
};

/// Fills `view`, reusing its memory. Refuses whatever could fail to parse at a consumer, and
/// whatever is past a limit that holds for every queue.
[[nodiscard]] Result<> parse_message(std::string_view encoded, MessageView& view);

/// One field of a message that has not been checked, and far faster than `parse_message`. Empty if
/// it is absent or cannot be reached.
[[nodiscard]] std::string_view field_of(std::string_view encoded, int number);

}  // namespace weir::wire
