#include "tests/simulation/referee.h"

#include <algorithm>

#include "tests/simulation/views.h"

namespace weir::simulation {
namespace {

template <typename Wanted>
void require_reply(const core::Reply& reply) {
  require(std::holds_alternative<Wanted>(reply), "a command is refused, or answered out of order");
}

}  // namespace

Referee::Referee(Trace& trace, const Now& now, const MemoryStore& store,
                 const core::Budgets& budgets)
    : model(trace, now, budgets),
      trace_(trace),
      now_(now),
      ledger_(trace, model, durable_, store, budgets) {}

template <typename Request>
void Referee::apply(CallerId caller, const Request& request) {
  if constexpr (!requires { model.apply(request); }) {
    require(false, "only an audit asks that");
  } else if (const Refusal refusal = model.apply(request)) {
    expect_error(caller, *refusal);
  } else {
    pending_[caller].push_back({require_reply<core::Response>, model.state.definitions});
  }
}

void Referee::submitted(CallerId caller, const core::Command& command) {
  require(!waiting_.contains(caller), "a command overtakes an earlier one of its caller");
  take_effect(caller, command);
}

void Referee::take_effect(CallerId caller, const core::Command& command) {
  std::visit([&](const auto& each) { apply(caller, each); }, command);
  for (const auto& [dismissed, reason] : model.take_dismissed()) {
    expect_error(dismissed, reason);
  }
  // A grace of zero, or a shorter trip_timeout, is over at once.
  if (std::holds_alternative<core::Leave>(command) ||
      std::holds_alternative<core::Subscribe>(command) ||
      std::holds_alternative<v1::ReceiveRequest>(command)) {
    model.catch_up();
  }
}

void Referee::postponed(CallerId caller, const core::Command& command) {
  const bool behind_another = waiting_.contains(caller);
  Waiting& waiting = waiting_[caller].emplace_back(Waiting{command});
  if (const auto* request = std::get_if<v1::DeadLetterMessageRequest>(&command)) {
    require(!model.need_queue(request->queue()), "a queue that does not exist is searched");
    waiting.searched = model.state.queues.at(request->queue()).number;
    waiting.cutoff = model.mark();
    return;
  }
  if (auto* settle = std::get_if<core::Settle>(&waiting.command)) {
    for (core::Settlement& settlement : settle->settlements) {
      settlement.receipt = waiting.receipts.emplace_back(settlement.receipt);
    }
    waiting.claims = model.claims(*settle);
  }
  require(behind_another || !waiting.claims.empty(), "a command waits for no reason");
  trace_.reach(behind_another ? "postponed behind another" : "postponed");
  model.awaited.insert(waiting.claims.begin(), waiting.claims.end());
}

void Referee::resumed(CallerId caller) {
  std::list<Waiting>& all = waiting_.at(caller);
  const Waiting& waiting = all.front();
  for (const std::uint64_t queue : waiting.claims) {
    model.awaited.erase(model.awaited.find(queue));
  }
  const Revision before = model.state.revision;
  const auto* request = std::get_if<v1::DeadLetterMessageRequest>(&waiting.command);
  if (request == nullptr) {
    take_effect(caller, waiting.command);
  } else if (const Refusal refusal = model.eject(*request, waiting.searched, waiting.cutoff)) {
    expect_error(caller, *refusal);
  } else {
    pending_[caller].push_back({require_reply<core::Response>, changed_since(before)});
  }
  all.pop_front();
  if (all.empty()) {
    waiting_.erase(caller);
  }
}

void Referee::apply(CallerId caller, const core::Publish& command) {
  pending_[caller].push_back({ledger_.publish(command, now_), model.state.definitions});
}

void Referee::apply(CallerId caller, const core::Subscribe& command) {
  if (const Refusal refusal = model.subscribe(caller, command)) {
    expect_error(caller, *refusal);
  } else {
    const auto check = [expected = model.breaker_of(caller)](const core::Reply& reply) {
      require_reply<v1::Subscribed>(reply);
      const auto& told = std::get<v1::Subscribed>(reply);
      require((told.has_breaker() ? to_text(told.breaker()) : "") == expected,
              "the subscriber's breaker should be '{}'", expected);
    };
    pending_[caller].push_back({check});
  }
}

void Referee::apply(CallerId caller, const v1::ReceiveRequest& request) {
  if (const Refusal refusal = model.receive(caller, request)) {
    expect_error(caller, *refusal);
  }
}

void Referee::apply(CallerId caller, const core::Settle& command) {
  const Revision before = model.state.revision;
  const auto check = [this, verdicts = model.settle(caller, command)](const core::Reply& reply) {
    require_reply<core::Settled>(reply);
    const auto& settled = std::get<core::Settled>(reply);
    require(settled.count == verdicts.size(), "a settle has the wrong number of results");
    std::vector<Refusal> told(settled.count);
    for (const auto& [index, error] : settled.refusals) {
      told.at(index) = error.reason();
      trace_.reach(v1::Reason_Name(error.reason()));
    }
    for (std::size_t i = 0; i < told.size(); ++i) {
      require(
          told[i] == verdicts[i].refusal || (verdicts[i].may_be_lost && told[i] == v1::LEASE_LOST),
          "settlement {} is wrongly {}", i, told[i] ? "refused" : "accepted");
    }
  };
  pending_[caller].push_back({check, changed_since(before)});
}

void Referee::apply(CallerId caller, const core::Leave& command) {
  model.leave(caller, command.abandoning);
}

void Referee::apply(CallerId caller, const v1::PeekRequest& /*request*/) {
  // Its pages are judged together, by whoever turns them.
  pending_[caller].push_back({.check = [](const core::Reply&) {}, .is_peek = true});
}

void Referee::apply(CallerId caller, const v1::GetQueueRequest& request) {
  if (const Refusal refusal = model.need_queue(request.name())) {
    expect_error(caller, *refusal);
    return;
  }
  const auto check = [queue = model.state.queues.at(request.name()),
                      subscribers = model.subscribers(request.name()),
                      now = now_](const core::Reply& reply) {
    require_reply<core::Response>(reply);
    const auto& told = dynamic_cast<const v1::Queue&>(*std::get<core::Response>(reply));
    check_counts(told, queue, subscribers.size(), {now, now.time});
    check_subscribers(told, subscribers);
  };
  pending_[caller].push_back({check, model.state.definitions});
}

void Referee::apply(CallerId caller, const v1::DeadLetterMessageRequest& request) {
  const Refusal refusal = model.need_queue(request.queue());
  require(refusal.has_value(), "a message is sought without a wait");
  expect_error(caller, *refusal);
}

void Referee::apply(CallerId caller, const v1::GetCircuitRequest& request) {
  expect_circuit(caller, request.name(), model.state.definitions);
}

void Referee::apply(CallerId caller, const v1::ForceCircuitRequest& request) {
  const Refusal refusal = model.apply(request);
  expect_circuit(caller, request.name(), refusal ? model.state.definitions : model.state.revision);
}

void Referee::expect_circuit(CallerId caller, const std::string& name, Revision needs) {
  const auto circuits = model.named_circuits();
  if (!circuits.contains(name)) {
    expect_error(caller, v1::CIRCUIT_NOT_FOUND);
    return;
  }
  const auto check = [expected = circuits.at(name)](const core::Reply& reply) {
    require_reply<core::Response>(reply);
    require(to_text(dynamic_cast<const v1::Breaker&>(*std::get<core::Response>(reply))) == expected,
            "the circuit should be {}", expected);
  };
  pending_[caller].push_back({check, needs});
}

void Referee::expect_error(CallerId caller, v1::Reason reason) {
  trace_.reach("error " + v1::Reason_Name(reason));
  const auto check = [reason](const core::Reply& reply) {
    const auto* error = std::get_if<v1::Error>(&reply);
    require(error != nullptr && error->reason() == reason, "the answer should be {}",
            v1::Reason_Name(reason));
  };
  pending_[caller].push_back({check, model.state.definitions});
}

void Referee::replied(CallerId caller, const core::Reply& reply) {
  std::deque<Pending>& pending = pending_[caller];
  if (const auto* dropped = std::get_if<core::Dropped>(&reply)) {
    model.tell_dropped(caller, dropped->count);
  } else if (const auto* notice = std::get_if<v1::Breaker>(&reply)) {
    model.tell_breaker(caller, *notice);
  } else if (const auto* frame = std::get_if<core::Delivered>(&reply);
             frame != nullptr && (pending.empty() || !pending.front().is_peek)) {
    model.deliver(caller, Shown::from(*frame), durable_.revision);
  } else {
    require(!pending.empty(), "an answer comes that nobody waits for");
    require(pending.front().needs <= durable_.revision, "an answer comes before its commit");
    pending.front().check(reply);
    pending.pop_front();
  }
  if (pending.empty() || std::holds_alternative<v1::Error>(reply)) {
    pending_.erase(caller);
  }
}

void Referee::cut_off(CallerId caller, bool cleanly) {
  require(!cleanly || std::ranges::all_of(pending_[caller], &Pending::is_peek),
          "a clean stop leaves a command unanswered");
  pending_.erase(caller);
}

bool Referee::awaits_reply(CallerId caller) const {
  return pending_.contains(caller) || waiting_.contains(caller) || model.listens(caller);
}

void Referee::check_all_answered() const {
  require(pending_.empty() && waiting_.empty(), "a command is never answered");
}

void Referee::restart() {
  sealed_.clear();
  waiting_.clear();
  ledger_.restart();
  model.restart_from(durable_);
  durable_ = model.state;
}

}  // namespace weir::simulation
