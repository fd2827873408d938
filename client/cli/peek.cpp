#include <algorithm>
#include <limits>

#include "client/cli/commands.h"
#include "client/cli/output.h"
#include "client/cli/render.h"
#include "client/cli/report.h"
#include "proto/wire/limits.h"

namespace weir::cli {

Result<> execute(Connection& connection, const Peek& command) {
  std::uint64_t wanted = command.count.value_or(std::numeric_limits<std::uint64_t>::max());
  PeekOptions options{.filter = command.filter};
  do {
    options.page_size = std::min<std::uint64_t>(wanted, wire::max_page_size);
    const Result<PeekPage> page = connection.client.peek(command.queue, options);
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
    if (command.filter.id && !page->messages.empty()) {
      return {};
    }
    wanted -= page->messages.size();
    options.page_token = page->next_page_token;
  } while (wanted > 0 && !options.page_token.empty());
  return command.filter.id ? no_such_message(command.queue, *command.filter.id) : Result<>();
}

}  // namespace weir::cli
