#include "client/cli/commands.h"
#include "client/cli/report.h"
#include "client/cli/show.h"

namespace weir::cli {

Result<> execute(Connection& connection, const ScheduleDefine& command) {
  if (command.update && command.envelope_given && !command.body) {
    return misuse("a schedule's message is replaced whole, so give its BODY too, or '' for none");
  }
  ScheduleSettings settings = command.settings;
  if (command.body || command.envelope_given) {
    settings.message = command.envelope;
    settings.message->body = command.body.value_or("");
  }
  return show_changed(connection, command.update
                                      ? connection.client.update_schedule(command.name, settings)
                                      : connection.client.create_schedule(command.name, settings));
}

Result<> execute(Connection& connection, const ScheduleList& /*command*/) {
  return show(connection, connection.client.list_schedules());
}

Result<> execute(Connection& connection, const ScheduleShow& command) {
  return show(connection, connection.client.get_schedule(command.name));
}

Result<> execute(Connection& connection, const ScheduleDelete& command) {
  const Result<> allowed = allow_deletion(
      connection.client.get_schedule(command.name), command.yes,
      [](const ScheduleInfo& schedule) { return "delete schedule " + schedule.name; });
  return allowed ? connection.client.delete_schedule(command.name) : allowed;
}

}  // namespace weir::cli
