#include <algorithm>
#include <limits>

#include "client/cli/commands.h"
#include "client/cli/output.h"
#include "client/cli/render.h"
#include "client/cli/report.h"
#include "proto/wire/limits.h"

namespace weir::cli {

namespace {

/// Prints up to `wanted` messages, and takes them off that.
Result<> print_matches(Connection& connection, const std::string& queue, const Filter& filter,
                       std::uint64_t& wanted) {
  PeekOptions options{.filter = filter};
  do {
    options.page_size = std::min<std::uint64_t>(wanted, wire::max_page_size);
    const Result<PeekPage> page = connection.client.peek(queue, options);
    if (!page) {
      return fail(page.error());
    }
    std::string text;
    for (const Delivery& message : page->messages) {
      append_message(text, message, connection.json);
    }
    if (Result<> printed = print(text); !printed) {
      return printed;
    }
    if (filter.id && !page->messages.empty()) {
      return {};
    }
    wanted -= page->messages.size();
    options.page_token = page->next_page_token;
  } while (wanted > 0 && !options.page_token.empty());
  return filter.id ? no_such_message(queue, *filter.id) : Result<>();
}

}  // namespace

Result<> execute(Connection& connection, const Peek& command) {
  std::uint64_t wanted = command.count.value_or(std::numeric_limits<std::uint64_t>::max());
  Filter filter = command.filter;
  if (filter.state || filter.id || filter == Filter()) {
    return print_matches(connection, command.queue, filter, wanted);
  }
  // All that a purge with this filter would look at.
  Result<> printed;
  for (const State state : {State::leased, State::ready, State::retrying, State::delayed}) {
    filter.state = state;
    if (printed && wanted > 0) {
      printed = print_matches(connection, command.queue, filter, wanted);
    }
  }
  return printed;
}

}  // namespace weir::cli
