#include "tests/simulation/referee.h"

#include <algorithm>

#include "tests/simulation/views.h"

namespace weir::simulation {

Referee::Referee(Trace& trace, const Now& now, const MemoryStore& store,
                 const core::Budgets& budgets)
    : model(trace, now, budgets),
      trace_(trace),
      now_(now),
      store_(store),
      ledger_(trace, model, requests_, now, store, budgets) {}

template <typename Request>
void Referee::apply(CallerId caller, const Request& request) {
  if constexpr (!requires { model.apply(request); }) {
    require(false, "only an audit asks that");
  } else {
    const Revision before = model.state.revision;
    if (const Refusal refusal = model.apply(request)) {
      expect_error(caller, *refusal);
    } else {
      pending_[caller].push_back({require_reply<core::Response>,
                                  std::max(model.state.definitions, changed_since(before))});
    }
  }
}

void Referee::submitted(CallerId caller, const core::Command& command) {
  submitted_[caller].push_back({KeptCommand(command), now_.time});
}

void Referee::follow(const core::Applied& applied) {
  const CallerId caller = applied.caller;
  std::list<Submitted>& all = submitted_.at(caller);
  for (const std::uint64_t queue : all.front().claims) {
    model.awaited.erase(model.awaited.find(queue));
  }
  if (all.front().postponed) {
    trace_.note("{} goes on", static_cast<std::uint64_t>(caller));
  }
  outcome_ = applied.outcome.get();
  waited_ = now_.time - all.front().time;
  std::visit([&](const auto& each) { apply(caller, each); }, all.front().command.get());
  for (const auto& [dismissed, reason] : model.take_dismissed()) {
    expect_error(dismissed, reason);
  }
  expect_replies();
  // A grace of zero, or a shorter trip_timeout, is over at once.
  model.catch_up();
  all.pop_front();
  if (all.empty()) {
    submitted_.erase(caller);
  }
}

void Referee::follow(const core::Waited& waited) {
  const CallerId caller = waited.caller;
  if (!waited.over) {
    trace_.note("{} waits", static_cast<std::uint64_t>(caller));
    if (submitted_.contains(caller)) {
      postpone(submitted_.at(caller));
    }
  } else if (const auto ended = errands_.extract(caller)) {
    trace_.note("{} has been seen to", static_cast<std::uint64_t>(caller));
    const Errand& errand = ended.mapped();
    const auto queue = model.state.queues.find(errand.queue);
    if (queue == model.state.queues.end() || queue->second.number != errand.queue_number) {
      expect_error(caller, v1::NAME_NOT_FOUND);
    } else {
      errand.end();
    }
  }
}

void Referee::postpone(std::list<Submitted>& all) {
  const auto waiting = std::ranges::find(all, false, &Submitted::postponed);
  waiting->postponed = true;
  const core::Command& command = waiting->command.get();
  std::vector<std::string_view> receipts;
  bool reads = std::holds_alternative<core::Publish>(command) ||
               std::holds_alternative<v1::GetEntryRequest>(command);
  if (const auto* transact = std::get_if<core::Transact>(&command)) {
    receipts = transact->acks;
    reads = !transact->publications.empty() || !transact->writes.empty();
  } else if (const auto* settle = std::get_if<core::Settle>(&command)) {
    receipts = settle->acks;
    for (const core::Settlement& settlement : settle->settlements) {
      if (settlement.action == v1::ACK || settlement.action == v1::RECLAIM) {
        receipts.push_back(settlement.receipt);
      }
    }
    reads = !settle->publications.empty() || !settle->writes.empty();
  }
  for (const std::string_view receipt : receipts) {
    if (const auto queue = model.earlier_queue(receipt)) {
      waiting->claims.push_back(*queue);
    }
  }
  const bool behind_another = waiting != all.begin();
  require(behind_another || reads || !waiting->claims.empty(), "a command waits for no reason");
  trace_.reach(behind_another ? "postponed behind another" : "postponed");
  model.awaited.insert(waiting->claims.begin(), waiting->claims.end());
}

void Referee::apply(CallerId caller, const core::Subscribe& command) {
  const auto* subscribed = std::get_if<v1::Subscribed>(outcome_);
  if (const Refusal refusal =
          model.subscribe(caller, command, subscribed != nullptr ? subscribed->queue() : "")) {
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

void Referee::apply(CallerId caller, const core::Leave& command) {
  model.leave(caller, command.abandoning);
  requests_.leave(caller);
}

void Referee::apply(CallerId caller, const v1::PeekRequest& /*request*/) {
  expect_look(caller);
}

void Referee::apply(CallerId caller, const v1::CountMessagesRequest& /*request*/) {
  expect_look(caller);
}

void Referee::apply(CallerId caller, const v1::PurgeRequest& request) {
  v1::Job job;
  job.set_kind(v1::Job::PURGE);
  start_job(caller, request, std::move(job));
}

void Referee::apply(CallerId caller, const v1::RedriveRequest& request) {
  v1::Job job;
  job.set_kind(v1::Job::REDRIVE);
  *job.mutable_rate() = request.rate();
  start_job(caller, request, std::move(job));
}

template <typename Request>
void Referee::start_job(CallerId caller, const Request& request, v1::Job job) {
  if (request.dry_run()) {
    expect_look(caller);
    return;
  }
  const std::string& id = request.job_id();
  const bool purges = job.kind() == v1::Job::PURGE;
  const Revision before = model.state.revision;
  job.set_id(id);
  job.set_queue(request.queue());
  *job.mutable_filter() = request.filter();
  if (const Refusal refusal = model.start_job(std::move(job))) {
    expect_error(caller, *refusal);
  } else if (purges && model.state.jobs.at(id).status == v1::Job::RUNNING) {
    await_errand(caller, request.queue(), [this, caller, id] {
      require(model.state.jobs.at(id).status != v1::Job::RUNNING, "a purge is answered early");
      expect_job(caller, id, model.state.revision);
    });
  } else {
    expect_job(caller, id, changed_since(before));
  }
}

void Referee::apply(CallerId caller, const v1::GetJobRequest& request) {
  expect_job(caller, request.id(), 0);
}

void Referee::apply(CallerId caller, const v1::CancelJobRequest& request) {
  const Revision before = model.state.revision;
  if (const Refusal refusal = model.apply(request)) {
    expect_error(caller, *refusal);
  } else {
    expect_job(caller, request.id(), changed_since(before));
  }
}

void Referee::apply(CallerId caller, const v1::ResumeGroupRequest& request) {
  if (const Refusal refusal = model.need_queue(request.queue())) {
    expect_error(caller, *refusal);
    return;
  }
  const Revision before = model.state.revision;
  const std::size_t held =
      model.resume_groups(model.state.queues.at(request.queue()), request.message_group());
  const auto check = [held](const core::Reply& reply) {
    require(response<v1::ResumeGroupResponse>(reply).resumed() == held,
            "{} groups should be resumed", held);
  };
  pending_[caller].push_back({check, changed_since(before)});
}

void Referee::apply(CallerId caller, const v1::GetQueueRequest& request) {
  if (const Refusal refusal = model.need_queue(request.name())) {
    expect_error(caller, *refusal);
    return;
  }
  const auto check = [this, queue = model.state.queues.at(request.name()),
                      subscribers = model.subscribers(request.name()),
                      demand = model.demand_bounds(request.name()),
                      now = now_](const core::Reply& reply) {
    const auto& told = response<v1::Queue>(reply);
    trace_.reach("stall " + v1::Stall::Cause_Name(told.stats().stall().reason()));
    check_counts(told, queue, subscribers.size(), {now, now.time});
    check_subscribers(told, subscribers);
    check_demand(told, demand);
  };
  pending_[caller].push_back({check, model.state.definitions});
}

void Referee::apply(CallerId caller, const v1::DeadLetterMessageRequest& request) {
  if (const Refusal refusal = model.need_queue(request.queue())) {
    expect_error(caller, *refusal);
    return;
  }
  await_errand(caller, request.queue(), [this, caller, request, cutoff = ++model.state.counter] {
    const Revision before = model.state.revision;
    if (const Refusal refusal = model.eject(request, cutoff)) {
      expect_error(caller, *refusal);
    } else {
      pending_[caller].push_back({require_reply<core::Response>, changed_since(before)});
    }
  });
}

void Referee::apply(CallerId caller, const v1::GetScheduleRequest& request) {
  if (!model.state.schedules.contains(request.name())) {
    expect_error(caller, v1::NAME_NOT_FOUND);
    return;
  }
  const Schedule& schedule = model.state.schedules.at(request.name());
  const auto check = [this, schedule, now = now_](const core::Reply& reply) {
    const auto& told = response<v1::Schedule>(reply);
    check_schedule(told, schedule, now);
    if (told.has_error()) {
      trace_.reach("tick refused");
    }
  };
  pending_[caller].push_back({check, schedule.revision});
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
    require(to_text(response<v1::Breaker>(reply)) == expected, "the circuit should be {}",
            expected);
  };
  pending_[caller].push_back({check, needs});
}

void Referee::await_errand(CallerId caller, const std::string& queue, std::function<void()> end) {
  errands_[caller] = {queue, model.state.queues.at(queue).number, std::move(end)};
}

void Referee::expect_look(CallerId caller) {
  pending_[caller].push_back({.check = [](const core::Reply&) {}, .is_look = true});
}

void Referee::expect_job(CallerId caller, const std::string& id, Revision needs) {
  if (!model.state.jobs.contains(id)) {
    expect_error(caller, v1::JOB_NOT_FOUND);
    return;
  }
  const auto check = [job = model.state.jobs.at(id)](const core::Reply& reply) {
    check_job(response<v1::Job>(reply), job);
  };
  pending_[caller].push_back({check, needs});
}

void Referee::expect_outcome(CallerId caller, Revision needs) {
  const auto check = [kind = outcome_->index()](const core::Reply& reply) {
    require(reply.index() == kind, "a command is answered out of order");
  };
  pending_[caller].push_back({check, needs});
}

void Referee::expect_error(CallerId caller, v1::Reason reason, Revision needs) {
  trace_.reach("error " + v1::Reason_Name(reason));
  const auto check = [reason](const core::Reply& reply) {
    const auto* error = std::get_if<v1::Error>(&reply);
    require(error != nullptr && error->reason() == reason, "the answer should be {}",
            v1::Reason_Name(reason));
  };
  pending_[caller].push_back({check, std::max(needs, model.state.definitions)});
}

void Referee::end_turn() {
  requests_.time_out(now_.time);
  expect_replies();
  model.end_turn();
}

void Referee::replied(CallerId caller, const core::Reply& reply) {
  // Requests time out last in a turn.
  if (requests_.waits(caller)) {
    requests_.time_out(now_.time);
    expect_replies();
  }
  std::deque<Pending>& pending = pending_[caller];
  if (const auto* dropped = std::get_if<core::Dropped>(&reply)) {
    model.tell_dropped(caller, dropped->count);
  } else if (const auto* changed = std::get_if<core::Changed>(&reply)) {
    require(model.watchers.contains(caller), "a change goes to a caller that does not watch");
    model.watchers.at(caller).tell(*changed, now_, durable_.revision, trace_);
  } else if (const auto* demand = std::get_if<core::Demand>(&reply)) {
    model.tell_demand(caller, demand->count);
  } else if (const auto* notice = std::get_if<v1::Breaker>(&reply)) {
    model.tell_breaker(caller, *notice);
  } else if (const auto* frame = std::get_if<core::Delivered>(&reply);
             frame != nullptr && (pending.empty() || !pending.front().is_look)) {
    model.deliver(caller, *frame, durable_.revision);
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
  require(!cleanly || std::ranges::all_of(pending_[caller], &Pending::is_look),
          "a clean stop leaves a command unanswered");
  requests_.leave(caller);
  pending_.erase(caller);
}

bool Referee::awaits_reply(CallerId caller) const {
  return pending_.contains(caller) || submitted_.contains(caller) || errands_.contains(caller) ||
         model.listens(caller) || model.watchers.contains(caller) || requests_.waits(caller);
}

void Referee::check_all_answered() {
  for (auto& [caller, watcher] : model.watchers) {
    watcher.check_told_all(now_.time);
  }
  std::erase_if(model.watchers, [](const auto& each) { return each.second.ended; });
  require(pending_.empty() && submitted_.empty() && errands_.empty(),
          "a command is never answered");
}

void Referee::restart() {
  sealed_.clear();
  submitted_.clear();
  errands_.clear();
  requests_.clear();
  ledger_.restart(durable_.revision);
  model.restart_from(durable_);
  durable_ = model.state;
}

}  // namespace weir::simulation
