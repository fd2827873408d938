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

void Model::hear_from(CallerId caller, std::optional<std::uint32_t> prefetch) {
  if (listens(caller)) {
    Consumer& subscriber = consumers_.at(caller);
    subscriber.silent = false;
    subscriber.prefetch = prefetch.value_or(subscriber.prefetch);
  }
}

std::optional<std::uint64_t> Model::earlier_queue(std::string_view receipt) const {
  const auto found = handouts_.find(std::string(receipt));
  return found != handouts_.end() && found->second.holder == CallerId()
             ? std::optional(found->second.queue)
             : std::nullopt;
}

tl::expected<Model::Claim, v1::Reason> Model::claim(std::string_view receipt) {
  const auto known = handouts_.find(std::string(receipt));
  if (known == handouts_.end()) {
    return tl::unexpected(v1::INVALID_RECEIPT);
  }
  for (auto& [name, queue] : state.queues) {
    const auto copy = std::ranges::find(queue.copies, known->second.stay, &Copy::stay);
    if (copy != queue.copies.end() && (copy->receipt == receipt || copy->unclaimed) &&
        !state.purging(name)) {
      // One that nobody holds may have been parked while it waited for its group.
      const bool may_be_parked = queue.paged && queue.may_lag(*copy);
      return Claim{name, &*copy, may_be_parked || (copy->unclaimed && copy->displaced)};
    }
  }
  return tl::unexpected(v1::LEASE_LOST);
}

void Model::settle(CallerId caller, const core::Settlement& settlement, Refusal told) {
  const v1::Action action = settlement.action;
  if (action == v1::RECLAIM && !listens(caller)) {
    require(told == v1::INVALID_REQUEST, "a RECLAIM that is not on a stream is not refused");
    return;
  }
  // A receipt from a new frame shows that its holder is reading, whichever call brings it.
  if (const auto known = handouts_.find(std::string(settlement.receipt));
      known != handouts_.end()) {
    const Handout& handout = known->second;
    if (const auto found = consumers_.find(handout.holder);
        found != consumers_.end() && handout.frame > found->second.frame_seen) {
      found->second.frame_seen = handout.frame;
      found->second.silent = false;
    }
  }
  auto claimed = claim(settlement.receipt);
  if (claimed && ((claimed->doubtful && told) ||
                  (action == v1::RECLAIM ? !may_reclaim(caller, *claimed, settlement.receipt, told)
                                         : action != v1::ACK && !claimed->copy->lease))) {
    claimed = tl::unexpected(v1::LEASE_LOST);
  }
  require(told == (claimed ? Refusal() : claimed.error()), "{} of {} is wrongly {}",
          v1::Action_Name(action), claimed ? claimed->copy->label() : "a stale receipt",
          told ? "refused" : "accepted");
  if (claimed) {
    act_on(caller, *claimed, settlement);
    retire_consumers();
  } else {
    trace_.reach(v1::Reason_Name(*told));
  }
}

bool Model::may_reclaim(CallerId caller, const Claim& claimed, std::string_view receipt,
                        Refusal told) const {
  const Queue& queue = state.queues.at(claimed.queue);
  const Copy& copy = *claimed.copy;
  const auto may_be_retrying = [&](const Copy& other) {
    return other.due && &other != &copy && !copy.group.empty() && other.group == copy.group;
  };
  return consumers_.at(caller).queue == claimed.queue &&
         (copy.lease ||
          (!queue.group_is_busy(copy, now_.time, handouts_.at(std::string(receipt)).frame) &&
           (!told || std::ranges::none_of(queue.copies, may_be_retrying))));
}

void Model::act_on(CallerId caller, const Claim& claimed, const core::Settlement& settlement) {
  const v1::Action action = settlement.action;
  const Handout& handout = handouts_.at(std::string(settlement.receipt));
  const v1::Settlement details = settlement.details ? *settlement.details : v1::Settlement();
  Copy& copy = *claimed.copy;
  simultaneous_.clear();
  state.queues.at(claimed.queue).thinned |= !copy.lease;
  trace_.reach(fmt::format("{}{}{}", copy.lease ? "" : "late ", v1::Action_Name(action),
                           handout.holder == CallerId() ? " after restart" : ""));
  if (action == v1::ACK) {
    ack(claimed.queue, copy, handout.frame);
  } else if (action == v1::NACK) {
    nack(claimed.queue, copy, details);
  } else if (action == v1::REJECT) {
    fail(claimed.queue, copy, details.error(), false);
    dead_letter(claimed.queue, copy, v1::DeadLetter::REJECTED);
  } else if (action == v1::RELEASE) {
    release(copy);
  } else if (action == v1::RECLAIM) {
    reclaim(caller, copy, settlement.receipt);
  } else {
    copy.lease->ends = now_.time + (details.has_lease() ? wire::from_proto(details.lease())
                                                        : consumers_.at(copy.lease->holder).lease);
  }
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
    dead_letter(queue, copy, v1::DeadLetter::ATTEMPTS_EXHAUSTED);
    return;
  }
  release(copy);
  copy.stay = ++state.counter;
  const Queue& home = state.queues.at(queue);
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

Refusal Model::eject(const v1::DeadLetterMessageRequest& request, std::uint64_t cutoff) {
  for (Copy& copy : state.queues.at(request.queue()).copies) {
    if (copy.entered < cutoff && core::IdText().of(copy.publication->id) == request.id()) {
      if (copy.lease) {
        return v1::MESSAGE_LEASED;
      }
      dead_letter(request.queue(), copy, v1::DeadLetter::OPERATOR);
      return {};
    }
  }
  return v1::MESSAGE_NOT_FOUND;
}

std::size_t Model::resume_groups(Queue& queue, const std::string& group) {
  return std::erase_if(queue.held_groups, [&](const auto& each) {
    const bool meant = group.empty() || each.first == group;
    if (meant) {
      trace_.reach("group resumed");
      end_turn_of(queue, each.first);
    }
    return meant;
  });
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
  copy.failed_at = ++state.counter;
  copy.history.last_error = to_text(error);
  copy.revision = change(state.queues.at(queue));
}

bool Model::used_up(const std::string& queue, const Copy& copy) const {
  const std::uint32_t most = state.queues.at(queue).settings.max_attempts();
  return most != 0 && copy.history.attempts >= most;
}

void Model::dead_letter(const std::string& queue, Copy& copy, v1::DeadLetter::Cause cause) {
  Queue& source = state.queues.at(queue);
  if (source.holds_groups() && !copy.group.empty() &&
      (cause == v1::DeadLetter::REJECTED || cause == v1::DeadLetter::ATTEMPTS_EXHAUSTED)) {
    trace_.reach("group held");
    source.held_groups[copy.group].push_back({copy.publication->id, copy.position, copy.wave});
  }
  v1::DeadLetter letter;
  letter.set_source(queue);
  letter.set_reason(cause);
  letter.set_attempts(copy.history.attempts);
  *letter.mutable_time() = wire::to_proto(now_.wall);
  Copy moved{.publication = copy.publication,
             .history = {.last_error = copy.history.last_error,
                         .dead_letter = to_text(letter),
                         .source = queue,
                         .cause = cause}};
  remove(queue, copy);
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
  place(target, moved, now_.time);
  enter(target, std::move(moved));
  trace_.reach(v1::DeadLetter::Cause_Name(cause));
  if (target.persistent() && !source.persistent()) {
    trace_.reach("dead letter goes to disk");
  }
}

void Model::end_lease(Copy& copy) {
  if (copy.lease) {
    if (!leave_batch(copy, true)) {
      change_circuit(consumers_.at(copy.lease->holder).circuit,
                     [&](Circuit& circuit) { circuit.end_lease(copy.lease->frame); });
    }
    copy.last_held = ++state.counter;
  }
  copy.lease.reset();
  copy.version = ++state.counter;
}

void Model::remove(const std::string& queue, Copy& copy) {
  Queue& from = state.queues.at(queue);
  // One that was never delivered may be its group's first all the same.
  const bool had_turn = copy.lease || (!copy.delayed_until && !from.group_is_busy(copy, now_.time));
  from.thinned |= !copy.lease;
  end_lease(copy);
  if (had_turn && !copy.group.empty()) {
    end_turn_of(from, copy.group);
  }
  from.copies.erase(from.copies.begin() + (&copy - from.copies.data()));
  change(from);
}

void Model::end_turn_of(Queue& queue, const std::string& group) {
  const Revision revision = change(queue);
  for (Copy& copy : queue.copies) {
    copy.revision = copy.group == group ? std::max(copy.revision, revision) : copy.revision;
  }
}

}  // namespace weir::simulation
