#include <fmt/core.h>

#include <algorithm>

#include "client/cli/commands.h"
#include "client/cli/output.h"
#include "client/cli/report.h"
#include "client/cli/show.h"
#include "proto/wire/text.h"

namespace weir::cli {
namespace {

std::string queue_deletion(const QueueInfo& queue) {
  return fmt::format("delete queue {} with its messages ({})", queue.name,
                     queue.ready + queue.leased + queue.delayed + queue.retrying);
}

std::string topic_deletion(const TopicInfo& topic) {
  return fmt::format("delete topic {} with its bindings ({})", topic.name, topic.binding_count);
}

Result<> allow_namespace_deletion(Client& client, const std::string& name) {
  const auto all = client.list_namespaces();
  if (!all) {
    return fail(all.error());
  }
  // Left for the broker to refuse, one that is being created would be deleted unasked.
  if (std::ranges::count(*all, name) == 0) {
    return fail(Error{Code::not_found, "NAMESPACE_NOT_FOUND",
                      fmt::format("there is no namespace named {}; see `weir namespace list`",
                                  wire::quote(name))});
  }
  return ask_before(fmt::format("delete namespace {} with all that it holds", name));
}

}  // namespace

Result<> execute(Connection& connection, const QueueCreate& command) {
  return show_changed(connection, connection.client.create_queue(command.name, command.settings));
}

Result<> execute(Connection& connection, const QueueUpdate& command) {
  return show_changed(connection, connection.client.update_queue(command.name, command.settings));
}

Result<> execute(Connection& connection, const QueueList& /*command*/) {
  return show(connection, connection.client.list_queues());
}

Result<> execute(Connection& connection, const QueueShow& command) {
  return show(connection, connection.client.get_queue(command.name));
}

Result<> execute(Connection& connection, const QueueCount& command) {
  return show(connection, connection.client.count_messages(command.name, command.filter));
}

Result<> execute(Connection& connection, const QueuePause& command) {
  return show_changed(connection, connection.client.pause_queue(command.name));
}

Result<> execute(Connection& connection, const QueueResume& command) {
  return show_changed(connection, connection.client.resume_queue(command.name));
}

Result<> execute(Connection& connection, const QueueResumeGroup& command) {
  if (!command.all && !command.message_group) {
    return misuse("name the GROUP, or add --all for every held group");
  }
  const Result<std::uint64_t> resumed =
      command.all ? connection.client.resume_all_groups(command.name)
                  : connection.client.resume_group(command.name, *command.message_group);
  if (!resumed) {
    return fail(resumed.error());
  }
  if (*resumed == 0 && !command.all) {
    return fail(Error{Code::not_found, "NAME_NOT_FOUND",
                      fmt::format("queue {} holds no group {}", command.name,
                                  wire::quote(*command.message_group))});
  }
  return print(connection.json ? fmt::format("{{\"resumed\":{}}}\n", *resumed)
                               : fmt::format("resumed {}\n", counted(*resumed, "held group")));
}

Result<> execute(Connection& connection, const QueueDelete& command) {
  const Result<> allowed =
      allow_deletion(connection.client.get_queue(command.name), command.yes, queue_deletion);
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
    note(fmt::format("no consumer is on circuit {} now; `weir circuit reset {}` undoes this",
                     command.name, in_namespace(connection, command.name)));
  }
  return show_changed(connection, circuit);
}

Result<> execute(Connection& connection, const TopicCreate& command) {
  return show_changed(connection, connection.client.create_topic(command.name, command.settings));
}

Result<> execute(Connection& connection, const TopicList& /*command*/) {
  return show(connection, connection.client.list_topics());
}

Result<> execute(Connection& connection, const TopicShow& command) {
  return show(connection, connection.client.get_topic(command.name));
}

Result<> execute(Connection& connection, const TopicDelete& command) {
  const Result<> allowed =
      allow_deletion(connection.client.get_topic(command.name), command.yes, topic_deletion);
  return allowed ? connection.client.delete_topic(command.name) : allowed;
}

Result<> execute(Connection& connection, const TopicBind& command) {
  return connection.client.bind(command.topic, command.binding);
}

Result<> execute(Connection& connection, const TopicUnbind& command) {
  return connection.client.unbind(command.topic, command.binding);
}

Result<> execute(Connection& connection, const NamespaceCreate& command) {
  const Result<> created = connection.client.create_namespace(command.name);
  return created && connection.json ? print(render(std::vector{command.name}, true)) : created;
}

Result<> execute(Connection& connection, const NamespaceList& /*command*/) {
  return show(connection, connection.client.list_namespaces());
}

Result<> execute(Connection& connection, const NamespaceDelete& command) {
  const Result<> allowed =
      command.yes ? Result<>() : allow_namespace_deletion(connection.client, command.name);
  return allowed ? connection.client.delete_namespace(command.name) : allowed;
}

Result<> execute(Connection& connection, const Health& /*command*/) {
  // There is a connection only if the broker serves.
  const Result<bool> roomy = connection.client.has_disk_space();
  if (!roomy) {
    return fail(roomy.error());
  }
  if (*roomy) {
    return print(connection.json ? "{\"status\":\"serving\"}\n" : "serving\n");
  }
  // Still a success, or a probe would cut off the consumers that can make room.
  return print(connection.json
                   ? "{\"status\":\"serving\",\"publishes_refused\":\"DISK_LOW\"}\n"
                   : "serving, but publishes to persistent queues are refused: the disk is nearly "
                     "full; consume or purge messages, or free space\n");
}

}  // namespace weir::cli
