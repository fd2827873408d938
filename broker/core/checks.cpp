#include "broker/core/checks.h"

#include <absl/time/time.h>

namespace weir::core {

std::string to_text(Duration duration) {
  return absl::FormatDuration(absl::FromChrono(duration));
}

Result<Duration> check_duration(v1::Reason reason, std::string_view field,
                                const google::protobuf::Duration& value, DurationRange range) {
  const Duration duration = wire::from_proto(value);
  if (duration < range.least || duration > range.most) {
    return refuse(reason, "{} is {}; it must be from {} to {}", field, to_text(duration),
                  to_text(range.least), to_text(range.most));
  }
  return duration;
}

Result<std::uint64_t> check_number(v1::Reason reason, std::string_view field, std::uint64_t value,
                                   std::uint64_t least, std::uint64_t most) {
  if (value < least || value > most) {
    return refuse(reason, "{} is {}; it must be from {} to {}", field, value, least, most);
  }
  return value;
}

std::string Checks::text(std::string_view field, const std::string& value, std::size_t most_bytes) {
  if (value.size() > most_bytes) {
    require(
        refuse(reason_, "{} is {} bytes long; the limit is {}", field, value.size(), most_bytes));
    return {};
  }
  return value;
}

}  // namespace weir::core
