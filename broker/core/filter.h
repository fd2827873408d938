#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "broker/core/condition.h"
#include "broker/core/reference.h"
#include "weir/v1/job.pb.h"

namespace weir::core {

/// A checked `v1::Filter`.
class Filter {
 public:
  [[nodiscard]] static Result<Filter> parse(const v1::Filter& given, const Now& now);

  /// Whether a message in that lane, or that reference, could pass.
  [[nodiscard]] bool covers(LaneKind lane) const;
  [[nodiscard]] bool covers(const Reference& reference) const;
  /// A message passes if it passes this, in a reference that is covered...
  [[nodiscard]] bool passes(const Reference& reference, const Entry& entry) const;
  /// ...and, if it needs the payload, this.
  [[nodiscard]] bool passes(std::string_view encoded) const;
  [[nodiscard]] bool needs_payload() const {
    return !conditions_.empty() || !given_.message_group().empty();
  }

 private:
  v1::Filter given_;
  std::optional<MessageId> id_;
  Time since_ = Time::min();
  Time before_ = never;
  std::vector<Condition> conditions_;
};

/// What a peek tells of the message.
[[nodiscard]] Sighting sighting_of(const Reference& reference, const Entry& entry, const Now& now);

}  // namespace weir::core
