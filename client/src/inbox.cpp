#include "client/src/inbox.h"

#include <fmt/core.h>

#include <algorithm>
#include <exception>
#include <utility>

#include "client/src/errors.h"
#include "client/src/fields.h"
#include "client/src/session.h"
#include "proto/wire/time.h"
#include "weir/v1/broker.pb.h"

namespace weir::detail {
namespace {

/// A `v1::SubscribeResponse`.
struct Response {
  std::optional<wire::Duration> subscribed_lease;
  std::shared_ptr<Parcel> deliveries;
  std::vector<std::vector<Verdict>> settled;
  std::uint64_t dropped = 0;
};

Response read_response(const Incoming& frame) {
  Response response;
  const std::vector<std::string_view> runs = frame->runs();
  // Deliveries come last, and are read in one go.
  for (wire::RunReader reader(runs); reader.next();) {
    switch (reader.tag_and_type()) {
      case wire::bytes_field(v1::SubscribeResponse::kSubscribedFieldNumber): {
        v1::Subscribed subscribed;
        if (!wire::take_proto(reader, subscribed)) {
          throw protozero::exception();
        }
        response.subscribed_lease = wire::from_proto(subscribed.lease());
        break;
      }
      case wire::bytes_field(v1::SubscribeResponse::kSettledFieldNumber):
        response.settled.push_back(read_settle_verdicts(wire::take_bytes(reader)));
        break;
      case wire::number_field(v1::SubscribeResponse::kDroppedFieldNumber):
        response.dropped = reader.get_uint64();
        break;
      case wire::bytes_field(v1::SubscribeResponse::kDeliveriesFieldNumber):
        response.deliveries =
            read_parcel(runs, frame, v1::SubscribeResponse::kDeliveriesFieldNumber);
        return response;
      default:
        reader.skip();
    }
  }
  return response;
}

Settlement handle(const Handler& handler, std::shared_ptr<Held> held) {
  const Delivery delivery({held, &held->received});
  const auto outcome = [&] {
    try {
      return handler(delivery);
    } catch (const std::exception& exception) {
      return nack("exception", exception.what());
    } catch (...) {
      return nack("exception");
    }
  }();
  return Settlement::of(std::move(held), outcome);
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
      concurrency_(options.concurrency),
      timeout_(session.timeout()),
      drain_timeout_(bounded(options.drain_timeout)),
      callbacks_(std::make_shared<const Callbacks>(std::move(callbacks))),
      handler_threads_(options.concurrency),
      intake_(options) {}

std::shared_ptr<Inbox> Inbox::self() {
  return std::static_pointer_cast<Inbox>(shared_from_this());
}

Result<> Inbox::open() {
  Lock lock(mutex_);
  advance(lock);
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
  return close_by(Clock::now());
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

Result<> Inbox::close() {
  const Time deadline = Clock::now() + drain_timeout_;
  stop();
  if (!on_handler_thread()) {
    return close_by(deadline);
  }
  // The caller's own message cannot be settled until it returns, so another thread waits.
  const Lock lock(mutex_);
  notice_thread_.post([inbox = self(), kept = is_shut() ? nullptr : session().shared_from_this(),
                       deadline] { static_cast<void>(inbox->close_by(deadline)); });
  return result_;
}

Result<> Inbox::close_by(Time deadline) {
  Lock lock(mutex_);
  if (!callbacks_) {
    return result_;
  }
  const bool drained =
      changed_.wait_until(lock, deadline, [&] { return is_shut() && runners_ == 0; });
  if (!drained && result_) {
    const std::size_t left = std::max(intake_.unfinished(), busy_runners_);
    result_ = left == 0 ? tl::unexpected(outage_.value_or(no_answer()))
                        : fail(v1::CLOSED, fmt::format("the subscription closed with {} messages "
                                                       "unfinished; raise drain_timeout",
                                                       left));
  }
  if (!is_shut()) {
    end(closed());
  }
  lock.unlock();

  handler_threads_.stop(deadline);
  notice_thread_.stop(deadline);
  lock.lock();
  const auto callbacks = std::move(callbacks_);
  Result<> result = result_;
  lock.unlock();
  return result;
}

void Inbox::settle(std::shared_ptr<Held> held, const Outcome& outcome) {
  Settlement settlement = Settlement::of(std::move(held), outcome);
  Lock lock(mutex_);
  intake_.finish(std::move(settlement));
  advance_after_finish(lock);
}

Result<> Inbox::settle_and_wait(std::shared_ptr<Held> held, const Outcome& outcome) {
  Settlement settlement = Settlement::of(std::move(held), outcome);
  auto answer = settlement.await();
  Lock lock(mutex_);
  intake_.finish(std::move(settlement));
  advance(lock);
  if (answer.wait_for(timeout_) == std::future_status::ready) {
    return answer.get();
  }
  return fail(v1::OUTCOME_UNKNOWN,
              "the broker did not answer the settlement in time; it may yet count, or the message "
              "may come again");
}

void Inbox::run_handlers() {
  Lock lock(mutex_);
  auto callbacks = callbacks_;
  while (callbacks_ && intake_.runnable() > 0) {
    auto held = intake_.take();
    ++busy_runners_;
    lock.unlock();
    if (callbacks->manual_handler) {
      handle(callbacks->manual_handler, Lease(self(), std::move(held)));
      lock.lock();
      --busy_runners_;
      continue;
    }
    Settlement settlement = handle(callbacks->handler, std::move(held));
    lock.lock();
    --busy_runners_;
    intake_.finish(std::move(settlement));
    if (advance_after_finish(lock)) {
      lock.lock();
    }
  }
  --runners_;
  lock.unlock();
  changed_.notify_all();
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
  if (response.subscribed_lease) {
    intake_.subscribed(*response.subscribed_lease);
    accepted_ = true;
    outage_.reset();
    reset_backoff();
    changed_.notify_all();
  }
  for (const std::vector<Verdict>& verdicts : response.settled) {
    if (!intake_.answer(verdicts)) {
      return false;
    }
  }
  if (response.dropped > 0 && callbacks_->on_dropped) {
    notify([count = response.dropped](const Callbacks& user) { user.on_dropped(count); });
  }
  if (response.deliveries) {
    intake_.deliver(response.deliveries, Clock::now());
  }
  advance(lock);
  return true;
}

void Inbox::on_broken(const Error& error) {
  if (std::exchange(stage_, Stage::opening) == Stage::half_closed) {
    end(closed());
    return;
  }
  const bool fatal = !is_retryable(error);
  // An outage is reported once, not at each attempt to end it.
  if (accepted_ && (fatal || intake_.is_subscribed())) {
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
  changed_.notify_all();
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
  connect(now);
  wake_by(intake_.next_due());

  std::shared_ptr<Stream> stream;
  std::optional<Frame> frame;
  if (writable() && intake_.drained()) {
    stage_ = Stage::half_closed;
    stream = take_turn();
  } else if (writable() && (stage_ == Stage::opening || intake_.has_frame())) {
    frame = take_frame();
    stream = take_turn();
  }
  const std::size_t wanted =
      std::min<std::size_t>(concurrency_, busy_runners_ + intake_.runnable());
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

Frame Inbox::take_frame() {
  if (stage_ == Stage::opening) {
    stage_ = Stage::started;
    Frame first{start_};
    wire::Writer(first.head).add_uint32(v1::SubscribeRequest::kPrefetchFieldNumber, intake_.open());
    return first;
  }
  return {intake_.take_frame()};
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
