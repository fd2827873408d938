#pragma once

#include <absl/container/btree_set.h>

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "broker/core/context.h"
#include "broker/core/intake.h"

namespace weir::core {

/// Publishes each schedule's message in the commit that moves it on to its next tick. So a tick is
/// published once, whatever the clock does or the broker suffers.
class Schedules {
 public:
  struct Schedule {
    stored::Schedule saved;
    /// Why its tick is overdue, and when that is tried again.
    std::optional<v1::Error> error;
    Time try_again;
    Duration patience{};
  };
  using ByName = std::map<std::string, Schedule, std::less<>>;

  Schedules(Context& context, Intake& intake) : context_(context), intake_(intake) {}

  void restore(const storage::Record& record);

  [[nodiscard]] Result<Schedule*> create(const std::string& name,
                                         const v1::ScheduleSettings& settings);
  [[nodiscard]] Result<Schedule*> update(Schedule& schedule, const v1::ScheduleSettings& changes);
  void remove(Schedule& schedule);
  [[nodiscard]] Result<Schedule*> schedule(std::string_view name);
  [[nodiscard]] const ByName& all() const { return schedules_; }
  [[nodiscard]] v1::Schedule describe(const Schedule& schedule) const;

  /// Publishes a step's worth of the ticks that are due. Returns when to call again.
  [[nodiscard]] Time step();

 private:
  using Timers = absl::btree_set<std::pair<Time, std::string>>;

  /// Refuses what is sound, and yet would not work here and now.
  [[nodiscard]] Result<> check(const std::string& name, const v1::ScheduleSettings& settings) const;
  /// The first tick after now. For an interval, it is a whole number of those after `from`. For a
  /// cron expression, it is after `last` too.
  [[nodiscard]] Result<Time> next_tick(const v1::ScheduleSettings& settings, Time from,
                                       Time last = {}) const;
  [[nodiscard]] Time next_in_wall_time(const stored::Schedule& saved) const;
  void tick(Schedule& schedule);
  void save(const Schedule& schedule);
  [[nodiscard]] std::pair<Timers&, Timers::value_type> timer_of(const Schedule& schedule);
  void arm(const Schedule& schedule);
  void disarm(const Schedule& schedule);

  Context& context_;
  Intake& intake_;
  ByName schedules_;
  /// Those of cron expressions are in wall time.
  Timers wall_timers_;
  Timers timers_;
};

}  // namespace weir::core
