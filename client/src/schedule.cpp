#include <utility>

#include "client/src/asking.h"
#include "client/src/durations.h"
#include "client/src/encoding.h"
#include "client/src/errors.h"
#include "client/src/fields.h"
#include "proto/wire/message.h"
#include "weir/client.h"

namespace weir {
namespace detail {
namespace {

Message message_of(const v1::Message& proto) {
  return {proto.body(),
          {proto.headers().begin(), proto.headers().end()},
          proto.routing_key(),
          proto.content_type(),
          proto.reply_to(),
          proto.correlation_id(),
          proto.message_group(),
          proto.dedup_id(),
          proto.priority(),
          present_if(proto.has_delay(), from_proto(proto.delay())),
          present_if(proto.has_due_time(), from_proto(proto.due_time())),
          present_if(proto.has_ttl(), from_proto(proto.ttl()))};
}

Result<v1::ScheduleSettings> schedule_proto(const ScheduleSettings& settings) {
  v1::ScheduleSettings proto;
  if (settings.cron && settings.interval) {
    return fail(v1::INVALID_SETTING, "a schedule has a cron expression or an interval; give one");
  }
  if (settings.message) {
    std::string encoded;
    Encoding(*settings.message).append_to(encoded, v1::ScheduleSettings::kMessageFieldNumber);
    wire::MessageView view;
    if (const auto checked = wire::parse_message(
            *find_field(encoded, v1::ScheduleSettings::kMessageFieldNumber), view);
        !checked) {
      return tl::unexpected(from_proto(checked.error()));
    }
    proto.ParseFromString(encoded);
  }
  if (settings.destination) {
    proto.set_destination(*settings.destination);
  }
  if (settings.cron) {
    proto.set_cron(*settings.cron);
  }
  if (settings.time_zone) {
    proto.set_time_zone(*settings.time_zone);
  }
  if (settings.interval) {
    *proto.mutable_interval() = to_proto(*settings.interval);
  }
  if (settings.paused) {
    proto.set_paused(*settings.paused);
  }
  return proto;
}

template <typename Request>
Result<ScheduleInfo> define_schedule(Session& session, const std::string& method,
                                     std::string_view name, const ScheduleSettings& settings) {
  auto proto = schedule_proto(settings);
  if (!proto) {
    return tl::unexpected(proto.error());
  }
  auto request = named<Request>(name);
  *request.mutable_settings() = *std::move(proto);
  return describe<ScheduleInfo, v1::Schedule>(ask(session, method, std::move(request)));
}

}  // namespace

ScheduleInfo from_proto(const v1::Schedule& schedule) {
  const v1::ScheduleSettings& settings = schedule.settings();
  return {schedule.name(),
          {settings.destination(), present_if(settings.has_cron(), settings.cron()),
           present_if(settings.has_time_zone(), settings.time_zone()),
           present_if(settings.has_interval(), from_proto(settings.interval())),
           message_of(settings.message()), settings.paused()},
          present_if(schedule.has_next_time(), from_proto(schedule.next_time())),
          present_if(schedule.has_last_time(), from_proto(schedule.last_time())),
          schedule.ticks(),
          present_if(schedule.has_error(), from_proto(schedule.error()))};
}

}  // namespace detail

Result<ScheduleInfo> Client::create_schedule(std::string_view name,
                                             const ScheduleSettings& settings) {
  return detail::define_schedule<v1::CreateScheduleRequest>(*session_, "Schedules/CreateSchedule",
                                                            name, settings);
}

Result<ScheduleInfo> Client::update_schedule(std::string_view name,
                                             const ScheduleSettings& settings) {
  return detail::define_schedule<v1::UpdateScheduleRequest>(*session_, "Schedules/UpdateSchedule",
                                                            name, settings);
}

Result<ScheduleInfo> Client::get_schedule(std::string_view name) {
  return detail::describe<ScheduleInfo, v1::Schedule>(
      ask(*session_, "Schedules/GetSchedule", detail::named<v1::GetScheduleRequest>(name)));
}

Result<std::vector<ScheduleInfo>> Client::list_schedules() {
  return detail::list<ScheduleInfo, v1::ListSchedulesRequest, v1::ListSchedulesResponse>(
      *session_, "Schedules/ListSchedules",
      [](const auto& page) -> const auto& { return page.schedules(); });
}

Result<> Client::delete_schedule(std::string_view name) {
  return done(ask(*session_, "Schedules/DeleteSchedule",
                  detail::named<v1::DeleteScheduleRequest>(name), detail::Effect::removal));
}

}  // namespace weir
