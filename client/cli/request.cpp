#include <fmt/core.h>

#include <algorithm>

#include "client/cli/commands.h"
#include "client/cli/output.h"
#include "client/cli/render.h"
#include "client/cli/report.h"
#include "client/cli/sending.h"

namespace weir::cli {
namespace {

std::string render_replies(const Gathered& gathered, bool from_topic, bool json) {
  std::string text;
  for (const Gathered::Reply& reply : gathered.replies) {
    if (json) {
      text += render(reply);
    } else if (from_topic) {
      append_line(text, without_line_end(reply.message.body()));
    } else {
      text += verbatim(reply.message.body());
    }
  }
  return text;
}

/// Says what is missing. Queues that stay silent are a failure only if all do.
Result<> account_for(const Gathered& gathered, const Request& command) {
  if (gathered.reached == 0) {
    return fail(fmt::format("the request reached no queue; see the bindings of topic {}",
                            command.destination));
  }
  const std::size_t came = gathered.replies.size() + gathered.dropped;
  const std::string tally = fmt::format("{} of the {} that the request reached replied in time",
                                        came, counted(gathered.reached, "queue"));
  if (came == 0) {
    return fail(tally + "; check that they have consumers that reply, or raise --timeout");
  }
  if (came < std::min(gathered.reached, command.options.max_replies.value_or(gathered.reached))) {
    note(tally);
  }
  if (gathered.dropped != 0) {
    return fail(
        fmt::format("{} of the replies had to be left out, since together they may take 4 MiB; "
                    "make them smaller",
                    gathered.dropped));
  }
  return {};
}

}  // namespace

Result<> execute(Connection& connection, const Request& command) {
  const Result<Destination> destination = find_destination(connection.client, command.destination);
  if (!destination) {
    return fail(destination.error());
  }
  const Result<Message> message = complete(command.envelope, command.body, *destination);
  if (!message) {
    return fail(message.error());
  }
  const Result<Gathered> gathered =
      connection.client.gather(command.destination, *message, command.options);
  if (!gathered) {
    return fail(gathered.error());
  }
  const Result<> printed = print(render_replies(*gathered, destination->is_topic, connection.json));
  return printed ? account_for(*gathered, command) : printed;
}

}  // namespace weir::cli
