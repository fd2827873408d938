#include <fmt/core.h>

#include "client/cli/commands.h"
#include "client/cli/output.h"
#include "client/cli/render.h"
#include "client/cli/report.h"

namespace weir::cli {
namespace {

template <typename T>
Result<> show(const Connection& connection, const Result<T>& found) {
  return found ? print(render(*found, connection.json)) : fail(found.error());
}

/// Says nothing of a success unless JSON was asked for.
template <typename T>
Result<> show_created(const Connection& connection, const Result<T>& created) {
  return created && !connection.json ? Result<>() : show(connection, created);
}

std::string deletion_of(const QueueInfo& queue) {
  return fmt::format("delete queue {} with its messages ({})", queue.name,
                     queue.ready + queue.leased + queue.retrying);
}

std::string deletion_of(const TopicInfo& topic) {
  return fmt::format("delete topic {} with its bindings ({})", topic.name, topic.binding_count);
}

template <typename T>
Result<> allow_deletion(const Result<T>& found, bool yes) {
  if (!found) {
    return fail(found.error());
  }
  return yes ? Result<>() : ask_before(deletion_of(*found));
}

}  // namespace

Result<> execute(Connection& connection, const QueueCreate& command) {
  return show_created(connection, connection.client.create_queue(command.name, command.settings));
}

Result<> execute(Connection& connection, const QueueList& /*command*/) {
  return show(connection, connection.client.list_queues());
}

Result<> execute(Connection& connection, const QueueShow& command) {
  return show(connection, connection.client.get_queue(command.name));
}

Result<> execute(Connection& connection, const QueueDelete& command) {
  const Result<> allowed = allow_deletion(connection.client.get_queue(command.name), command.yes);
  return allowed ? connection.client.delete_queue(command.name) : allowed;
}

Result<> execute(Connection& connection, const QueueDeadLetter& command) {
  return connection.client.dead_letter_message(command.name, command.id);
}

Result<> execute(Connection& connection, const CircuitList& /*command*/) {
  return show(connection, connection.client.list_circuits());
}

Result<> execute(Connection& connection, const CircuitShow& command) {
  return show(connection, connection.client.get_circuit(command.name));
}

Result<> execute(Connection& connection, const CircuitForce& command) {
  const auto circuit = connection.client.force_circuit(command.name, command.force);
  if (circuit && circuit->forced && circuit->consumers == 0) {
    note(fmt::format("no consumer is on circuit {0} now; `weir circuit reset {0}` undoes this",
                     command.name));
  }
  return show_created(connection, circuit);
}

Result<> execute(Connection& connection, const TopicCreate& command) {
  return show_created(connection, connection.client.create_topic(command.name, command.settings));
}

Result<> execute(Connection& connection, const TopicList& /*command*/) {
  return show(connection, connection.client.list_topics());
}

Result<> execute(Connection& connection, const TopicShow& command) {
  return show(connection, connection.client.get_topic(command.name));
}

Result<> execute(Connection& connection, const TopicDelete& command) {
  const Result<> allowed = allow_deletion(connection.client.get_topic(command.name), command.yes);
  return allowed ? connection.client.delete_topic(command.name) : allowed;
}

Result<> execute(Connection& connection, const TopicBind& command) {
  return connection.client.bind(command.topic, command.binding);
}

Result<> execute(Connection& connection, const TopicUnbind& command) {
  return connection.client.unbind(command.topic, command.binding);
}

Result<> execute(Connection& connection, const Health& /*command*/) {
  // There is a connection only if the broker serves.
  return print(connection.json ? "{\"status\":\"serving\"}\n" : "serving\n");
}

}  // namespace weir::cli
