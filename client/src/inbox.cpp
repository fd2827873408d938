#include "client/src/inbox.h"

#include <fmt/core.h>

#include <algorithm>
#include <exception>
#include <type_traits>
#include <utility>

#include "client/src/errors.h"
#include "client/src/fields.h"
#include "client/src/identity.h"
#include "client/src/response.h"
#include "client/src/session.h"
#include "client/src/stats.h"
#include "proto/wire/time.h"
#include "weir/v1/broker.pb.h"

namespace weir::detail {
namespace {

/// Handlers give a user's executor its thread back this often, so that its other work goes on.
constexpr Duration executor_slice{1};

template <typename Work>
Outcome handle(const std::function<Outcome(Work&)>& handler, std::type_identity_t<Work&> work) {
  try {
    return handler(work);
  } catch (const std::exception& exception) {
    return nack("exception", exception.what());
  } catch (...) {
    return nack("exception");
  }
}

void handle(const ManualHandler& handler, Lease lease) {
  try {
    handler(std::move(lease));
  } catch (...) {  // NOLINT(bugprone-empty-catch): the lease nacked itself as it was unwound.
  }
}

Error closed() {
  return make_error(v1::CLOSED, "the subscription is closed");
}

}  // namespace

Inbox::Inbox(Session& session, std::string start, const SubscribeOptions& options,
             Callbacks callbacks)
    : Link(session, "/weir.v1.Broker/Subscribe"),
      start_(std::move(start)),
      timeout_(session.timeout()),
      drain_timeout_(bounded(options.drain_timeout)),
      wait_for_broker_(options.wait_for_broker),
      immediate_(options.ack_mode == AckMode::immediate),
      callbacks_(std::make_shared<const Callbacks>(std::move(callbacks))),
      handler_threads_(options.concurrency.min, options.executor),
      notice_thread_(1, options.executor),
      pending_writes_(session.pending_writes()),
      intake_(options, new_unique_id(), timeout_, callbacks_->batch_handler != nullptr),
      max_threads_(options.concurrency.min) {}

std::shared_ptr<Inbox> Inbox::self() {
  return std::static_pointer_cast<Inbox>(shared_from_this());
}

Result<> Inbox::open() {
  hurry_ = std::make_shared<const std::function<void()>>([weak = std::weak_ptr(self())] {
    if (const auto inbox = weak.lock()) {
      Lock lock(inbox->mutex_);
      inbox->intake_.hurry();
      inbox->advance(lock);
    }
  });
  Lock lock(mutex_);
  advance(lock);
  if (!wait_for_broker_) {
    return {};
  }
  lock.lock();
  changed_.wait_for(lock, timeout_, [&] { return accepted_ || is_shut(); });
  if (accepted_) {
    return {};
  }
  if (!is_shut()) {
    result_ = tl::unexpected(outage_.value_or(no_answer()));
    end(closed());
  }
  lock.unlock();
  return close_by(Clock::now(), true);
}

void Inbox::stop() {
  Lock lock(mutex_);
  intake_.stop();
  advance(lock);
}

bool Inbox::active() const {
  const Lock lock(mutex_);
  return !intake_.stopped();
}

std::uint32_t Inbox::concurrency() const {
  const Lock lock(mutex_);
  return intake_.concurrency();
}

Result<> Inbox::close() {
  const Time deadline = Clock::now() + drain_timeout_;
  stop();
  Lock lock(mutex_);
  Result<> result = result_;
  if (closing_in_background_) {
    return result;
  }
  if (on_handler_thread()) {
    // The caller's own message cannot be settled until it returns, so another thread waits.
    close_in_background(lock, nullptr);
    return result;
  }
  lock.unlock();
  return close_by(deadline, true);
}

void Inbox::close(std::function<void(const Result<>&)> done) {
  stop();
  Lock lock(mutex_);
  closing_in_background_ = true;
  close_in_background(lock, std::move(done));
}

void Inbox::close_in_background(Lock& lock, std::function<void(const Result<>&)> done) {
  auto kept = is_shut() ? nullptr : session().shared_from_this();
  auto callbacks = callbacks_;
  lock.unlock();
  Executor executor = callbacks ? callbacks->executor : nullptr;
  callbacks.reset();
  detail::close_in_background(
      [inbox = self(), session = std::move(kept), deadline = Clock::now() + drain_timeout_] {
        return inbox->close_by(deadline, false);
      },
      std::move(done), std::move(executor));
}

Result<> Inbox::close_by(Time deadline, bool from_user) {
  Lock lock(mutex_);
  if (!callbacks_) {
    return result_;
  }
  // Early enough to release their messages, which a broken stream would abandon.
  intake_.give_up_by(deadline - std::min(last_answer_grace, drain_timeout_ / 2));
  wake_by(intake_.next_due());
  const bool drained = changed_.wait_until(
      lock, deadline, [&] { return is_shut() && intake_.busy_handlers() == 0; });
  if (!drained && result_) {
    const std::size_t left = std::max(intake_.unfinished(), intake_.busy_handlers());
    result_ = left == 0 ? tl::unexpected(outage_.value_or(no_answer()))
                        : fail(v1::CLOSED, fmt::format("the subscription closed with {} messages "
                                                       "unfinished; raise drain_timeout",
                                                       left));
  }
  if (!is_shut()) {
    end(closed());
  }
  lock.unlock();

  for (Workers* threads : {&handler_threads_, &notice_thread_}) {
    from_user ? threads->stop_from_user(deadline) : threads->stop(deadline);
  }
  lock.lock();
  const auto callbacks = std::move(callbacks_);
  Result<> result = result_;
  lock.unlock();
  return result;
}

void Inbox::finish(Settlement settlement, TransactionParts&& parts,
                   std::vector<std::shared_ptr<Held>> others) {
  if (parts.items() == 0) {
    intake_.finish(std::move(settlement));
  } else if (!immediate_) {
    auto pending =
        parts.keys.empty() ? nullptr : pending_writes_->add(std::move(parts.keys), hurry_);
    intake_.finish(Transaction{std::move(settlement), std::move(parts), coarse_now(),
                               std::move(others), std::move(pending)});
  } else {
    // Each further message would be acked and its publishes lost.
    if (result_) {
      result_ = fail(v1::FEATURES_CONFLICT,
                     "a handler's outcome publishes or writes under AckMode::immediate, where the "
                     "ack has gone "
                     "ahead, so neither was done; use another ack_mode");
      report(result_.error());
    }
    intake_.stop();
    intake_.finish(std::move(settlement));
  }
}

void Inbox::lend(Held& held) {
  const Lock lock(mutex_);
  Intake::lend(held);
}

void Inbox::take_back(Held& held, bool acked) {
  Lock lock(mutex_);
  intake_.take_back(held, acked);
  advance(lock);
}

void Inbox::settle(std::shared_ptr<Held> held, Outcome&& outcome) {
  Settlement settlement = Settlement::of(std::move(held), outcome);
  Lock lock(mutex_);
  finish(std::move(settlement), std::move(outcome.parts));
  advance_after_finish(lock);
}

Result<> Inbox::settle_and_wait(std::shared_ptr<Held> held, Outcome&& outcome) {
  Settlement settlement = Settlement::of(std::move(held), outcome);
  auto answer = settlement.await();
  const Duration patience = outcome.parts.items() == 0 ? timeout_ : timeout_ + last_answer_grace;
  Lock lock(mutex_);
  finish(std::move(settlement), std::move(outcome.parts));
  advance(lock);
  if (answer.wait_for(patience) == std::future_status::ready) {
    return answer.get();
  }
  return fail(v1::OUTCOME_UNKNOWN,
              "the broker did not answer the settlement in time; it may yet count, or the message "
              "may come again");
}

void Inbox::run_handlers() {
  Lock lock(mutex_);
  auto callbacks = callbacks_;
  const bool on_executor = handler_threads_.has_executor();
  const Time yield_at = on_executor ? Clock::now() + executor_slice : never;
  while (callbacks_ && intake_.runnable() > 0 && runners_ <= intake_.concurrency()) {
    if (on_executor && Clock::now() >= yield_at) {
      handler_threads_.post([inbox = self()] { inbox->run_handlers(); });
      lock.unlock();
      changed_.notify_all();
      return;
    }
    if (callbacks->batch_handler) {
      run_batch(lock, callbacks->batch_handler);
      continue;
    }
    auto held = intake_.take(coarse_now() + coarse_clock_lag);
    lock.unlock();
    if (callbacks->manual_handler) {
      handle(callbacks->manual_handler, Lease(self(), held));
      lock.lock();
      if (intake_.returned(*held)) {
        advance(lock);
        lock.lock();
      }
      continue;
    }
    Outcome outcome = handle(callbacks->handler, Delivery(held));
    Settlement settlement = Settlement::of(std::move(held), outcome);
    lock.lock();
    intake_.returned(*settlement.held);
    finish(std::move(settlement), std::move(outcome.parts));
    if (advance_after_finish(lock)) {
      lock.lock();
    }
  }
  --runners_;
  lock.unlock();
  changed_.notify_all();
}

void Inbox::run_batch(Lock& lock, const BatchHandler& handler) {
  auto messages = intake_.take_batch(coarse_now() + coarse_clock_lag);
  lock.unlock();
  Batch batch({messages.begin(), messages.end()}, messages.front()->partial);
  Outcome outcome = handle(handler, batch);
  // Not under the lock, for which the network thread may be waiting.
  batch.messages_.clear();
  lock.lock();
  intake_.returned(*messages.front());
  const auto acks = [](const Outcome& each, bool with_parts) {
    return each.action == Outcome::Action::ack && (each.parts.items() != 0) == with_parts;
  };
  const bool together = acks(outcome, true);
  for (auto& [index, own] : batch.outcomes_) {
    if (!together || !acks(own, false)) {
      finish(Settlement::of(std::move(messages[index]), own), std::move(own.parts));
    }
  }
  std::erase(messages, nullptr);
  if (together && messages.empty()) {
    report(make_error(v1::INVALID_REQUEST,
                      "every message of a batch had an outcome of its own, so none was left for "
                      "the handler's, whose publishes and writes were not done"));
  } else if (together) {
    finish(Settlement::of(messages.front(), outcome), std::move(outcome.parts),
           {messages.begin() + 1, messages.end()});
  } else if (!messages.empty()) {
    finish(Settlement::of(std::move(messages.front()), outcome), std::move(outcome.parts));
    for (auto held = messages.begin() + 1; held != messages.end(); ++held) {
      intake_.finish(Settlement::of(std::move(*held), outcome));
    }
  }
  if (advance_after_finish(lock)) {
    lock.lock();
  }
}

bool Inbox::advance_after_finish(Lock& lock) {
  const bool due =
      intake_.runnable() == 0 || intake_.needs_tick() || (writable() && intake_.has_frame());
  if (due) {
    advance(lock);
  }
  return due;
}

bool Inbox::on_frame(const Incoming& frame) {
  const Response response = read_response(frame);
  Lock lock(mutex_);
  if (is_shut() || stage_ == Stage::half_closed) {
    return true;
  }
  if (const auto& subscribed = response.subscribed) {
    intake_.subscribed(wire::from_proto(subscribed->lease()), subscribed->temporary(),
                       Clock::now());
    hear_of(subscribed->has_breaker() ? std::optional(from_proto(subscribed->breaker()))
                                      : std::nullopt);
    accepted_ = true;
    outage_.reset();
    reset_backoff();
    changed_.notify_all();
  }
  for (const std::vector<Verdict>& verdicts : response.settled) {
    if (!intake_.answer(verdicts, Clock::now())) {
      return false;
    }
  }
  if (response.dropped > 0 && callbacks_->on_dropped) {
    notify([count = response.dropped](const Callbacks& user) { user.on_dropped(count); });
  }
  if (response.breaker) {
    hear_of(from_proto(*response.breaker));
  }
  if (response.deliveries) {
    intake_.deliver(response.deliveries, Clock::now());
  }
  for (const v1::Batch& batch : response.batches) {
    if (!intake_.end_batch(batch.size(), batch.partial())) {
      return false;
    }
  }
  if (response.demand) {
    intake_.set_demand(*response.demand);
  }
  advance(lock);
  return true;
}

void Inbox::hear_of(std::optional<BreakerInfo> breaker) {
  if (breaker && std::exchange(breaker_state_, breaker->state) != breaker->state &&
      callbacks_->on_breaker) {
    notify([told = *breaker](const Callbacks& user) { user.on_breaker(told); });
  }
  intake_.set_breaker(std::move(breaker));
}

void Inbox::on_broken(const Error& error) {
  if (std::exchange(stage_, Stage::opening) == Stage::half_closed) {
    end(closed());
    return;
  }
  const bool fatal = !error.retryable();
  // An outage is reported once, not at each attempt to end it.
  if ((accepted_ || !wait_for_broker_) && (fatal || !outage_)) {
    report(error);
  }
  if (fatal) {
    result_ = tl::unexpected(error);
    end(error);
  } else {
    outage_ = error;
    intake_.broken();
  }
}

void Inbox::end(const Error& error) {
  shut();
  intake_.end(error);
  stop_lost_handlers();
  changed_.notify_all();
}

void Inbox::stop_lost_handlers() {
  if (auto lost = intake_.take_lost(); !lost.empty()) {
    stop_thread_.post([messages = std::move(lost)] {
      for (const auto& held : messages) {
        held->stop_source().request_stop();
      }
    });
  }
}

void Inbox::test_executor() {
  if (intake_.take_doubt_of_executor()) {
    handler_threads_.post([inbox = self()] {
      Lock lock(inbox->mutex_);
      inbox->intake_.executor_works();
      inbox->advance(lock);
    });
  }
}

void Inbox::advance(Lock& lock) {
  const Time now = Clock::now();
  intake_.tick(now);
  if (!is_shut() && intake_.drained() && stage_ == Stage::opening) {
    end(closed());
  }
  for (Error& error : intake_.take_errors()) {
    report(std::move(error));
  }
  stop_lost_handlers();
  test_executor();
  connect(now);
  wake_by(intake_.next_due());

  std::shared_ptr<Stream> stream;
  std::optional<Frame> frame;
  if (writable() && intake_.drained()) {
    stage_ = Stage::half_closed;
    stream = take_turn();
  } else if (writable() && (stage_ == Stage::opening || intake_.has_frame())) {
    frame = take_frame(now);
    stream = take_turn();
  }
  if (std::exchange(max_threads_, intake_.concurrency()) != intake_.concurrency()) {
    handler_threads_.set_max_threads(max_threads_);
  }
  const std::size_t wanted =
      std::min<std::size_t>(max_threads_, intake_.busy_handlers() + intake_.runnable());
  const std::size_t new_runners = wanted > runners_ ? wanted - runners_ : 0;
  runners_ += new_runners;
  lock.unlock();

  for (std::size_t i = 0; i < new_runners; ++i) {
    handler_threads_.post([inbox = self()] { inbox->run_handlers(); });
  }
  if (frame) {
    stream->write(*std::move(frame));
  } else if (stream) {
    stream->finish_writing();
  }
}

Frame Inbox::take_frame(Time now) {
  if (stage_ == Stage::opening) {
    stage_ = Stage::started;
    Frame first{start_};
    wire::Writer(first.head).add_uint32(v1::SubscribeRequest::kPrefetchFieldNumber, intake_.open());
    return first;
  }
  return {intake_.take_frame(now)};
}

void Inbox::report(Error error) {
  if (callbacks_ && callbacks_->on_error) {
    notify([told = std::move(error)](const Callbacks& user) { user.on_error(told); });
  }
}

void Inbox::notify(std::function<void(const Callbacks&)> notice) {
  notice_thread_.post([callbacks = callbacks_, tell = std::move(notice)] { tell(*callbacks); });
}

}  // namespace weir::detail
