#include "tests/simulation/ledger.h"

#include <algorithm>

namespace weir::simulation {
namespace {

bool same_answer(const std::vector<core::Accepted>& one, const std::vector<core::Accepted>& other) {
  return std::ranges::equal(one, other, [](const core::Accepted& a, const core::Accepted& b) {
    return a.id == b.id && a.duplicate == b.duplicate;
  });
}

std::string name_of(const Ledger::Sending& sending) {
  return sending.publications.empty()
             ? "a transaction"
             : Publication::from(sending.publications.front().message, {}).label;
}

}  // namespace

Revision Ledger::judge(const Sending& sending, const Outcome& outcome) {
  Series none;
  Series& series = sending.producer ? series_[{sending.producer->id(), sending.series}] : none;
  const auto [place, is_first] =
      series.try_emplace(sending.producer ? sending.producer->sequence() : 0);
  Record& record = place->second;
  if (!outcome) {
    return refused(sending, outcome.error(), is_first ? nullptr : &record);
  }
  require(outcome->size() == sending.publications.size() + (sending.writes.empty() ? 0 : 1),
          "an answer has the wrong number of ids");
  const bool repeats = record.answer && same_answer(*record.answer, *outcome);
  // The answer to what wrote nothing may have been stored with later sequences.
  if (record.stands() || (repeats && record.revision == 0)) {
    if (!repeats) {
      require(false, "{} is stored twice", name_of(sending));
    }
    trace_.reach(fmt::format("{}resend{}", sending.series.empty() ? "transaction " : "",
                             record.from_earlier_process ? " after restart" : ""));
    if (!sending.writes.empty()) {
      trace_.reach(record.from_earlier_process ? "write resent after restart" : "write resent");
    }
    return record.needs;
  }
  if (std::any_of(std::next(place), series.end(),
                  [](const auto& later) { return later.second.stands(); })) {
    require(false, "{} is stored after a later sequence", name_of(sending));
  }
  record = carry_out(sending, *outcome);
  return record.needs;
}

Ledger::Rehearsal Ledger::rehearse(const Sending& sending) {
  Rehearsal rehearsal;
  std::map<std::string, Amount> net;
  std::map<std::string, Amount> gross;
  std::set<const Copy*> acked;
  for (const std::string_view receipt : sending.acks) {
    const auto claim = model_.claim(receipt);
    if (!claim || claim->doubtful) {
      rehearsal.refusals.insert(claim ? v1::LEASE_LOST : claim.error());
    }
    if (claim && !acked.insert(claim->copy).second) {
      rehearsal.refusals.insert(v1::INVALID_REQUEST);
    } else if (claim) {
      rehearsal.replier = claim->copy->history.request ? claim->queue : rehearsal.replier;
      net[claim->queue] = net[claim->queue] - Amount::of(*claim->copy->publication);
      rehearsal.writes |= model_.state.queues.at(claim->queue).persistent();
    }
  }
  for (const auto& [destination, encoded] : sending.publications) {
    Publication& publication =
        rehearsal.publications.emplace_back(Publication::from(encoded, now_.wall));
    publication.kind = sending.kind;
    Model::Prospect prospect = model_.consider(std::string(destination), publication, net);
    rehearsal.refusals.merge(prospect.refusals);
    rehearsal.writes |= prospect.persistent;
    rehearsal.takes_memory |= prospect.transient;
    for (const std::string& name : prospect.queues) {
      net[name] = net[name] + Amount::of(publication);
      gross[name] = gross[name] + Amount::of(publication);
      if (const Queue& queue = model_.state.queues.at(name);
          !queue.drops_oldest() && queue.is_too_much(gross[name])) {
        rehearsal.refusals.insert(v1::FRAME_TOO_LARGE);
      }
    }
  }
  rehearse_writes(sending, rehearsal);
  return rehearsal;
}

void Ledger::rehearse_writes(const Sending& sending, Rehearsal& rehearsal) {
  std::set<std::pair<std::string_view, std::string_view>> named;
  for (const core::Write& write : sending.writes) {
    Model::Prospect prospect = model_.consider(write);
    if (!named.emplace(write.bucket, write.key).second) {
      prospect.refusals.insert(v1::INVALID_REQUEST);
    }
    rehearsal.refusals.merge(prospect.refusals);
    rehearsal.writes |= prospect.persistent;
    rehearsal.takes_memory |= prospect.transient;
  }
}

Ledger::Record Ledger::carry_out(const Sending& sending,
                                 const std::vector<core::Accepted>& answer) {
  Rehearsal rehearsal = rehearse(sending);
  const Revision revision = rehearsal.writes ? ++model_.state.revision : 0;
  Record record{answer, revision, revision};
  for (const std::string_view receipt : sending.acks) {
    model_.settle({}, {receipt, v1::ACK}, {});
  }
  if (!sending.writes.empty()) {
    Rehearsal own;
    rehearse_writes(sending, own);
    require(own.refusals.empty(), "a transaction's writes should have been refused");
    for (const core::Write& write : sending.writes) {
      record.needs = std::max(record.needs, write.if_revision ? model_.entry_for(write).needs : 0);
    }
    model_.write(sending.writes, answer.back().id.number, record.needs);
    if (!sending.acks.empty() && !sending.publications.empty()) {
      trace_.reach("ack, publish and write");
    }
  }
  for (std::size_t i = 0; i < sending.publications.size(); ++i) {
    const auto& [id, duplicate] = answer[i];
    const std::string destination(sending.publications[i].destination);
    Publication& publication = rehearsal.publications[i];
    Model::Prospect prospect = model_.consider(destination, publication);
    // Only the rehearsal knows whether it takes the place of what is acked.
    if (!rehearsal.refusals.contains(v1::QUEUE_FULL)) {
      prospect.refusals.erase(v1::QUEUE_FULL);
    }
    if (!prospect.refusals.empty()) {
      require(false, "{} should have been refused with {}", publication.label,
              v1::Reason_Name(*prospect.refusals.begin()));
    }
    require(duplicate == prospect.original.has_value(), "{} is wrongly {}", publication.label,
            duplicate ? "called a duplicate" : "stored, though it is a duplicate");
    require(duplicate ? id == prospect.original->id : ids_.insert(id).second, "{} has a wrong id",
            publication.label);
    if (duplicate) {
      trace_.reach(publication.message->dedup_id().empty() ? "duplicate content" : "duplicate id");
      trace_.reach(model_.state.topics.contains(destination) ? "duplicate at a topic"
                                                             : "duplicate at a queue");
      trace_.reach(id.epoch == store_.disk().epoch ? "duplicate" : "duplicate after restart");
      record.needs = std::max(record.needs, prospect.original->revision);
    } else {
      publication.id = id;
      const auto stored = std::make_shared<Publication>(std::move(publication));
      model_.store(destination, stored, prospect, revision);
      if (destination.starts_with(wire::reply_prefix)) {
        requests_.take_reply(destination, stored, rehearsal.replier, revision);
      }
    }
  }
  if (!sending.acks.empty() && !sending.publications.empty()) {
    trace_.reach("ack and publish");
  }
  return record;
}

Revision Ledger::refused(const Sending& sending, v1::Reason reason, const Record* earlier) {
  const std::string& name = v1::Reason_Name(reason);
  if (!justified(sending, reason, earlier)) {
    require(false, "{} is wrongly refused with {}", name_of(sending), name);
  }
  if (earlier != nullptr && earlier->stands() && reason != v1::OUTCOME_UNKNOWN &&
      reason != v1::OUT_OF_SEQUENCE) {
    require(false, "{} is refused with {}, but was stored earlier", name_of(sending), name);
  }
  trace_.reach(sending.series.empty() ? "transaction " + name : name);
  // This refusal tells of one of the entries that fail their conditions.
  std::optional<Revision> needs;
  for (const core::Write& write : sending.writes) {
    if (reason == v1::CONDITION_FAILED && model_.consider(write).refusals.contains(reason)) {
      const Revision own = model_.entry_for(write).needs;
      needs = std::min(needs.value_or(own), own);
    }
  }
  return needs.value_or(0);
}

bool Ledger::justified(const Sending& sending, v1::Reason reason, const Record* earlier) {
  const core::Budgets roomy;
  const std::optional<v1::Producer>& producer = sending.producer;
  if (reason == v1::OUT_OF_SEQUENCE) {
    return producer && producer->sequence() > producer->settled_below();
  }
  if (reason == v1::OUTCOME_UNKNOWN) {
    // Half, since the broker allows for the time that a resend spends on its way.
    return producer && producer->has_first_sent_ago() &&
           (budgets_.producers < roomy.producers ||
            wire::from_proto(producer->first_sent_ago()) + sending.waited >=
                budgets_.producer_expiry / 2);
  }
  if (reason == v1::REFUSED_EARLIER) {
    return earlier != nullptr;
  }
  const Rehearsal rehearsal = rehearse(sending);
  // Nobody may be left to wait for room for what can never be stored.
  const bool only_lacks_room = std::ranges::all_of(rehearsal.refusals, [](v1::Reason each) {
    return each == v1::QUEUE_FULL || each == v1::LEASE_LOST;
  });
  switch (reason) {
    case v1::QUEUE_FULL:
      return only_lacks_room && rehearsal.refusals.contains(reason);
    case v1::TRANSIENT_FULL:
      return only_lacks_room && rehearsal.takes_memory &&
             budgets_.transient_bytes < roomy.transient_bytes;
    case v1::DISK_LOW:
      return rehearsal.writes && sending.acks.empty() && store_.reported_space_low();
    case v1::DISK_BUSY:
      return rehearsal.writes && budgets_.uncommitted_bytes < roomy.uncommitted_bytes;
    default:
      return rehearsal.refusals.contains(reason);
  }
}

void Ledger::restart(Revision durable) {
  for (auto& [key, series] : series_) {
    for (auto& [sequence, record] : series) {
      if (!std::exchange(record.from_earlier_process, true)) {
        record.lost = record.revision == 0 || record.revision > durable;
        record.needs = 0;
      }
    }
  }
}

}  // namespace weir::simulation
