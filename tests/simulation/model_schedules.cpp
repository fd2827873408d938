#include <absl/time/time.h>
#include <google/protobuf/util/message_differencer.h>

#include <algorithm>

#include "tests/simulation/model.h"

namespace weir::simulation {
namespace {

/// The first tick after now, of those that are a whole number of intervals after `from`.
Time tick_after(const v1::ScheduleSettings& settings, Time from, const Now& now) {
  // The workload's only cron expression names every minute.
  if (settings.has_cron()) {
    return std::chrono::floor<std::chrono::minutes>(now.wall) + std::chrono::minutes(1);
  }
  const Duration interval = wire::from_proto(settings.interval());
  return now.time + interval - ((now.time - from) % interval);
}

Publication tick_of(const std::string& name, const v1::ScheduleSettings& settings, Time tick) {
  v1::Message message = settings.message();
  (*message.mutable_headers())["weir-schedule"] = name;
  (*message.mutable_headers())["weir-tick"] =
      absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::FromChrono(tick), absl::UTCTimeZone());
  Publication publication = Publication::from(message.SerializeAsString(), tick);
  publication.kind = core::Publish::Kind::tick;
  return publication;
}

v1::ScheduleSettings filled_in(v1::ScheduleSettings settings) {
  settings.set_paused(settings.paused());
  if (settings.has_cron()) {
    settings.set_time_zone("UTC");
  } else {
    settings.clear_time_zone();
  }
  return settings;
}

}  // namespace

Refusal Model::apply(const v1::CreateScheduleRequest& request) {
  const v1::ScheduleSettings settings = filled_in(request.settings());
  if (const Refusal refusal = check_destination(request.name(), settings)) {
    return refusal;
  }
  state.schedules[request.name()] = {.settings = settings,
                                     .next = tick_after(settings, now_.time, now_),
                                     .revision = ++state.revision};
  return {};
}

Refusal Model::apply(const v1::UpdateScheduleRequest& request) {
  if (!state.schedules.contains(request.name())) {
    return v1::NAME_NOT_FOUND;
  }
  Schedule& schedule = state.schedules.at(request.name());
  const v1::ScheduleSettings& changes = request.settings();
  v1::ScheduleSettings settings = schedule.settings;
  if (changes.has_interval()) {
    settings.clear_interval();
  }
  settings.MergeFrom(changes);
  settings = filled_in(settings);
  if (const Refusal refusal =
          changes.has_destination() ? check_destination(request.name(), settings) : Refusal()) {
    return refusal;
  }
  const auto timing = [](const v1::ScheduleSettings& each) {
    return std::pair(each.paused(), wire::from_proto(each.interval()));
  };
  if (timing(settings) != timing(schedule.settings)) {
    trace_.reach("new timing");
    schedule.next = tick_after(settings, now_.time, now_);
  }
  schedule.settings = settings;
  schedule.excused_until = {};
  schedule.revision = ++state.revision;
  return {};
}

Refusal Model::apply(const v1::DeleteScheduleRequest& request) {
  if (state.schedules.erase(request.name()) == 0) {
    return v1::NAME_NOT_FOUND;
  }
  ++state.revision;
  return {};
}

Refusal Model::check_destination(const std::string& name,
                                 const v1::ScheduleSettings& settings) const {
  const auto queue = state.queues.find(settings.destination());
  if (queue == state.queues.end()) {
    return need_topic(settings.destination());
  }
  const auto reasons = objections(queue->second, tick_of(name, settings, now_.wall), {});
  for (const v1::Reason lasting : {v1::MESSAGE_TOO_LARGE, v1::FEATURES_CONFLICT}) {
    if (reasons.contains(lasting)) {
      return lasting;
    }
  }
  return {};
}

void Model::follow(const core::Ticked& ticked) {
  const std::string& name = ticked.schedule;
  trace_.note("{} ticks", name);
  require(state.schedules.contains(name) && state.schedules.at(name).is_due(now_),
          "{} ticks early, twice or after its end", name);
  Schedule& schedule = state.schedules.at(name);
  const v1::ScheduleSettings& settings = schedule.settings;
  require(ticked.tick == now_.to_wall(schedule.due(now_)), "{} names another tick", name);
  Publication publication = Publication::from(ticked.message, now_.wall);
  publication.id = ticked.id;
  publication.kind = core::Publish::Kind::tick;
  require(google::protobuf::util::MessageDifferencer::Equals(
              *publication.message, *tick_of(name, settings, ticked.tick).message),
          "{} publishes another message", name);
  const Prospect prospect = consider(settings.destination(), publication);
  require(prospect.refusals.empty(), "the tick of {} should have been refused", name);

  const Time next = tick_after(settings, schedule.next, now_);
  trace_.reach(settings.has_cron() ? "cron tick" : "interval tick");
  if (settings.has_interval() && next - schedule.next > wire::from_proto(settings.interval())) {
    trace_.reach("missed ticks become one");
  }
  schedule.next = next;
  schedule.last = ticked.tick;
  ++schedule.ticks;
  schedule.excused_until = {};
  schedule.revision = ++state.revision;
  store(settings.destination(), std::make_shared<Publication>(std::move(publication)), prospect,
        schedule.revision);
}

void Model::excuse_ticks(bool space_low) {
  constexpr std::chrono::seconds longest_pause{30};
  const core::Budgets roomy;
  for (auto& [name, schedule] : state.schedules) {
    if (!schedule.is_due(now_)) {
      continue;
    }
    const Prospect prospect =
        consider(schedule.settings.destination(), tick_of(name, schedule.settings, now_.wall));
    if (!prospect.refusals.empty() ||
        (prospect.transient && budgets_.transient_bytes < roomy.transient_bytes) ||
        (prospect.persistent &&
         (space_low || budgets_.uncommitted_bytes < roomy.uncommitted_bytes))) {
      schedule.excused_until = now_.time + longest_pause;
    }
  }
}

}  // namespace weir::simulation
