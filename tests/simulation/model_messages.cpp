#include <algorithm>

#include "broker/core/id_text.h"
#include "tests/simulation/model.h"

namespace weir::simulation {
namespace {

/// The wait doubles, with up to a fifth added. So that the longest wait is spread too and is still
/// the longest, up to a fifth is taken off that one.
Copy::Due after_backoff(const v1::QueueSettings& settings, std::uint32_t failures, Time now) {
  const Duration first = wire::from_proto(settings.backoff());
  const Duration longest = wire::from_proto(settings.max_backoff());
  const Duration doubled = first * (std::int64_t{1} << std::min(failures - 1, 30U));
  return {now + std::max(first, std::min(doubled, longest * 4 / 5)),
          now + std::min(doubled * 6 / 5, longest)};
}

}  // namespace

void Model::enqueue(const std::string& queue, const PublicationPtr& publication) {
  Queue& target = state.queues.at(queue);
  if (publication->revision == 0) {
    publication->revision = change(target);
  }
  const std::uint64_t number = ++counter_;
  target.copies.push_back({.publication = publication,
                           .position = number,
                           .arrived = now_.time,
                           .version = number,
                           .stay = number});
}

std::vector<Model::Verdict> Model::settle(CallerId caller, const core::Settle& command) {
  if (listens(caller)) {
    Consumer& subscriber = consumers_.at(caller);
    subscriber.silent = false;
    subscriber.prefetch = command.prefetch.value_or(subscriber.prefetch);
  }
  std::vector<Verdict> verdicts;
  verdicts.reserve(command.settlements.size());
  for (const core::Settlement& settlement : command.settlements) {
    verdicts.push_back(settle_one(caller, settlement));
    retire_consumers();
  }
  return verdicts;
}

std::vector<std::uint64_t> Model::claims(const core::Settle& command) const {
  std::vector<std::uint64_t> queues;
  for (const auto& [receipt, action, details, publications] : command.settlements) {
    const auto handout = handouts_.find(std::string(receipt));
    if (handout != handouts_.end() && handout->second.holder == CallerId() &&
        (action == v1::ACK || action == v1::RECLAIM)) {
      queues.push_back(handout->second.queue);
    }
  }
  return queues;
}

Model::Verdict Model::settle_one(CallerId caller, const core::Settlement& settlement) {
  const v1::Action action = settlement.action;
  if (action == v1::RECLAIM && !listens(caller)) {
    return {v1::INVALID_REQUEST};
  }
  const auto known = handouts_.find(std::string(settlement.receipt));
  if (known == handouts_.end()) {
    return {v1::INVALID_RECEIPT};
  }
  const Handout& handout = known->second;
  // A receipt from a new frame shows that its holder is reading, whichever call brings it.
  if (const auto found = consumers_.find(handout.holder);
      found != consumers_.end() && handout.frame > found->second.frame_seen) {
    found->second.frame_seen = handout.frame;
    found->second.silent = false;
  }
  for (auto& [name, queue] : state.queues) {
    const auto copy = std::ranges::find(queue.copies, handout.stay, &Copy::stay);
    if (copy == queue.copies.end() || (copy->receipt != settlement.receipt && !copy->unclaimed) ||
        (action == v1::RECLAIM ? consumers_.at(caller).queue != name
                               : action != v1::ACK && !copy->lease)) {
      continue;
    }
    const v1::Settlement details = settlement.details ? *settlement.details : v1::Settlement();
    const bool may_be_lost = !copy->lease && may_drop(queue);
    trace_.reach(fmt::format("{}{}{}", copy->lease ? "" : "late ", v1::Action_Name(action),
                             handout.holder == CallerId() ? " after restart" : ""));
    if (action == v1::ACK) {
      queue.drops_possible += may_be_lost ? 1 : 0;
      ack(name, *copy, handout.frame);
    } else if (action == v1::NACK) {
      nack(name, *copy, details);
    } else if (action == v1::REJECT) {
      fail(name, *copy, details.error(), false);
      dead_letter(name, *copy, v1::DeadLetter::REJECTED, ++counter_);
    } else if (action == v1::RELEASE) {
      release(*copy);
    } else if (action == v1::RECLAIM) {
      reclaim(caller, *copy, settlement.receipt);
    } else {
      copy->lease->ends =
          now_.time + (details.has_lease() ? wire::from_proto(details.lease())
                                           : consumers_.at(copy->lease->holder).lease);
    }
    return {{}, may_be_lost};
  }
  return {v1::LEASE_LOST};
}

void Model::ack(const std::string& queue, Copy& copy, std::uint64_t frame) {
  if (copy.lease) {
    report(copy, true);
  }
  remove(queue, copy);
  for (Copy& other : state.queues.at(queue).copies) {
    if (other.failed_at < frame) {
      other.failed_at.reset();
    }
  }
}

void Model::nack(const std::string& queue, Copy& copy, const v1::Settlement& details) {
  const Circuit* circuit = circuit_of(consumers_.at(copy.lease->holder));
  fail(queue, copy, details.error(), circuit != nullptr && circuit->counts(details.error().type()));
  copy.history.abandonments = 0;
  if (used_up(queue, copy)) {
    dead_letter(queue, copy, v1::DeadLetter::ATTEMPTS_EXHAUSTED, ++counter_);
    return;
  }
  release(copy);
  copy.stay = ++counter_;
  Queue& home = state.queues.at(queue);
  ++home.retries;
  const Time asked = now_.time + wire::from_proto(details.delay());
  copy.due = details.has_delay() ? Copy::Due{asked, asked}
                                 : after_backoff(home.settings, copy.history.failures(), now_.time);
}

void Model::reclaim(CallerId caller, Copy& copy, std::string_view receipt) {
  // Under the same breaker, a probe stays one.
  if (copy.lease && consumers_.at(copy.lease->holder).circuit != consumers_.at(caller).circuit) {
    end_lease(copy);
  }
  grant(caller, copy, receipt, handouts_.at(std::string(receipt)).frame);
}

void Model::release(Copy& copy) {
  end_lease(copy);
  copy.receipt.clear();
}

Refusal Model::eject(const v1::DeadLetterMessageRequest& request, std::uint64_t queue,
                     std::uint64_t cutoff) {
  const auto named = state.queues.find(request.queue());
  if (named == state.queues.end() || named->second.number != queue) {
    return v1::NAME_NOT_FOUND;
  }
  for (Copy& copy : named->second.copies) {
    if (copy.position < cutoff && copy.publication->id &&
        core::IdText().of(*copy.publication->id) == request.id()) {
      if (copy.lease) {
        return v1::MESSAGE_LEASED;
      }
      dead_letter(request.queue(), copy, v1::DeadLetter::OPERATOR, ++counter_);
      return {};
    }
  }
  return v1::MESSAGE_NOT_FOUND;
}

void Model::fail(const std::string& queue, Copy& copy, const v1::Failure& error,
                 bool under_breaker) {
  if (under_breaker) {
    report(copy, false);
  }
  if (under_breaker && copy.failed_at) {
    trace_.reach("excused");
    ++copy.history.excused;
  } else {
    ++copy.history.attempts;
  }
  copy.failed_at = ++counter_;
  copy.history.last_error = to_text(error);
  copy.revision = change(state.queues.at(queue));
}

bool Model::used_up(const std::string& queue, const Copy& copy) const {
  const std::uint32_t most = state.queues.at(queue).settings.max_attempts();
  return most != 0 && copy.history.attempts == most;
}

void Model::dead_letter(const std::string& queue, Copy& copy, v1::DeadLetter::Cause cause,
                        std::uint64_t position) {
  v1::DeadLetter letter;
  letter.set_source(queue);
  letter.set_reason(cause);
  letter.set_attempts(copy.history.attempts);
  *letter.mutable_time() = wire::to_proto(now_.wall);
  Copy moved{.publication = copy.publication,
             .position = position,
             .history = {0, copy.history.last_error, to_text(letter)},
             .arrived = now_.time,
             .version = ++counter_,
             .stay = ++counter_};
  remove(queue, copy);

  const Queue& source = state.queues.at(queue);
  if (source.temporary) {
    return;
  }
  const std::string& name = source.settings.dead_letter();
  if (!state.queues.contains(name)) {
    add_queue(name, {}).settings.set_max_attempts(0);
    redefine();
  }
  Queue& target = state.queues.at(name);
  moved.revision = change(target);
  target.copies.push_back(std::move(moved));
  ++target.dead_letters_taken;
  trace_.reach(v1::DeadLetter::Cause_Name(cause));
  if (target.persistent() && !source.persistent()) {
    trace_.reach("dead letter goes to disk");
  }
}

void Model::end_lease(Copy& copy) {
  if (copy.lease) {
    change_circuit(consumers_.at(copy.lease->holder).circuit,
                   [&](Circuit& circuit) { circuit.end_lease(copy.lease->frame); });
  }
  copy.lease.reset();
  copy.version = ++counter_;
}

void Model::remove(const std::string& queue, Copy& copy) {
  end_lease(copy);
  Queue& from = state.queues.at(queue);
  from.copies.erase(from.copies.begin() + (&copy - from.copies.data()));
  change(from);
}

}  // namespace weir::simulation
