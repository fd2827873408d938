#include <algorithm>

#include "tests/simulation/model.h"

namespace weir::simulation {
namespace {

/// The wait doubles, with up to a fifth added. So that the longest wait is spread too and is still
/// the longest, up to a fifth is taken off that one.
Copy::Due after_backoff(const v1::QueueSettings& settings, std::uint32_t attempts, Time now) {
  const Duration first = wire::from_proto(settings.backoff());
  const Duration longest = wire::from_proto(settings.max_backoff());
  const Duration doubled = first * (std::int64_t{1} << std::min(attempts - 1, 30U));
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
  target.copies.push_back({.publication = publication, .position = number, .version = number});
}

std::vector<Model::Verdict> Model::settle(CallerId caller, const core::Settle& command) {
  if (consumers_.contains(caller)) {
    Consumer& subscriber = consumers_.at(caller);
    subscriber.silent = false;
    subscriber.prefetch = command.prefetch.value_or(subscriber.prefetch);
  }
  std::vector<Verdict> verdicts;
  verdicts.reserve(command.settlements.size());
  for (const core::Settlement& settlement : command.settlements) {
    verdicts.push_back(settle_one(settlement));
  }
  return verdicts;
}

Model::Verdict Model::settle_one(const core::Settlement& settlement) {
  const auto handout = handouts_.find(std::string(settlement.receipt));
  if (handout == handouts_.end()) {
    return {v1::INVALID_RECEIPT};
  }
  const auto [holder, frame] = handout->second;
  // A receipt from a new frame shows that its holder is reading, whichever call brings it.
  if (const auto found = consumers_.find(holder);
      found != consumers_.end() && frame > found->second.frame_seen) {
    found->second.frame_seen = frame;
    found->second.silent = false;
  }
  for (auto& [name, queue] : state.queues) {
    const auto copy = std::ranges::find(queue.copies, settlement.receipt, &Copy::receipt);
    if (copy == queue.copies.end() || (!copy->lease && settlement.action != v1::ACK)) {
      continue;
    }
    const v1::Settlement details = settlement.details ? *settlement.details : v1::Settlement();
    const bool may_be_lost = !copy->lease && may_drop(queue);
    trace_.reach(copy->lease ? v1::Action_Name(settlement.action) : "late ack");
    if (settlement.action == v1::ACK) {
      queue.drops_possible += may_be_lost ? 1 : 0;
      remove(name, *copy);
    } else if (settlement.action == v1::NACK) {
      nack(name, *copy, details);
    } else if (settlement.action == v1::REJECT) {
      fail(name, *copy, details.error());
      dead_letter(name, *copy, v1::DeadLetter::REJECTED, ++counter_);
    } else if (settlement.action == v1::RELEASE) {
      end_lease(*copy);
      copy->receipt.clear();
    } else {
      copy->lease->ends = now_.time + (details.has_lease() ? wire::from_proto(details.lease())
                                                           : consumers_.at(holder).lease);
    }
    return {{}, may_be_lost};
  }
  return {v1::LEASE_LOST};
}

void Model::nack(const std::string& queue, Copy& copy, const v1::Settlement& details) {
  fail(queue, copy, details.error());
  if (used_up(queue, copy)) {
    dead_letter(queue, copy, v1::DeadLetter::ATTEMPTS_EXHAUSTED, ++counter_);
    return;
  }
  end_lease(copy);
  copy.receipt.clear();
  const Time asked = now_.time + wire::from_proto(details.delay());
  copy.due = details.has_delay()
                 ? Copy::Due{asked, asked}
                 : after_backoff(state.queues.at(queue).settings, copy.history.attempts, now_.time);
}

void Model::leave(CallerId caller, bool abandoning) {
  if (!consumers_.contains(caller)) {
    return;
  }
  const std::string name = consumers_.at(caller).queue;
  if (abandoning) {
    abandon(caller, core::never, ++counter_);
  }
  for (Copy& copy : state.queues.at(name).copies) {
    if (copy.lease && copy.lease->holder == caller) {
      end_lease(copy);
      copy.receipt.clear();
    }
  }
  consumers_.erase(caller);
  if (state.queues.at(name).temporary) {
    remove_queue(name);
  }
}

void Model::expire_leases() {
  const std::uint64_t position = ++counter_;
  for (const auto& [caller, consumer] : consumers_) {
    abandon(caller, now_.time, position);
  }
  std::erase_if(consumers_, [&](const auto& each) {
    return !listens(each.first) && held_by(each.first).empty();
  });
}

void Model::abandon(CallerId holder, Time ending_by, std::uint64_t position) {
  Consumer& consumer = consumers_.at(holder);
  // A silent holder had others, whose leases ran out first.
  const bool alone = held_by(holder).size() == 1 && !consumer.silent;
  for (Copy& copy : state.queues.at(consumer.queue).copies) {
    if (!copy.lease || copy.lease->holder != holder || copy.lease->ends > ending_by) {
      continue;
    }
    trace_.note("{} is abandoned in {}", copy.publication->label, consumer.queue);
    trace_.reach(alone ? "abandoned alone" : "abandoned with others");
    consumer.silent = true;
    end_lease(copy);
    if (alone) {
      v1::Failure error;
      error.set_type("abandoned");
      fail(consumer.queue, copy, error);
      if (used_up(consumer.queue, copy)) {
        dead_letter(consumer.queue, copy, v1::DeadLetter::ATTEMPTS_EXHAUSTED, position);
      }
      return;
    }
  }
}

void Model::fail(const std::string& queue, Copy& copy, const v1::Failure& error) {
  ++copy.history.attempts;
  copy.history.last_error = to_text(error);
  copy.revision = change(state.queues.at(queue));
}

bool Model::used_up(const std::string& queue, const Copy& copy) const {
  return copy.history.attempts == state.queues.at(queue).settings.max_attempts();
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
             .version = ++counter_};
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
  copy.lease.reset();
  copy.version = ++counter_;
}

void Model::remove(const std::string& queue, Copy& copy) {
  Queue& from = state.queues.at(queue);
  from.copies.erase(from.copies.begin() + (&copy - from.copies.data()));
  change(from);
}

}  // namespace weir::simulation
