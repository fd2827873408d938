#pragma once

#include <google/protobuf/message.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "broker/core/checks.h"
#include "broker/core/types.h"
#include "weir/v1/admin.pb.h"
#include "weir/v1/bucket.pb.h"
#include "weir/v1/schedule.pb.h"

/// Names, defaults and ranges.
namespace weir::core {

inline constexpr std::size_t max_name_length = 127;
inline constexpr std::uint64_t default_max_message_bytes = wire::mib;

inline constexpr DurationRange lease_range{std::chrono::milliseconds(100), std::chrono::hours(12)};
inline constexpr DurationRange handler_timeout_range{std::chrono::milliseconds(1),
                                                     wire::max_handler_timeout};

[[nodiscard]] Result<> check_name(std::string_view name);
/// For a bucket or a schedule, of which the namespace has so many.
[[nodiscard]] Result<> check_new_name(std::string_view kind, std::string_view name,
                                      std::size_t existing);

[[nodiscard]] Result<std::uint64_t> check_page_size(bool given, std::uint32_t value);

[[nodiscard]] std::string default_dead_letter(std::string_view queue);

/// The given settings, checked, with every default filled in.
[[nodiscard]] Result<v1::QueueSettings> complete(std::string_view queue, v1::QueueSettings given);
[[nodiscard]] Result<v1::QueueSettings> updated(std::string_view queue, v1::QueueSettings settings,
                                                const v1::QueueSettings& changes);
[[nodiscard]] Result<v1::Rate> complete(std::string_view field, v1::Rate given);
[[nodiscard]] Result<v1::TopicSettings> complete(v1::TopicSettings given);
[[nodiscard]] Result<v1::BucketSettings> complete(v1::BucketSettings given);
/// Neither looks at the destination or the time zone.
[[nodiscard]] Result<v1::ScheduleSettings> complete(v1::ScheduleSettings given);
[[nodiscard]] Result<v1::ScheduleSettings> updated(v1::ScheduleSettings settings,
                                                   const v1::ScheduleSettings& changes);
/// Leaves alone those that only name a circuit, or turn the breaker off.
[[nodiscard]] Result<v1::BreakerSettings> complete(v1::BreakerSettings given);
[[nodiscard]] v1::BreakerSettings with_defaults(v1::BreakerSettings given);
[[nodiscard]] bool is_off(const v1::BreakerSettings& settings);
[[nodiscard]] bool only_names_circuit(const v1::BreakerSettings& settings);

/// Refuses, naming each difference, unless every setting in `given` equals the one in `existing`.
[[nodiscard]] Result<> check_agreement(std::string_view kind, std::string_view name,
                                       const google::protobuf::Message& given,
                                       const google::protobuf::Message& existing);

/// How long a message waits after its `failures`th failure. `jitter` is from 0 to 1.
[[nodiscard]] Duration backoff_after(const v1::QueueSettings& settings, std::uint32_t failures,
                                     double jitter);

}  // namespace weir::core
