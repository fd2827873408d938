#include "broker/core/schedules.h"

#include <algorithm>

#include "broker/core/admission.h"
#include "broker/core/cron.h"
#include "broker/core/keys.h"
#include "broker/core/settings.h"

namespace weir::core {
namespace {

std::string message_for(const std::string& name, const v1::ScheduleSettings& settings, Time tick) {
  v1::Message message = settings.message();
  (*message.mutable_headers())["weir-schedule"] = name;
  (*message.mutable_headers())["weir-tick"] =
      absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ",
                       absl::FromUnixMicros(tick.time_since_epoch().count()), absl::UTCTimeZone());
  return message.SerializeAsString();
}

/// What decides when it ticks.
std::string timing_of(v1::ScheduleSettings settings) {
  settings.clear_destination();
  settings.clear_message();
  return settings.SerializeAsString();
}

}  // namespace

void Schedules::restore(const storage::Record& record) {
  auto saved = keys::parse<stored::Schedule>(record.key, record.value);
  Schedule& restored = schedules_[saved.name()];
  restored.saved = std::move(saved);
  arm(restored);
}

Result<Schedules::Schedule*> Schedules::create(const std::string& name,
                                               const v1::ScheduleSettings& settings) {
  if (const auto existing = schedules_.find(name); existing != schedules_.end()) {
    return check_agreement("schedule", name, settings, existing->second.saved.settings()).map([&] {
      return &existing->second;
    });
  }
  const auto completed = check_new_name("schedule", name, schedules_.size()).and_then([&] {
    return complete(settings);
  });
  return completed.and_then([&](const auto&) { return check(name, *completed); })
      .and_then([&] { return next_tick(*completed, context_.now.time); })
      .map([&](Time next) {
        Schedule& added = schedules_[name];
        added.saved.set_name(name);
        *added.saved.mutable_settings() = *completed;
        added.saved.set_next(next.time_since_epoch().count());
        save(added);
        arm(added);
        return &added;
      });
}

Result<Schedules::Schedule*> Schedules::update(Schedule& schedule,
                                               const v1::ScheduleSettings& changes) {
  stored::Schedule& saved = schedule.saved;
  const auto settings = updated(saved.settings(), changes);
  return settings
      .and_then([&](const auto&) {
        // One whose destination has gone can still be paused.
        return changes.has_destination() || changes.has_message() ? check(saved.name(), *settings)
                                                                  : Result<>();
      })
      .and_then([&] {
        return timing_of(*settings) == timing_of(saved.settings())
                   ? time_at(saved.next())
                   : next_tick(*settings, context_.now.time, time_at(saved.last()));
      })
      .map([&](Time next) {
        disarm(schedule);
        *saved.mutable_settings() = *settings;
        saved.set_next(next.time_since_epoch().count());
        schedule.error.reset();
        save(schedule);
        arm(schedule);
        return &schedule;
      });
}

void Schedules::remove(Schedule& schedule) {
  disarm(schedule);
  const std::string name = schedule.saved.name();
  context_.journal.batch().erase(keys::schedule(name));
  schedules_.erase(name);
}

Result<Schedules::Schedule*> Schedules::schedule(std::string_view name) {
  if (const auto found = schedules_.find(name); found != schedules_.end()) {
    return &found->second;
  }
  return Catalog::not_found("schedule", name);
}

Result<> Schedules::check(const std::string& name, const v1::ScheduleSettings& settings) const {
  const std::string encoded = message_for(name, settings, context_.now.wall);
  wire::MessageView view;
  return wire::parse_message(encoded, view)
      .and_then([&] { return intake_.destination(settings.destination()); })
      .and_then([&](const Destination& destination) {
        const Result<> admitted = destination.queue != nullptr
                                      ? check_admission(*destination.queue, view, view.size(), {})
                                      : Result<>();
        return admitted || admitted.error().retryable() ? Result<>() : admitted;
      });
}

Result<Time> Schedules::next_tick(const v1::ScheduleSettings& settings, Time from,
                                  Time last) const {
  if (settings.has_interval()) {
    const Duration interval = wire::from_proto(settings.interval());
    return from + (((context_.now.time - from) / interval + 1) * interval);
  }
  return load_zone(settings.time_zone()).and_then([&](const absl::TimeZone& zone) {
    return Cron::parse(settings.cron()).map([&](const Cron& cron) {
      // A clock that has been set back must not bring the last tick round again.
      return std::min(cron.next_after(std::max(context_.now.wall, last), zone),
                      context_.now.wall + Duration(wire::max_wait));
    });
  });
}

Time Schedules::next_in_wall_time(const stored::Schedule& saved) const {
  const Time next = time_at(saved.next());
  return saved.settings().has_cron() ? next : context_.now.to_wall(next);
}

v1::Schedule Schedules::describe(const Schedule& schedule) const {
  const stored::Schedule& saved = schedule.saved;
  v1::Schedule described;
  described.set_name(saved.name());
  *described.mutable_settings() = saved.settings();
  if (!saved.settings().paused()) {
    *described.mutable_next_time() = wire::to_proto(next_in_wall_time(saved));
  }
  if (saved.ticks() != 0) {
    *described.mutable_last_time() = wire::to_proto(time_at(saved.last()));
  }
  described.set_ticks(saved.ticks());
  if (schedule.error) {
    *described.mutable_error() = *schedule.error;
  }
  return described;
}

Time Schedules::step() {
  constexpr int most_ticks = 256;
  // Nothing tells of a step of the wall clock.
  constexpr std::chrono::minutes look_at_clock_every{1};
  const Now& now = context_.now;
  const auto first = [](const Timers& timers) {
    return timers.empty() ? never : timers.begin()->first;
  };
  for (int ticks = 0; ticks < most_ticks && first(wall_timers_) <= now.wall; ++ticks) {
    tick(schedules_.find(wall_timers_.begin()->second)->second);
  }
  for (int ticks = 0; ticks < most_ticks && first(timers_) <= now.time; ++ticks) {
    tick(schedules_.find(timers_.begin()->second)->second);
  }
  return wall_timers_.empty() ? first(timers_)
                              : std::min({first(timers_), now.from_wall(first(wall_timers_)),
                                          now.time + look_at_clock_every});
}

void Schedules::tick(Schedule& schedule) {
  stored::Schedule& saved = schedule.saved;
  const v1::ScheduleSettings& settings = saved.settings();
  disarm(schedule);
  context_.journal.start_command();
  // Now, so that a transient queue does not show the message before the commit.
  context_.journal.touch();
  const Time time = next_in_wall_time(saved);
  const std::string message = message_for(saved.name(), settings, time);
  const Result<Time> next = next_tick(settings, time_at(saved.next()), time);
  const Result<MessageId> published = next.and_then([&](Time) {
    return intake_.publish({settings.destination(), {message}, {}, Publish::Kind::tick})
        .and_then([](const Published& results) { return results.runs.front().first; });
  });
  if (published) {
    context_.note(Ticked{saved.name(), time, *published, message});
    saved.set_next(next->time_since_epoch().count());
    saved.set_last(time.time_since_epoch().count());
    saved.set_ticks(saved.ticks() + 1);
    schedule.error.reset();
    save(schedule);
  } else {
    if (!schedule.error) {
      context_.log.push_back(fmt::format("schedule {} cannot publish, and keeps trying: {}",
                                         saved.name(), published.error().message()));
    }
    schedule.patience =
        std::min<Duration>(schedule.error ? 2 * schedule.patience : std::chrono::milliseconds(250),
                           std::chrono::seconds(30));
    schedule.try_again = context_.now.time + schedule.patience;
    schedule.error = published.error();
  }
  arm(schedule);
}

void Schedules::save(const Schedule& schedule) {
  context_.journal.batch().put(keys::schedule(schedule.saved.name()),
                               schedule.saved.SerializeAsString());
}

std::pair<Schedules::Timers&, Schedules::Timers::value_type> Schedules::timer_of(
    const Schedule& schedule) {
  const stored::Schedule& saved = schedule.saved;
  return {saved.settings().has_cron() && !schedule.error ? wall_timers_ : timers_,
          {schedule.error ? schedule.try_again : time_at(saved.next()), saved.name()}};
}

void Schedules::arm(const Schedule& schedule) {
  if (auto [timers, timer] = timer_of(schedule); !schedule.saved.settings().paused()) {
    timers.insert(std::move(timer));
  }
}

void Schedules::disarm(const Schedule& schedule) {
  const auto [timers, timer] = timer_of(schedule);
  timers.erase(timer);
}

}  // namespace weir::core
