#include "broker/core/queue.h"

#include <utility>

#include "broker/core/settings.h"
#include "proto/wire/text.h"

namespace weir::core {

tl::unexpected<v1::Error> lease_lost() {
  return refuse(v1::LEASE_LOST,
                "the lease is lost: it ran out, was already settled, or ended with its queue or "
                "with a broker restart; unless it was settled, the message comes again");
}

Queue::Queue(Context& context, std::string name, v1::QueueSettings settings, Backlog& backlog)
    : context_(context),
      name_(std::move(name)),
      settings_(std::move(settings)),
      backlog_(backlog),
      consumers_(context, backlog) {}

Result<> Queue::check_room(std::uint64_t size, std::uint64_t coming_messages,
                           std::uint64_t coming_bytes) const {
  const auto too_large = [&](std::string_view setting, std::uint64_t limit) {
    return refuse(v1::MESSAGE_TOO_LARGE,
                  "the message is {} bytes, and {} of queue {} is {}; send less, or use a queue "
                  "that allows more",
                  size, setting, wire::quote(name_), limit);
  };
  const auto full = [&](std::string_view setting, std::uint64_t limit) {
    return refuse(v1::QUEUE_FULL, "queue {} is at its {} of {}; try again once it is consumed from",
                  wire::quote(name_), setting, limit);
  };
  if (size > settings_.max_message_bytes()) {
    return too_large("max_message_bytes", settings_.max_message_bytes());
  }
  if (const std::uint64_t limit = settings_.max_bytes();
      limit != 0 && backlog_.bytes() + coming_bytes + size > limit) {
    return size > limit ? too_large("max_bytes", limit) : full("max_bytes", limit);
  }
  if (const std::uint64_t limit = settings_.max_messages();
      limit != 0 && backlog_.messages() + coming_messages >= limit) {
    return full("max_messages", limit);
  }
  return {};
}

Result<> Queue::settle(const Receipt& receipt, const Settlement& settlement) {
  context_.agenda.wake(id());
  // A subscriber may settle by unary calls. Only a newer receipt shows that it is still reading.
  if (Consumer* holder = consumers_.find(receipt.holder);
      holder != nullptr && receipt.turn >= holder->unseen_turn) {
    holder->unseen_turn = receipt.turn + 1;
    consumers_.heard_from(*holder);
  }
  const std::optional<Located> message = backlog_.find(receipt);
  const bool leased = message && message->entry.state == Entry::State::leased;
  if (settlement.action == v1::ACK && message) {
    if (leased) {
      consumers_.end_lease(*message);
    }
    backlog_.remove(*message);
    return {};
  }
  if (!leased) {
    return lease_lost();
  }
  const v1::Settlement& details =
      settlement.details ? *settlement.details : v1::Settlement::default_instance();
  switch (settlement.action) {
    case v1::NACK:
      return nack(*message, details);
    case v1::REJECT:
      dead_letter(*message, after_failure(message->entry, details.error()),
                  v1::DeadLetter::REJECTED);
      return {};
    case v1::RELEASE:
      release(*message);
      return {};
    default:
      return extend(message->entry, details);
  }
}

Result<> Queue::nack(Located message, const v1::Settlement& details) {
  constexpr DurationRange delay_range{{}, wire::max_nack_delay};
  stored::History history = after_failure(message.entry, details.error());
  const Result<Duration> delay =
      details.has_delay()
          ? check_duration(v1::INVALID_REQUEST, "delay", details.delay(), delay_range)
          : backoff_after(settings_, history.attempts(), context_.jitter);
  if (!delay) {
    return pass_on(delay);
  }
  if (used_up(history)) {
    dead_letter(message, std::move(history), v1::DeadLetter::ATTEMPTS_EXHAUSTED);
  } else {
    move(message, std::move(history), context_.now.time + *delay);
  }
  return {};
}

Result<> Queue::extend(Entry& entry, const v1::Settlement& details) {
  const Result<Duration> lease = details.has_lease() ? check_duration(v1::INVALID_REQUEST, "lease",
                                                                      details.lease(), lease_range)
                                                     : entry.holder->terms.lease;
  return lease.map([&](Duration length) { consumers_.extend(entry, length); });
}

void Queue::release(Located message) {
  message.entry.turn = 0;
  consumers_.end_lease(message);
  backlog_.put_back(message);
}

void Queue::leave(Consumer& consumer, bool abandoning) {
  context_.agenda.wake(id());
  const CallerId caller = consumer.id;
  const std::vector<Located> held = Consumers::held_by(consumer);
  if (abandoning) {
    abandon(held, !consumer.silent, "the consumer's stream broke");
  } else {
    for (const Located& message : held) {
      release(message);
    }
  }
  // A receive went with its last message.
  if (Consumer* remaining = consumers_.find(caller)) {
    consumers_.remove(*remaining);
  }
}

void Queue::expire() {
  while (const auto expired = consumers_.next_expired()) {
    abandon(expired->messages, expired->all_it_had, "the lease ran out");
  }
}

void Queue::abandon(const std::vector<Located>& messages, bool all_it_had, std::string_view cause) {
  // Only a message that was alone can be blamed for what happened to its holder.
  if (all_it_had && messages.size() == 1) {
    v1::Failure error;
    error.set_type("abandoned");
    error.set_text(std::string(cause));
    stored::History history = after_failure(messages.front().entry, error);
    if (used_up(history)) {
      dead_letter(messages.front(), std::move(history), v1::DeadLetter::ATTEMPTS_EXHAUSTED);
      return;
    }
    backlog_.rewrite_history(messages.front(),
                             std::make_shared<stored::History>(std::move(history)));
  }
  // Their receipts stay good for a late ack.
  for (const Located& message : messages) {
    consumers_.end_lease(message);
    backlog_.put_back(message);
  }
}

stored::History Queue::after_failure(const Entry& entry, const v1::Failure& error) {
  stored::History history = entry.history ? *entry.history : stored::History();
  history.set_attempts(entry.attempts() + 1);
  v1::Failure& kept = *history.mutable_last_error();
  kept.set_type(wire::cut_text(error.type(), wire::max_error_type_bytes));
  kept.set_text(wire::cut_text(error.text(), wire::max_error_text_bytes));
  return history;
}

bool Queue::used_up(const stored::History& history) const {
  return settings_.max_attempts() != 0 && history.attempts() >= settings_.max_attempts();
}

void Queue::dead_letter(Located message, stored::History history, v1::DeadLetter::Cause cause) {
  v1::DeadLetter& letter = *history.mutable_dead_letter();
  letter.set_source(name_);
  letter.set_reason(cause);
  letter.set_attempts(history.attempts());
  *letter.mutable_time() = wire::to_proto(context_.now.wall);
  history.set_attempts(0);
  move(message, std::move(history), std::nullopt);
}

void Queue::move(Located message, stored::History history, std::optional<Time> due) {
  // A reference is written whole each time that it changes, so long error texts split it.
  constexpr std::size_t most_history_bytes = 32 * wire::kib;
  const auto& [reference, entry] = message;
  if (moves_.empty() || moves_.back().from != reference.place || moves_.back().due != due ||
      moves_.back().history_bytes > most_history_bytes) {
    moves_.push_back({reference.place, due, reference.same_chunk(context_.chunks)});
  }
  moves_.back().history_bytes += history.ByteSizeLong();
  moves_.back().parcel.entries.push_back(
      {.position = entry.position,
       .size = entry.size,
       .slot = entry.slot,
       .history = std::make_shared<stored::History>(std::move(history))});
  consumers_.end_lease(message);
  backlog_.remove(message);
}

std::vector<Parcel> Queue::finish_moves() {
  std::vector<Parcel> dead_letters;
  for (Move& move : std::exchange(moves_, {})) {
    if (move.due) {
      backlog_.retry(std::move(move.parcel), *move.due);
    } else if (!temporary()) {
      dead_letters.push_back(std::move(move.parcel));
    }
  }
  return dead_letters;
}

void Queue::take_turn() {
  backlog_.fall_due();
  consumers_.dispatch(dropped_);
  if (temporary()) {
    // Once all listeners together hold too much, each that gains a message keeps only its newest.
    const bool crowded = context_.temporary.bytes() > context_.budgets.all_temporary_bytes;
    dropped_ += backlog_.drop_oldest(crowded ? 0 : context_.budgets.temporary_bytes);
  }
  backlog_.shrink(context_.budgets.window_bytes, true);
  context_.agenda.wake_at(id(), std::min(backlog_.next_due(), consumers_.next_timer()));
}

v1::Queue Queue::describe() const {
  v1::Queue queue;
  queue.set_name(name_);
  *queue.mutable_settings() = settings_;
  queue.set_temporary(temporary());
  queue.set_ready(backlog_.ready());
  queue.set_leased(backlog_.leased());
  queue.set_retrying(backlog_.retrying());
  queue.set_bytes(backlog_.bytes());
  queue.set_subscribers(consumers_.subscribers());
  return queue;
}

}  // namespace weir::core
