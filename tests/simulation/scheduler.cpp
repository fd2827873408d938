#include "tests/simulation/actors.h"

namespace weir::simulation {

void Scheduler::act() {
  Random& random = stage_.random;
  const std::string name = random.one_of({"a", "z"});
  if (!stage_.world.state().schedules.contains(name) && random.percent(90)) {
    v1::CreateScheduleRequest request;
    request.set_name(name);
    v1::ScheduleSettings& settings = *request.mutable_settings();
    settings.set_destination(stage_.some_destination());
    *settings.mutable_message() = stage_.some_plain_message();
    // A message's own label would promise that its group has no other.
    settings.mutable_message()->set_correlation_id("tick of " + name);
    set_timing(settings);
    stage_.world.open_and_send(request);
  } else if (random.percent(25)) {
    update(name);
  } else if (random.percent(8)) {
    remove(name);
  } else {
    v1::GetScheduleRequest request;
    request.set_name(name);
    stage_.world.open_and_send(request);
  }
}

void Scheduler::delete_all() {
  for (const auto& [name, schedule] : std::map(stage_.world.state().schedules)) {
    remove(name);
  }
}

void Scheduler::set_timing(v1::ScheduleSettings& settings) {
  if (stage_.random.percent(20)) {
    settings.set_cron("* * * * *");
  } else {
    *settings.mutable_interval() = wire::to_proto(tick * stage_.random.one_of({2, 3, 7, 25}));
  }
}

void Scheduler::update(const std::string& name) {
  Random& random = stage_.random;
  v1::UpdateScheduleRequest request;
  request.set_name(name);
  v1::ScheduleSettings& settings = *request.mutable_settings();
  if (random.percent(50)) {
    settings.set_paused(random.percent(30));
  }
  if (random.percent(30)) {
    set_timing(settings);
  }
  if (random.percent(30)) {
    settings.set_destination(stage_.some_destination());
  }
  stage_.world.open_and_send(request);
}

void Scheduler::remove(const std::string& name) {
  v1::DeleteScheduleRequest request;
  request.set_name(name);
  stage_.world.open_and_send(request);
}

}  // namespace weir::simulation
