#pragma once

#include "weir/definitions.h"
#include "weir/v1/admin.pb.h"

/// Between the SDK's plain structs and the API's messages.
namespace weir::detail {

[[nodiscard]] v1::QueueSettings to_proto(const QueueSettings& settings);
/// Needs at most one of `unrouted` and `unrouted_queue` to be set.
[[nodiscard]] v1::TopicSettings to_proto(const TopicSettings& settings);
[[nodiscard]] v1::Binding to_proto(const Binding& binding);

[[nodiscard]] QueueInfo from_proto(const v1::Queue& queue);
[[nodiscard]] TopicInfo from_proto(const v1::Topic& topic);

}  // namespace weir::detail
