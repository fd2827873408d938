#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "weir/message.h"
#include "weir/result.h"

namespace weir {

/// A new schedule needs a `destination`, and a `cron` or an `interval`. A setting that is left out
/// is not compared with an existing schedule's, and is kept by an update.
struct ScheduleSettings {
  /// A queue or a topic.
  std::optional<std::string> destination{};
  /// Minute, hour, day of the month, month and day of the week, as in "*/15 8-19 * * MON-FRI".
  std::optional<std::string> cron{};
  /// With `cron`: an IANA name, such as "Europe/Berlin". Default "UTC".
  std::optional<std::string> time_zone{};
  /// The time between ticks, and until the first. At least 100 ms.
  std::optional<Duration> interval{};
  /// What each tick publishes, with the headers "weir-schedule" and "weir-tick". At most 16 KiB.
  /// Default: an empty message.
  std::optional<Message> message{};
  /// While it is paused there are no ticks, and none is made up for. Default false.
  std::optional<bool> paused{};
};

struct ScheduleInfo {
  std::string name;
  ScheduleSettings settings;
  /// The next tick, or one that is overdue. Empty while it is paused.
  std::optional<Timestamp> next_time;
  std::optional<Timestamp> last_time;
  /// How many messages it has published.
  std::uint64_t ticks = 0;
  /// Why a tick is overdue. It is tried again until it succeeds.
  std::optional<Error> error;
};

}  // namespace weir
