#pragma once

#include <absl/time/civil_time.h>
#include <absl/time/time.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "broker/core/types.h"

namespace weir::core {

/// A cron expression of five fields. If both of its days are restricted, either will do.
class Cron {
 public:
  /// A refusal gives the position of the fault, counting from 1.
  [[nodiscard]] static Result<Cron> parse(std::string_view text);

  /// The first tick after that wall time. `never` if there is none.
  [[nodiscard]] Time next_after(Time time, const absl::TimeZone& zone) const;

 private:
  enum Field : std::uint8_t { minute, hour, day, month, weekday };

  [[nodiscard]] bool has(Field field, int value) const {
    return (values_[field] >> value & 1) != 0;
  }
  [[nodiscard]] bool has(absl::CivilDay date) const;
  [[nodiscard]] std::optional<absl::CivilMinute> first_from(absl::CivilMinute time) const;

  /// A bit for each value.
  std::array<std::uint64_t, 5> values_{};
  bool either_day_ = false;
};

/// The one call in the core that reads files. Abseil reads each zone once.
[[nodiscard]] Result<absl::TimeZone> load_zone(const std::string& name);

}  // namespace weir::core
