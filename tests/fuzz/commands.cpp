#include "broker/core/keys.h"
#include "tests/fuzz/script.h"
#include "tests/fuzz/targets.h"
#include "tests/simulation/audited.h"

namespace weir::fuzz {

void fuzz_commands(Input input) {
  Opening opening = input.percent(10) ? Opening() : busy_opening();
  Session session(std::move(opening.disk), budgets_from(input),
                  [&](const Proto& response) { opening.composer.hear(response); });
  play(session, opening.composer, input);
  session.rest();
  for (const Session::Call* call : session.open_calls()) {
    const std::string& name = call->method().name();
    require(
        name == "Receive" || name == "Ask" || name == "Multiplex" || call->response() != nullptr,
        "a {} is never answered", name);
  }
  for (const auto& [fault, count] :
       simulation::Audited(session.store().disk(), false).report.faults) {
    require(false, "a check finds that {}", fault);
  }
  wind_down(session);
  require(!session.damage(), "{}", session.damage().value_or(""));
  require(!session.garbled(), "a reply to {} cannot be parsed", session.garbled().value_or(""));
  require(session.store().disk().payloads.empty(), "payloads outlive all queues");
  for (const auto& [key, value] : session.store().disk().records) {
    using enum core::keys::Kind;
    const core::keys::Kind kind = core::keys::kind_of(key);
    require(kind != schedule && kind != bucket && kind != in_bucket,
            "a record of kind {} outlives all schedules and buckets", static_cast<int>(kind));
  }
}

}  // namespace weir::fuzz
