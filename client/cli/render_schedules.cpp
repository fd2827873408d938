#include <algorithm>

#include "client/cli/json_fields.h"
#include "client/cli/layout.h"
#include "client/cli/render.h"

namespace weir::cli {
namespace {

Json describe_tick_message(const Message& message) {
  Json object = Json::object();
  add_bytes(object, "body", message.body);
  object["headers"] = message.headers;
  add_unless_null(object, "routing_key", or_null(message.routing_key));
  add_unless_null(object, "message_group", or_null(message.message_group));
  add_unless_null(object, "content_type", or_null(message.content_type));
  add_unless_null(object, "reply_to", or_null(message.reply_to));
  add_unless_null(object, "correlation_id", or_null(message.correlation_id));
  add_unless_null(object, "priority", message.priority == 0 ? Json() : Json(message.priority));
  add_unless_null(object, "delay", or_null(message.delay));
  add_unless_null(object, "ttl", or_null(message.ttl));
  return object;
}

Json describe_schedule(const ScheduleInfo& schedule) {
  const ScheduleSettings& settings = schedule.settings;
  const std::optional<Error>& error = schedule.error;
  return {{"name", schedule.name},
          {"destination", or_null(settings.destination)},
          {"cron", or_null(settings.cron)},
          {"time_zone", or_null(settings.time_zone)},
          {"interval", or_null(settings.interval)},
          {"paused", settings.paused.value_or(false)},
          {"next_time", or_null(schedule.next_time)},
          {"last_time", or_null(schedule.last_time)},
          {"ticks", schedule.ticks},
          {"error", error ? Json{{"reason", error->reason}, {"message", error->message}} : Json()},
          {"message", describe_tick_message(settings.message.value_or(Message()))}};
}

}  // namespace

std::string render(const ScheduleInfo& schedule, bool json) {
  return render_fields(describe_schedule(schedule), json);
}

std::string render(const std::vector<ScheduleInfo>& schedules, bool json) {
  std::vector<Json> rows(schedules.size());
  std::ranges::transform(schedules, rows.begin(), describe_schedule);
  return render_rows(rows,
                     {"name",
                      "destination",
                      "cron",
                      "time_zone",
                      "interval",
                      "paused",
                      "ticks",
                      "next_time",
                      {"error/reason", "error"}},
                     json);
}

}  // namespace weir::cli
