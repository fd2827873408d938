#include "broker/core/producers.h"

#include <algorithm>
#include <utility>

#include "broker/core/keys.h"

namespace weir::core {

using Run = stored::Producer::Run;

tl::unexpected<v1::Error> out_of_sequence(std::uint64_t next) {
  return refuse(v1::OUT_OF_SEQUENCE, "message {} of this producer must be stored or given up first",
                next);
}

Result<Accepted> Producer::answer_to(std::uint64_t sequence) const {
  if (sequence < saved_.remembered_from()) {
    return refuse(v1::OUTCOME_UNKNOWN,
                  "the answer to this message is no longer known, and it was not stored again");
  }
  const auto& runs = saved_.runs();
  const auto run = std::partition_point(runs.begin(), runs.end(), [&](const Run& each) {
    return each.sequence() + each.count() <= sequence;
  });
  if (run == runs.end() || run->sequence() > sequence) {
    return refuse(v1::REFUSED_EARLIER,
                  "this message was refused when it was first sent; publish it afresh");
  }
  return Accepted{MessageId{run->epoch(), run->number()} + (sequence - run->sequence()),
                  run->duplicate()};
}

void Producer::accept_next(Accepted accepted) {
  const auto& [id, duplicate] = accepted;
  Run* last = saved_.runs().empty() ? nullptr : &*saved_.mutable_runs()->rbegin();
  if (last == nullptr || last->sequence() + last->count() != next() ||
      MessageId{last->epoch(), last->number()} + last->count() != id ||
      last->duplicate() != duplicate) {
    // Bounds a producer that never says what it has settled.
    constexpr int max_runs = 16'384;
    if (saved_.runs_size() == max_runs) {
      forget_below(saved_.runs(max_runs / 4).sequence());
    }
    last = saved_.add_runs();
    last->set_sequence(next());
    last->set_epoch(id.epoch);
    last->set_number(id.number);
    last->set_duplicate(duplicate);
  }
  last->set_count(last->count() + 1);
  saved_.set_next_sequence(next() + 1);
}

void Producer::forget_below(std::uint64_t sequence) {
  saved_.set_remembered_from(std::max(saved_.remembered_from(), sequence));
  saved_.set_next_sequence(std::max(next(), sequence));
  auto& runs = *saved_.mutable_runs();
  runs.erase(runs.begin(), std::find_if(runs.begin(), runs.end(), [&](const Run& each) {
               return each.sequence() + each.count() > sequence;
             }));
}

void Producers::restore(const storage::Record& record) {
  if (keys::kind_of(record.key) == keys::Kind::evictions) {
    evicted_until_ =
        Time(Duration(keys::parse<stored::Evictions>(record.key, record.value).until()));
    return;
  }
  // Its idle time starts afresh, so neither a long outage nor a step of the clock forgets it.
  Producer& producer = add(record.key);
  producer.saved_ = keys::parse<stored::Producer>(record.key, record.value);
  producer.on_disk_ = true;
}

Result<Producer*> Producers::use(std::string_view destination, const v1::Producer& request,
                                 bool destination_exists) {
  constexpr std::size_t max_id_bytes = 64;
  if (request.id().empty() || request.id().size() > max_id_bytes ||
      request.settled_below() > request.sequence() || request.sequence() >> 63 != 0) {
    return refuse(v1::INVALID_REQUEST,
                  "a producer needs an id of 1 to {} bytes, and a sequence from its settled_below "
                  "up to 2^63",
                  max_id_bytes);
  }
  std::string key = keys::producer(destination, request.id());
  if (const auto found = by_key_.find(key); found != by_key_.end()) {
    by_use_.splice(by_use_.end(), by_use_, found->second);
  } else {
    const Duration memory =
        std::min(context_.budgets.producer_expiry, context_.now.time - evicted_until_);
    // Half, because the resend has been on its way for a while too.
    if (request.has_first_sent_ago() && wire::from_proto(request.first_sent_ago()) >= memory / 2) {
      return refuse(v1::OUTCOME_UNKNOWN,
                    "this was first sent too long ago to tell whether it was stored; publish it "
                    "afresh if a duplicate is better than a loss");
    }
    if (!destination_exists) {
      return nullptr;
    }
    // A record made now would take the earlier messages for new, though they may have been stored
    // under one that is forgotten.
    if (request.sequence() > request.settled_below()) {
      return out_of_sequence(request.settled_below());
    }
    add(std::move(key));
  }
  Producer& producer = by_use_.back();
  producer.last_used_ = context_.now.time;
  producer.forget_below(request.settled_below());
  context_.journal.depend_on(producer.written_);
  return &producer;
}

void Producers::change(Producer& producer) {
  const Commit commit = context_.journal.touch();
  if (std::exchange(producer.written_, commit) != commit) {
    changed_.push_back(producer.key_);
  }
}

void Producers::write_changes(storage::Batch& batch) {
  for (std::string& key : changed_) {
    if (const auto found = by_key_.find(key); found != by_key_.end()) {
      found->second->on_disk_ = true;
      batch.put(std::move(key), found->second->saved_.SerializeAsString());
    }
  }
  changed_.clear();
  if (std::exchange(evictions_changed_, false)) {
    stored::Evictions saved;
    saved.set_until(evicted_until_.time_since_epoch().count());
    batch.put(keys::evictions(), saved.SerializeAsString());
  }
}

Time Producers::expire() {
  for (; !by_use_.empty(); by_use_.pop_front()) {
    const Producer& oldest = by_use_.front();
    const Time expiry = oldest.last_used_ + context_.budgets.producer_expiry;
    if (expiry > context_.now.time && by_use_.size() <= context_.budgets.producers) {
      return expiry;
    }
    if (expiry > context_.now.time) {
      evicted_until_ = std::max(evicted_until_, oldest.last_used_);
      evictions_changed_ = evictions_changed_ || oldest.on_disk_ || oldest.written_ != 0;
    }
    if (oldest.on_disk_) {
      context_.journal.batch().erase(oldest.key_);
    }
    by_key_.erase(oldest.key_);
  }
  return never;
}

Producer& Producers::add(std::string key) {
  Producer& producer = by_use_.emplace_back();
  producer.key_ = std::move(key);
  producer.last_used_ = context_.now.time;
  by_key_.emplace(producer.key_, std::prev(by_use_.end()));
  return producer;
}

}  // namespace weir::core
