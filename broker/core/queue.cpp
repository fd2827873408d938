#include "broker/core/queue.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "broker/core/settings.h"
#include "proto/wire/text.h"

namespace weir::core {

namespace {

stored::History history_of(const Entry& entry) {
  return entry.history ? *entry.history : stored::History();
}

v1::Failure mended(const v1::Failure& error) {
  v1::Failure kept;
  kept.set_type(wire::cut_text(error.type(), wire::max_error_type_bytes));
  kept.set_text(wire::cut_text(error.text(), wire::max_error_text_bytes));
  return kept;
}

}  // namespace

tl::unexpected<v1::Error> lease_lost() {
  return refuse(v1::LEASE_LOST,
                "the lease is lost: it ran out, was already settled, or ended with its queue, a "
                "purge or a broker restart; unless it was settled, the message comes again");
}

tl::unexpected<v1::Error> not_a_receipt() {
  return refuse(v1::INVALID_RECEIPT, "that is not a receipt; send the delivery's own, unchanged");
}

Queue::Queue(Context& context, Breakers& breakers, std::string name, v1::QueueSettings settings,
             Backlog& backlog)
    : context_(context),
      name_(std::move(name)),
      settings_(std::move(settings)),
      backlog_(backlog),
      consumers_(context, breakers, backlog) {
  consumers_.configure(settings_, name_);
}

void Queue::update(v1::QueueSettings settings) {
  settings_ = std::move(settings);
  consumers_.configure(settings_, name_);
  if (settings_.on_dead_letter() != v1::QueueSettings::HOLD_GROUP) {
    backlog_.groups().resume_all();
  }
  context_.agenda.wake(id());
}

void Queue::set_paused(bool paused) {
  paused_ = paused;
  context_.agenda.wake(id());
  consumers_.set_stopped(paused_ || purging() || awaits_disk_);
}

void Queue::await_disk(bool awaits) {
  awaits_disk_ = awaits;
  set_paused(paused_);
}

void Queue::begin_purge() {
  ++purges_;
  set_paused(paused_);
  std::vector<Located> leased;
  for (const auto& [caller, consumer] : consumers_.all()) {
    std::ranges::copy(Consumers::held_by(consumer), std::back_inserter(leased));
  }
  for (const Located& message : leased) {
    release(message);
  }
  backlog_.groups().resume_all();
}

void Queue::end_purge() {
  --purges_;
  set_paused(paused_);
}

Result<> Queue::settle(const Receipt& receipt, const Settlement& settlement, Consumer* subscriber) {
  context_.agenda.wake(id());
  // A subscriber may settle by unary calls. Only a newer receipt shows that it is still reading.
  if (Consumer* holder =
          receipt.epoch == context_.epoch ? consumers_.find(receipt.holder) : nullptr;
      holder != nullptr && receipt.turn >= holder->unseen_turn) {
    holder->unseen_turn = receipt.turn + 1;
    consumers_.heard_from(*holder);
  }
  const std::optional<Located> message = find(receipt);
  if (message && settlement.action == v1::ACK) {
    backlog_.note_ack(receipt);
    ack(*message);
    return {};
  }
  if (message && settlement.action == v1::RECLAIM && subscriber != nullptr &&
      consumers_.reclaim(*subscriber, *message, receipt.turn_in(context_.epoch))) {
    return {};
  }
  if (!message || message->entry.state != Entry::State::leased) {
    return lease_lost();
  }
  const v1::Settlement& details =
      settlement.details ? *settlement.details : v1::Settlement::default_instance();
  switch (settlement.action) {
    case v1::NACK:
      return nack(*message, details);
    case v1::REJECT:
      dead_letter(*message, after_failure(*message, mended(details.error()), false),
                  v1::DeadLetter::REJECTED);
      return {};
    case v1::RELEASE:
      release(*message);
      return {};
    case v1::EXTEND:
      return extend(message->entry, details);
    default:
      return lease_lost();
  }
}

void Queue::ack(Located message) {
  const Time now = context_.now.time;
  if (Consumer* holder = message.entry.holder) {
    holder->traffic.acked.add(now);
    if (holder->held == 1) {
      holder->note_pace(now);
    }
    Consumers::succeeded(message.entry);
    consumers_.end_lease(message);
  }
  consumers_.traffic().acked.add(now);
  stuck_.reset();
  backlog_.remove(message, Exit::settled);
}

Result<> Queue::nack(Located message, const v1::Settlement& details) {
  constexpr DurationRange delay_range{{}, wire::max_nack_delay};
  const Result<Duration> delay =
      check_duration(v1::INVALID_REQUEST, "delay", details.delay(), delay_range);
  if (!delay) {
    return pass_on(delay);
  }
  const v1::Failure error = mended(details.error());
  const Breaker* breaker = message.entry.holder->breaker;
  stored::History history =
      after_failure(message, error, breaker != nullptr && breaker->counts(error.type()));
  // Its consumer has lived through it.
  history.clear_abandonments();
  if (used_up(history)) {
    dead_letter(message, std::move(history), v1::DeadLetter::ATTEMPTS_EXHAUSTED);
    return {};
  }
  const Duration wait =
      details.has_delay()
          ? *delay
          : backoff_after(settings_, history.attempts() + history.excused(), context_.jitter);
  move(message, std::move(history), context_.now.time + wait, Exit::retrying);
  return {};
}

Result<> Queue::extend(Entry& entry, const v1::Settlement& details) {
  const Result<Duration> lease = details.has_lease() ? check_duration(v1::INVALID_REQUEST, "lease",
                                                                      details.lease(), lease_range)
                                                     : entry.holder->terms.lease;
  return lease.map([&](Duration length) { consumers_.extend(entry, length); });
}

void Queue::release(Located message) {
  consumers_.end_lease(message);
  message.entry.turn = Entry::no_turn;
  backlog_.put_back(message);
}

Result<> Queue::eject(Located message) {
  if (message.entry.state == Entry::State::leased) {
    return refuse(v1::MESSAGE_LEASED, "a consumer holds the message; try again once it lets go");
  }
  context_.agenda.wake(id());
  dead_letter(message, history_of(message.entry), v1::DeadLetter::OPERATOR);
  return {};
}

void Queue::discard(Located message, Moved::Cause cause) {
  context_.note(cause, name_, message.id(), message.entry.history);
  forget_if_stuck(message);
  backlog_.remove(message, Exit::discarded);
}

void Queue::forget_if_stuck(Located message) {
  if (stuck_ && stuck_->id == message.id()) {
    stuck_.reset();
  }
}

void Queue::await_reclaims() {
  if (backlog_.ready() != 0 || backlog_.overdue()) {
    consumers_.hold_until(context_.now.time + wire::from_proto(settings_.reclaim_grace()));
  }
}

void Queue::leave(Consumer& consumer, bool abandoning) {
  context_.agenda.wake(id());
  if (abandoning && !consumer.is_receive()) {
    consumers_.cut_off(consumer, wire::from_proto(settings_.reclaim_grace()));
    return;
  }
  const CallerId caller = consumer.id;
  for (const Located& message : Consumers::held_by(consumer)) {
    release(message);
  }
  // A receive went with its last message.
  if (Consumer* remaining = consumers_.find(caller)) {
    consumers_.remove(*remaining);
  }
}

void Queue::expire() {
  while (const auto expired = consumers_.next_expired()) {
    abandon(*expired);
  }
  backlog_.fall_due([this](MessageId due) { context_.note(Moved::Cause::delay_over, name_, due); });
  if (!purging() && !awaits_disk_) {
    backlog_.expiries().expire([this](Located message) { end_ttl(message); });
  }
}

void Queue::end_ttl(Located message) {
  meters_.expired.add(context_.now.time);
  const HistoryPtr& history = message.entry.history;
  if (temporary() || settings_.on_expiry() == v1::QueueSettings::DROP ||
      (history && history->request())) {
    discard(message, Moved::Cause::expired);
  } else {
    context_.note(Moved::Cause::expired, name_, message.id(), history);
    dead_letter(message, history_of(message.entry), v1::DeadLetter::EXPIRED);
  }
}

void Queue::abandon(const Consumers::Expired& expired) {
  v1::Failure error;
  error.set_type("abandoned");
  error.set_text(expired.stream_broke ? "the consumer's stream broke" : "the lease ran out");
  for (const Located& message : expired.messages) {
    const bool against_breaker = !expired.stream_broke && message.entry.holder->breaker != nullptr;
    stored::History history;
    // Only what was alone can be blamed for what happened to its holder.
    if (expired.alone) {
      history = after_failure(message, error, against_breaker);
      if (used_up(history)) {
        dead_letter(message, std::move(history), v1::DeadLetter::ATTEMPTS_EXHAUSTED);
        continue;
      }
    } else {
      count_failure(message.entry, error, against_breaker);
      history = history_of(message.entry);
      history.set_abandonments(history.abandonments() + 1);
    }
    backlog_.rewrite_history(message, std::make_shared<stored::History>(std::move(history)));
    // Its receipt stays good for a late ack.
    consumers_.end_lease(message);
    backlog_.put_back(message);
  }
}

void Queue::count_failure(const Entry& entry, const v1::Failure& error, bool against_breaker) {
  consumers_.traffic().failed.add(context_.now.time);
  entry.holder->traffic.failed.add(context_.now.time);
  if (against_breaker) {
    Consumers::failed(entry, error.type());
  }
}

stored::History Queue::after_failure(Located message, const v1::Failure& error,
                                     bool against_breaker) {
  const auto& [reference, entry] = message;
  count_failure(entry, error, against_breaker);
  stored::History history = history_of(entry);
  // Until something succeeds, failing again says nothing about the message. Work that was already
  // under way does not count: it may have been done before the outage began.
  if (against_breaker && history.attempts() != 0 && !backlog_.acked_since(history.failed_after())) {
    history.set_excused(history.excused() + 1);
    if (const std::uint32_t failures = entry.failures() + 1;
        !stuck_ || failures > stuck_->failures) {
      stuck_ = {reference.id_of(entry), failures, error};
    }
  } else {
    history.set_attempts(history.attempts() + 1);
  }
  history.mutable_failed_after()->set_epoch(context_.epoch);
  history.mutable_failed_after()->set_number(context_.last_turn);
  *history.mutable_last_error() = error;
  return history;
}

bool Queue::used_up(const stored::History& history) const {
  return settings_.max_attempts() != 0 && history.attempts() >= settings_.max_attempts();
}

void Queue::dead_letter(Located message, stored::History history, v1::DeadLetter::Cause cause) {
  meters_.dead_lettered.add(context_.now.time);
  forget_if_stuck(message);
  v1::DeadLetter& letter = *history.mutable_dead_letter();
  letter.set_source(name_);
  letter.set_reason(cause);
  letter.set_attempts(history.attempts());
  *letter.mutable_time() = wire::to_proto(context_.now.wall);
  history.clear_attempts();
  history.clear_excused();
  history.clear_failed_after();
  history.clear_abandonments();
  history.clear_request();
  Exit exit = Exit::discarded;
  if (message.entry.state == Entry::State::leased) {
    exit =
        settings_.on_dead_letter() == v1::QueueSettings::HOLD_GROUP ? Exit::holding : Exit::settled;
  }
  move(message, std::move(history), std::nullopt, exit);
}

void Queue::move(Located message, stored::History history, std::optional<Time> due, Exit exit) {
  // A reference is written whole each time that it changes, so long error texts split it.
  constexpr std::size_t most_history_bytes = 32 * wire::kib;
  const auto& [reference, entry] = message;
  const std::pair from(reference.lane, reference.place);
  if (moves_.empty() || moves_.back().from != from || moves_.back().due != due ||
      moves_.back().history_bytes > most_history_bytes) {
    moves_.push_back({from, due, reference.same_chunk(context_.chunks)});
  }
  Move& together = moves_.back();
  Entry moved = entry.stored_part();
  if (std::string encoded = history.SerializeAsString(); encoded == together.last_history) {
    moved.history = together.parcel.entries.back().history;
  } else {
    moved.history = std::make_shared<stored::History>(std::move(history));
    together.history_bytes += encoded.size();
    together.last_history = std::move(encoded);
  }
  together.parcel.entries.push_back(std::move(moved));
  if (entry.holder != nullptr) {
    consumers_.end_lease(message);
  }
  backlog_.remove(message, exit);
}

std::vector<Parcel> Queue::finish_moves() {
  std::vector<Parcel> dead_letters;
  for (Move& move : std::exchange(moves_, {})) {
    if (!move.due && temporary()) {
      continue;
    }
    // They may outstay the rest of their chunk by far.
    move.parcel.repack(context_.chunks);
    if (move.due) {
      backlog_.retry(std::move(move.parcel), *move.due);
    } else {
      dead_letters.push_back(std::move(move.parcel));
    }
  }
  return dead_letters;
}

bool Queue::overflows() const {
  if (temporary()) {
    // Once all listeners together hold too much, each that gains a message keeps only its newest.
    const bool crowded = context_.temporary.bytes() > context_.budgets.all_temporary_bytes;
    return backlog_.memory() > (crowded ? 0 : context_.budgets.temporary_bytes);
  }
  const auto exceeds = [](std::uint64_t amount, std::uint64_t limit) {
    return limit != 0 && amount > limit;
  };
  return settings_.when_full() == v1::QueueSettings::DROP_OLDEST && !purging() &&
         backlog_.messages() - backlog_.leased() > 1 &&
         (exceeds(backlog_.messages(), settings_.max_messages()) ||
          exceeds(backlog_.bytes(), settings_.max_bytes()));
}

void Queue::drop_overflow() {
  for (std::size_t count = 0; overflows(); ++count) {
    if (count == context_.budgets.step_messages) {
      context_.agenda.wake_next_round(id());
      return;
    }
    const std::optional<Located> oldest = backlog_.find_oldest();
    if (!oldest || (temporary() && backlog_.is_newest(oldest->reference))) {
      return;
    }
    meters_.dropped.add(context_.now.time);
    dropped_ += temporary() ? 1 : 0;
    discard(*oldest, Moved::Cause::dropped);
  }
}

void Queue::take_turn() {
  backlog_.groups().catch_up();
  consumers_.dispatch(dropped_);
  const std::uint64_t messages = backlog_.messages();
  drop_overflow();
  // One that was dropped may have stood in the way, as a suspect does.
  if (backlog_.messages() != messages && consumers_.anybody_waits()) {
    context_.agenda.wake_next_round(id());
  }
  if (backlog_.lineup().short_of_groups()) {
    context_.short_of_groups.insert(id());
  }
  backlog_.shrink(context_.budgets.window_bytes, true);
  context_.agenda.wake_at(
      id(), std::min({backlog_.next_due(), backlog_.expiries().next_due(), consumers_.next_timer(),
                      demand_.report(context_, *this)}));
}

}  // namespace weir::core
