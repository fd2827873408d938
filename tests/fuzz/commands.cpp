#include "tests/fuzz/script.h"
#include "tests/fuzz/targets.h"

namespace weir::fuzz {

void fuzz_commands(Input input) {
  Opening opening = input.percent(10) ? Opening() : busy_opening();
  Session session(std::move(opening.disk), budgets_from(input),
                  [&](const Proto& response) { opening.composer.hear(response); });
  play(session, opening.composer, input);
  session.rest();
  for (const Session::Call* call : session.open_calls()) {
    const std::string& name = call->method().name();
    require(name == "Receive" || call->response() != nullptr, "a {} is never answered", name);
  }
  wind_down(session);
  require(!session.damage(), "{}", session.damage().value_or(""));
  require(!session.garbled(), "a reply to {} cannot be parsed", session.garbled().value_or(""));
  require(session.store().disk().payloads.empty(), "payloads outlive all queues");
}

}  // namespace weir::fuzz
