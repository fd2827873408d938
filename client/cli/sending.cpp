#include "client/cli/sending.h"

#include <fmt/core.h>

#include "client/cli/input.h"
#include "client/cli/report.h"
#include "proto/wire/limits.h"

namespace weir::cli {

Result<Destination> find_destination(Client& client, const std::string& name) {
  if (name.starts_with(wire::reply_prefix)) {
    return Destination{name, false, wire::largest_message_bytes};
  }
  const auto queue = find_queue_or_topic(client, name);
  if (!queue) {
    return fail(queue.error());
  }
  return Destination{name, !queue->has_value(),
                     (*queue ? (*queue)->settings.max_message_bytes : std::nullopt)
                         .value_or(wire::largest_message_bytes)};
}

Error too_large(const Destination& destination) {
  return {Code::invalid_argument, too_large_reason,
          fmt::format("the message is larger than the {} bytes that {} takes; {}",
                      destination.max_bytes, destination.name,
                      destination.max_bytes < wire::largest_message_bytes
                          ? "split it, or use a queue with a larger --max-message-bytes"
                          : "split it")};
}

Result<Message> complete(Message envelope, const std::optional<std::string>& body,
                         const Destination& destination) {
  Result<std::string> bytes = given_or_input(body, destination.max_bytes, too_large(destination));
  if (!bytes) {
    return fail(bytes.error());
  }
  envelope.body = std::move(*bytes);
  return envelope;
}

}  // namespace weir::cli
