#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weir/client.h"

namespace weir::cli {

/// The flags that every client verb takes.
struct ClientFlags {
  std::vector<std::string> servers = ClientOptions{}.servers;
  std::string namespace_name = ClientOptions{}.namespace_name;
  bool json = false;
  std::optional<Duration> timeout;
};

/// A broker that has said that it serves.
struct Connection {
  /// Waits up to `timeout`, so it rides out a restart or a full queue.
  Client client;
  /// Gives up within a few seconds.
  Client impatient;
  std::string namespace_name;
  Duration timeout;
  bool json;
};

/// Fails soon if no broker is there: at the start that is more likely a mistake than a restart.
Result<Connection> connect(const ClientFlags& flags);

/// `name` as a suggested command must give it, which is with any namespace but the default.
[[nodiscard]] std::string in_namespace(const Connection& connection, const std::string& name);

/// The queue of that name, or nothing if the name is a topic's.
Result<std::optional<QueueInfo>> find_queue_or_topic(Client& client, std::string_view name);

}  // namespace weir::cli
