#include "client/src/intake.h"

#include <absl/time/time.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "client/src/bytes.h"
#include "client/src/encoding.h"
#include "client/src/errors.h"
#include "proto/wire/fields.h"
#include "proto/wire/limits.h"
#include "weir/v1/broker.pb.h"

namespace weir::detail {
namespace {

using Purpose = Settlement::Purpose;

/// While handlers have more to do, a settlement waits this long for theirs. A frame costs as much
/// as hundreds of quick messages.
constexpr Duration gathering_time{10};

Error explain(const Settlement& settlement, const Error& refusal) {
  const std::string_view id = settlement.held->received.id;
  const bool may_have_counted =
      has_reason(refusal, v1::LEASE_LOST) || has_reason(refusal, v1::CLOSED);
  if (settlement.resent && may_have_counted) {
    return make_error(v1::OUTCOME_UNKNOWN,
                      fmt::format("message {} was settled, but the broker's answer was lost; the "
                                  "settlement may have counted, or the message may come again",
                                  id));
  }
  return {refusal.code, refusal.reason, fmt::format("message {}: {}", id, refusal.message)};
}

/// What to do with a message whose transaction has failed, so that it is neither stuck nor lost.
Outcome fallback_for(const Error& refusal) {
  // Neither back-pressure nor a lost answer is the message's fault.
  return is_retryable(refusal) || has_reason(refusal, v1::OUTCOME_UNKNOWN)
             ? release()
             : nack(refusal.reason, refusal.message);
}

std::uint32_t most_prefetch(std::uint32_t concurrency, std::uint32_t batch_size) {
  return batch_size == 0 ? std::max(concurrency, max_self_sized_prefetch)
                         : std::clamp(2 * concurrency, max_self_sized_prefetch / batch_size,
                                      wire::max_prefetch);
}

}  // namespace

Intake::Intake(const SubscribeOptions& options, std::string producer_id, Duration timeout,
               bool in_batches)
    : immediate_(options.ack_mode == AckMode::immediate),
      on_executor_(options.executor),
      max_unfinished_bytes_(options.prefetch_bytes.value_or(wire::default_prefetch_bytes)),
      batch_size_(in_batches ? std::max(1U, options.batch.size.value_or(wire::default_batch_size))
                             : 0),
      fixed_prefetch_(options.prefetch),
      scale_(options.concurrency),
      running_(bounded(options.handler_timeout)),
      transactions_(std::move(producer_id), timeout),
      pace_(options.prefetch.value_or(options.concurrency.min),
            options.prefetch.value_or(most_prefetch(options.concurrency.max, batch_size_))) {}

std::uint32_t Intake::open() {
  // A late ack or a reclaim counts only until its message is delivered again, so those go first.
  urgent_ = catching_up_ = !settlements_.empty();
  told_prefetch_ = wanted_prefetch();
  return told_prefetch_;
}

bool Intake::wants_messages() const {
  // A whole circuit waits for its probe, so that must not wait here behind another job.
  const std::uint32_t unavailable = tripped() ? busy_handlers_ : stuck_handlers_;
  return !stopped_ && !starting_over_ && !executor_in_doubt_ && unavailable < concurrency();
}

std::uint32_t Intake::wanted_prefetch() const {
  return wants_messages() && !catching_up_ ? pace_.prefetch() : 0;
}

void Intake::subscribed(Clock::duration lease, bool temporary, Time now) {
  subscribed_ = true;
  temporary_ = temporary;
  demand_ = 0;
  holdings_.set_lease(lease);
  holdings_.restart_leases(now);
}

void Intake::set_breaker(std::optional<BreakerInfo> breaker) {
  breaker_ = std::move(breaker);
  if (breaker_ && breaker_->state == BreakerState::open) {
    give_back_beyond(0);
  }
}

void Intake::deliver(const std::shared_ptr<Parcel>& parcel, Time now) {
  holdings_.add(parcel, batch_size_ != 0, now);
  if (!wants_messages()) {
    give_back_beyond(0);
  }
  ack_ahead();
}

bool Intake::end_batch(std::uint32_t size, bool partial) {
  if (size == 0 || size > holdings_.gathering()) {
    return false;
  }
  if (!holdings_.end_batch(size, partial)) {
    holdings_.drop_unleased();
    start_over();
  } else if (!wants_messages() || (breaker_ && breaker_->state == BreakerState::open)) {
    give_back_beyond(0);
  }
  return true;
}

bool Intake::answer(const std::vector<Verdict>& verdicts, Time now) {
  if (!settlements_.answer_frame(verdicts.size())) {
    return false;
  }
  bool refused = false;
  for (const Verdict& verdict : verdicts) {
    refused = refused || verdict.error;
    Settlement settlement = settlements_.take_oldest();
    if (settlement.purpose != Purpose::transaction) {
      conclude(std::move(settlement), verdict.error.get());
    } else if (auto transaction = transactions_.answer(verdict.error.get(), now)) {
      conclude_transaction(*std::move(transaction), verdict.error.get());
    }
  }
  if (refused && holdings_.drop_unleased()) {
    start_over();
  }
  // Until the broker has seen a lower prefetch, deliveries on their way here would overtake the
  // messages given back. A transaction frees its credit before it is answered.
  if (!settlements_.prefetch_in_flight()) {
    give_back_beyond(told_prefetch_ + transactions_.in_flight());
    if (starting_over_ && told_prefetch_ == 0) {
      starting_over_ = false;
      catching_up_ = settlements_.unsent() != 0;
    }
  }
  ack_ahead();
  return true;
}

void Intake::conclude(Settlement settlement, const Error* refusal) {
  pauses_ -= settlement.pauses ? 1 : 0;
  if (settlement.awaited()) {
    settlement.extras->waiter->set_value(
        refusal ? Result<>(tl::unexpected(explain(settlement, *refusal))) : Result<>());
    return;
  }
  if (!refusal) {
    if (settlement.purpose == Purpose::advance_ack) {
      acked_.push_back(std::move(settlement.held));
    }
    return;
  }
  if (settlement.purpose == Purpose::extend || settlement.purpose == Purpose::reclaim) {
    if (!settlement.held->leased || is_retryable(*refusal)) {
      return;
    }
    if (settlement.held->in_transaction) {
      holdings_.end_lease(*settlement.held);
      return;
    }
    lose(settlement.held);
  } else if (settlement.purpose == Purpose::advance_ack) {
    drop_claim(*settlement.held);
  } else if (settlement.action == Outcome::Action::release) {
    // The message is back in its queue either way.
    return;
  }
  note(explain(settlement, *refusal));
}

void Intake::conclude_transaction(Transaction transaction, const Error* refusal) {
  // Of a batch, any one may be the lease that is lost.
  const bool lost = refusal != nullptr && has_reason(*refusal, v1::LEASE_LOST);
  const bool to_settle = refusal != nullptr && (!lost || !transaction.others.empty());
  transaction.for_each_message([&](const std::shared_ptr<Held>& held) {
    if (to_settle && held->leased) {
      settle(Settlement::of(held, lost ? release() : fallback_for(*refusal)));
      urgent_ = true;
    }
    holdings_.end_lease(*held);
  });
  conclude(std::move(transaction.ack), refusal);
}

void Intake::offer_transactions(Time now) {
  while (transactions_.offer(now)) {
    settlements_.add({nullptr, Purpose::transaction});
  }
  urgent_ = urgent_ || transactions_.unsent_bytes() >= full_frame_bytes;
}

void Intake::note(Error error) {
  if (!troubles_.empty() && troubles_.back().first.reason == error.reason) {
    ++troubles_.back().others;
  } else {
    troubles_.push_back({std::move(error)});
  }
}

std::vector<Error> Intake::take_errors() {
  std::vector<Error> errors;
  for (auto& [first, others] : std::exchange(troubles_, {})) {
    if (others > 0) {
      first.message += fmt::format(" (and likewise {} more)", others);
    }
    errors.push_back(std::move(first));
  }
  return errors;
}

void Intake::broken() {
  if (!std::exchange(subscribed_, false)) {
    return;
  }
  starting_over_ = false;
  // Nobody else can be given a temporary queue's messages, so their handlers may as well go on.
  if (temporary_) {
    holdings_.end_all_leases();
  }
  if (holdings_.gathering() != 0) {
    holdings_.end_batch(holdings_.gathering(), true);
  }
  // Released, these are not taken for what broke the stream.
  give_back_beyond(0);
  settlements_.rewind();
  transactions_.rewind();
  const auto reclaim = [&](Held& held) {
    if (held.leased) {
      settlements_.add({held.share(), Purpose::reclaim});
    }
  };
  for (Held* held : running_.messages()) {
    reclaim(*held);
  }
  // A transaction may have to wait for room, or end in a nack.
  for (const Transaction& transaction : transactions_.all()) {
    transaction.for_each_message([&](const auto& held) { reclaim(*held); });
  }
}

void Intake::end(const Error& error) {
  stopped_ = true;
  ended_by_ = error;
  subscribed_ = false;
  for (Held* held : running_.messages()) {
    lost_.push_back(held->share());
  }
  holdings_.end_all_leases();
  settlements_.rewind();
  while (!settlements_.empty()) {
    conclude(settlements_.take_oldest(), &error);
  }
  transactions_.rewind();
  const Error unanswered = make_error(v1::CLOSED, error.message);
  while (!transactions_.empty()) {
    Settlement ack = transactions_.take_oldest().ack;
    const Error* cause = ack.resent ? &unanswered : &error;
    conclude(std::move(ack), cause);
  }
}

bool Intake::has_frame() const {
  if (!subscribed_) {
    return false;
  }
  const std::size_t unsent = settlements_.unsent();
  const bool enough = urgent_ ||
                      (!settlements_.awaiting_answer() && (runnable() == 0 || gathered_)) ||
                      2 * unsent >= std::size_t{told_prefetch_} * std::max(1U, batch_size_);
  return (unsent > 0 && enough) || wanted_prefetch() != told_prefetch_;
}

std::string Intake::take_frame(Time now) {
  const std::uint32_t wanted = wanted_prefetch();
  const bool changed = std::exchange(told_prefetch_, wanted) != wanted;
  std::string frame =
      settlements_.take_frame(changed ? std::optional(wanted) : std::nullopt, transactions_, now);
  if (settlements_.unsent() == 0) {
    urgent_ = catching_up_ = gathered_ = false;
    gather_until_ = never;
  }
  return frame;
}

std::size_t Intake::runnable() const {
  if (immediate_) {
    return acked_.size();
  }
  if (pauses_ != 0 || transactions_.full()) {
    return 0;
  }
  return batch_size_ == 0 ? holdings_.waiting() : holdings_.waiting_batches();
}

std::shared_ptr<Held> Intake::take(Time now) {
  std::shared_ptr<Held> held;
  if (immediate_) {
    held = std::move(acked_.front());
    acked_.pop_front();
  } else {
    ++unfinished_;
    held = holdings_.take_first();
  }
  held->in_handler = true;
  ++busy_handlers_;
  running_.add(*held, now);
  return held;
}

std::vector<std::shared_ptr<Held>> Intake::take_batch(Time now) {
  std::vector batch{take(now)};
  batch.reserve(batch.front()->batch_size);
  while (batch.size() < batch.front()->batch_size) {
    ++unfinished_;
    running_.add(*batch.emplace_back(holdings_.take_first()), now);
  }
  return batch;
}

bool Intake::returned(Held& held) {
  held.in_handler = false;
  stuck_handlers_ -= held.timed_out ? 1 : 0;
  --busy_handlers_;
  return held.timed_out || tripped();
}

void Intake::count_finished(const Held& held) {
  if (batch_size_ == 0 || held.batch_size != 0) {
    pace_.count_finished();
  }
  running_.remove(held);
  --unfinished_;
}

void Intake::finish(Settlement outcome) {
  count_finished(*outcome.held);
  if (immediate_) {
    unfinished_bytes_ -= outcome.held->received.message.size();
    ack_ahead();
    return;
  }
  if (!outcome.held->timed_out) {
    settle(std::move(outcome));
  } else if (outcome.awaited()) {
    const Error late = make_error(v1::HANDLER_TIMED_OUT, "it was nacked at its handler_timeout");
    conclude(std::move(outcome), &late);
  }
}

void Intake::finish(Transaction transaction) {
  Settlement& outcome = transaction.ack;
  if (outcome.held->timed_out || ended_by_) {
    for (auto& held : transaction.others) {
      finish(Settlement::of(std::move(held), release()));
    }
    finish(std::move(outcome));
    return;
  }
  if (outcome.action != Outcome::Action::ack) {
    note(explain(outcome, make_error(v1::INVALID_REQUEST,
                                     "only an ack can publish or write, so neither was done")));
    finish(std::move(outcome));
    return;
  }
  TransactionParts& parts = transaction.parts;
  wire::Writer fields(parts.encoded);
  for (const auto& held : transaction.others) {
    wire::put_bytes(fields, v1::Settlement::kAcksFieldNumber, held->received.receipt);
  }
  parts.acks = transaction.others.size();
  const auto fits = check_transaction(1 + parts.messages + parts.writes, parts.encoded.size());
  transaction.for_each_message([&](const auto& held) {
    count_finished(*held);
    // Its lease is renewed until the answer, since that may be to wait.
    held->in_transaction = fits.has_value();
  });
  if (!fits) {
    conclude_transaction(std::move(transaction), &fits.error());
    return;
  }
  urgent_ = urgent_ || outcome.awaited();
  const Time now = transaction.made_at;
  transactions_.add(std::move(transaction));
  offer_transactions(now);
}

void Intake::take_back(Held& held, bool acked) {
  held.in_transaction = false;
  if (acked) {
    count_finished(held);
    holdings_.end_lease(held);
  } else if (!held.leased) {
    lost_.push_back(held.share());
  }
}

void Intake::settle(Settlement outcome) {
  const bool needless =
      !outcome.held->leased && outcome.action == Outcome::Action::release && !outcome.awaited();
  holdings_.end_lease(*outcome.held);
  if (ended_by_) {
    conclude(std::move(outcome), &*ended_by_);
    return;
  }
  if (breaker_ && outcome.action == Outcome::Action::nack) {
    const std::vector<std::string>& types = breaker_->settings.error_types;
    outcome.pauses = types.empty() || std::ranges::count(types, outcome.extras->error_type) != 0;
    pauses_ += outcome.pauses ? 1 : 0;
  }
  if (!needless) {
    urgent_ = urgent_ || outcome.awaited() || outcome.pauses;
    settlements_.add(std::move(outcome));
  }
}

void Intake::time_out(std::shared_ptr<Held> held) {
  held->timed_out = true;
  if (held->in_handler) {
    ++stuck_handlers_;
    new_doubt_ = executor_in_doubt_ = on_executor_;
  }
  if (held->leased) {
    const std::string text =
        fmt::format("the handler took longer than its handler_timeout of {}",
                    absl::FormatDuration(absl::FromChrono(running_.timeout())));
    settle(Settlement::of(held, nack("timeout", text)));
    urgent_ = true;
    note(make_error(v1::HANDLER_TIMED_OUT,
                    fmt::format("message {}: {}, so it is nacked", held->received.id, text)));
  }
  lost_.push_back(std::move(held));
  give_back_beyond(0);
}

void Intake::lose(std::shared_ptr<Held> held) {
  holdings_.end_lease(*held);
  lost_.push_back(std::move(held));
}

/// An acked message no longer counts against the broker's credit, so the same bounds are kept here.
void Intake::ack_ahead() {
  while (immediate_ && holdings_.waiting() > 0 && unfinished_ < pace_.prefetch() &&
         unfinished_bytes_ < max_unfinished_bytes_) {
    auto held = holdings_.take_first();
    holdings_.end_lease(*held);
    ++unfinished_;
    unfinished_bytes_ += held->received.message.size();
    settlements_.add({std::move(held), Purpose::advance_ack, Outcome::Action::ack});
  }
}

void Intake::drop_claim(const Held& held) {
  --unfinished_;
  unfinished_bytes_ -= held.received.message.size();
}

void Intake::stop() {
  stopped_ = true;
  give_back_beyond(0);
}

/// Once a waiting message is lost, those behind it would overtake it, and so would those on their
/// way here. All go back, until the broker has seen a prefetch of zero.
void Intake::start_over() {
  starting_over_ = true;
  give_back_beyond(0);
}

void Intake::give_back_beyond(std::size_t kept) {
  // A batch goes whole, and is counted until its first message does.
  while (holdings_.waiting() > 0 &&
         (kept == 0 || (batch_size_ == 0 ? holdings_.leased()
                                         : holdings_.waiting_batches() + busy_handlers_) > kept)) {
    give_back(holdings_.take_last());
  }
}

void Intake::give_back(std::shared_ptr<Held> held) {
  holdings_.end_lease(*held);
  settlements_.add({std::move(held), Purpose::give_back});
  urgent_ = true;
}

void Intake::renew(Time now) {
  Holdings::Renewal renewal = holdings_.renew(now);
  if (!renewal.lapsed.empty()) {
    note(make_error(v1::LEASE_LOST,
                    fmt::format("the leases of {} waiting messages ran out while this process "
                                "was stopped or starved; they will be delivered again",
                                renewal.lapsed.size())));
  }
  // Giving them back also shows the broker that this subscriber is alive again.
  for (auto& held : renewal.lapsed) {
    give_back(std::move(held));
  }
  if (!renewal.lapsed.empty()) {
    start_over();
  }
  for (auto& held : renewal.due) {
    if (!held->leased) {
      continue;
    }
    settlements_.add({std::move(held), Purpose::extend});
    urgent_ = true;
  }
}

void Intake::tick(Time now) {
  // Without a stream there is nothing to renew, and the next will reclaim.
  if (subscribed_) {
    renew(now);
  }
  for (auto& held : running_.take_overdue(now, holdings_.waiting() + acked_.size() > 0)) {
    time_out(std::move(held));
  }
  while (transactions_.overdue(now)) {
    Error cause = transactions_.obstacle();
    cause.message = "it is released, as its transaction waited in vain: " + cause.message;
    conclude_transaction(transactions_.take_oldest(), &cause);
  }
  offer_transactions(now);
  if (needs_tick()) {
    gather_until_ = now + gathering_time;
  } else if (gather_until_ <= now) {
    gather_until_ = never;
    gathered_ = true;
  }
  // The broker counts only what is leased.
  scale_.set_demand(demand_ + (immediate_ ? unfinished_ : stuck_handlers_));
  scale_.tick(now);
  if (!fixed_prefetch_) {
    pace_.set_least(concurrency());
  }
  pace_.observe(now, unfinished_ + holdings_.waiting() > 0);
}

bool Intake::needs_tick() const {
  return runnable() != 0 && settlements_.unsent() != 0 && gather_until_ == never && !gathered_;
}

Time Intake::next_due() const {
  return std::min({subscribed_ ? holdings_.next_renewal() : never, running_.next_due(),
                   transactions_.next_due(), pace_.next_due(), scale_.next_due(), gather_until_});
}

bool Intake::drained() const {
  return stopped_ && unfinished_ == 0 && settlements_.empty() && transactions_.empty();
}

}  // namespace weir::detail
