#pragma once

#include "weir/bucket.h"
#include "weir/definitions.h"
#include "weir/schedule.h"
#include "weir/v1/admin.pb.h"
#include "weir/v1/bucket.pb.h"
#include "weir/v1/schedule.pb.h"

/// Between the SDK's plain structs and the API's messages.
namespace weir::detail {

[[nodiscard]] v1::QueueSettings to_proto(const QueueSettings& settings);
/// Needs at most one of `unrouted` and `unrouted_queue` to be set.
[[nodiscard]] v1::TopicSettings to_proto(const TopicSettings& settings);
[[nodiscard]] v1::Binding to_proto(const Binding& binding);

[[nodiscard]] QueueInfo from_proto(const v1::Queue& queue);
[[nodiscard]] TopicInfo from_proto(const v1::Topic& topic);
[[nodiscard]] BucketInfo from_proto(const v1::Bucket& bucket);
[[nodiscard]] Entry from_proto(v1::Entry entry);
[[nodiscard]] ScheduleInfo from_proto(const v1::Schedule& schedule);

}  // namespace weir::detail
