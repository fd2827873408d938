#pragma once

#include <google/protobuf/message.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "broker/core/types.h"
#include "weir/v1/admin.pb.h"

/// Names, defaults and ranges.
namespace weir::core {

inline constexpr std::size_t max_name_length = 127;
inline constexpr std::uint64_t default_max_message_bytes = wire::mib;

struct DurationRange {
  Duration least;
  Duration most;
};

inline constexpr DurationRange lease_range{std::chrono::milliseconds(100), std::chrono::hours(12)};

[[nodiscard]] Result<> check_name(std::string_view name);

/// `field` names the value in the error, which has the given reason.
[[nodiscard]] Result<Duration> check_duration(v1::Reason reason, std::string_view field,
                                              const google::protobuf::Duration& value,
                                              DurationRange range);
[[nodiscard]] Result<std::uint64_t> check_number(v1::Reason reason, std::string_view field,
                                                 std::uint64_t value, std::uint64_t least,
                                                 std::uint64_t most);
[[nodiscard]] Result<std::uint64_t> check_page_size(bool given, std::uint32_t value);

[[nodiscard]] std::string default_dead_letter(std::string_view queue);

/// The given settings, checked, with every default filled in.
[[nodiscard]] Result<v1::QueueSettings> complete(std::string_view queue, v1::QueueSettings given);
[[nodiscard]] Result<v1::TopicSettings> complete(v1::TopicSettings given);

/// Refuses, naming each difference, unless every setting in `given` equals the one in `existing`.
[[nodiscard]] Result<> check_agreement(std::string_view kind, std::string_view name,
                                       const google::protobuf::Message& given,
                                       const google::protobuf::Message& existing);

/// How long a message waits after its `attempts`th failure. `jitter` is from 0 to 1.
[[nodiscard]] Duration backoff_after(const v1::QueueSettings& settings, std::uint32_t attempts,
                                     double jitter);

}  // namespace weir::core
