#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "client/cli/connection.h"

/// What `pub` and `request` share.
namespace weir::cli {

struct Destination {
  std::string name;
  bool is_topic = false;
  /// No larger body is worth reading.
  std::size_t max_bytes = 0;
};

/// A queue, a topic, or the `reply_to` of a request.
Result<Destination> find_destination(Client& client, const std::string& name);

[[nodiscard]] Error too_large(const Destination& destination);

/// The envelope with `body`, or else with all of standard input.
Result<Message> complete(Message envelope, const std::optional<std::string>& body,
                         const Destination& destination);

}  // namespace weir::cli
