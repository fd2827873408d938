#include "client/cli/connection.h"

#include <fmt/core.h>

#include <algorithm>

#include "client/cli/report.h"
#include "proto/wire/text.h"

namespace weir::cli {

Result<Connection> connect(const ClientFlags& flags) {
  constexpr Duration brief = std::chrono::seconds(3);
  const auto client = [&](Duration timeout) {
    return Client(
        {.servers = flags.servers, .namespace_name = flags.namespace_name, .timeout = timeout});
  };
  const Duration timeout = flags.timeout.value_or(ClientOptions{}.timeout);
  Connection connection{.client = client(timeout),
                        .impatient = client(std::min(timeout, brief)),
                        .namespace_name = flags.namespace_name,
                        .timeout = timeout,
                        .json = flags.json};
  if (const Result<> contact = (flags.timeout ? connection.client : connection.impatient).health();
      !contact) {
    return fail(contact.error());
  }
  return connection;
}

std::string in_namespace(const Connection& connection, const std::string& name) {
  return connection.namespace_name == ClientOptions{}.namespace_name
             ? name
             : name + " --namespace " + connection.namespace_name;
}

Result<std::optional<QueueInfo>> find_queue_or_topic(Client& client, std::string_view name) {
  Result<QueueInfo> queue = client.get_queue(name);
  if (queue) {
    return std::optional(std::move(*queue));
  }
  if (queue.error().reason == "WRONG_KIND") {
    return std::optional<QueueInfo>();
  }
  if (queue.error().reason == "NAME_NOT_FOUND") {
    queue.error().message =
        fmt::format("there is no queue or topic named {}; check the name, or create it first",
                    wire::quote(name));
  }
  return fail(queue.error());
}

}  // namespace weir::cli
