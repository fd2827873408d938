#include "client/src/outbox.h"

#include <algorithm>
#include <utility>

#include "client/src/call.h"
#include "client/src/errors.h"
#include "client/src/identity.h"
#include "client/src/session.h"
#include "weir/v1/broker.pb.h"

namespace weir::detail {
namespace {

/// So that one frame is being filled and sent while another is being synced.
constexpr std::size_t frames_per_window = 2;
/// `send` waits while `on_result` is this far behind.
constexpr std::uint64_t max_untold_results = 100'000;
/// The time that `on_result` is given for verdicts that came at the very end of a flush.
constexpr Duration telling_grace{1000};

Result<std::string> address_of(const Session& session, std::string_view destination) {
  v1::PublishBatchRequest request;
  request.set_namespace_(session.namespace_name());
  request.set_destination(std::string(destination));
  return serialize(request);
}

/// Reuses the memory of `result`'s id.
void assign(Result<Published>& result, const Verdict& verdict) {
  if (verdict.error) {
    result = Result<Published>(tl::unexpected(*verdict.error));
    return;
  }
  if (!result) {
    result = Result<Published>();
  }
  result->id.assign(verdict.id);
  result->duplicate = verdict.duplicate;
}

void add_failure(std::vector<FailedRun>& runs, std::uint64_t index, const Error& error) {
  if (!runs.empty() && runs.back().first_index + runs.back().count == index &&
      runs.back().error.reason == error.reason && runs.back().error.message == error.message) {
    ++runs.back().count;
  } else {
    runs.push_back({index, 1, error});
  }
}

}  // namespace

Outbox::Outbox(Session& session, std::string_view destination, PublisherOptions options)
    : Outbox(session, address_of(session, destination), std::move(options)) {}

Outbox::Outbox(Session& session, const Result<std::string>& address, PublisherOptions options)
    : Link(session, "/weir.v1.Broker/PublishStream"),
      max_messages_(options.max_unconfirmed_messages),
      max_bytes_(options.max_unconfirmed_bytes),
      timeout_(bounded(options.timeout.value_or(session.timeout()))),
      bad_address_(address ? std::nullopt : std::optional(address.error())),
      on_result_(options.on_result ? std::make_shared<const OnResult>(std::move(options.on_result))
                                   : nullptr),
      executor_(std::move(options.executor)),
      pipeline_(address.value_or(""), new_unique_id(), timeout_, max_messages_ / frames_per_window),
      turnstile_(session.turnstile()) {}

bool Outbox::send(const Message& message, Confirmation done, bool wait) {
  const Encoding encoding(message);
  Lock lock(mutex_);
  pipeline_.wait_while_confirmed();
  if (!has_room(encoding.size(), wait)) {
    if (!wait) {
      return false;
    }
    // Room is made by this deadline unless other senders take it or `on_result` is stuck. The
    // message then goes in regardless.
    progress_.wait_for(lock, timeout_, [&] { return has_room(encoding.size(), true); });
  }
  if (!executor_) {
    const Error closed =
        make_error(v1::CLOSED, "the publisher is closed; the message was not sent");
    if (wait && !done) {
      add_failure(since_flush_.failures, sent_, closed);
    }
    lock.unlock();
    if (wait && done) {
      done(tl::unexpected(closed));
    }
    return false;
  }
  if (done) {
    confirmations_.emplace_back(sent_, std::move(done));
  }
  admit(lock, encoding);
  return true;
}

bool Outbox::has_room(std::size_t bytes, bool would_wait) const {
  const bool may_wait_for_itself =
      result_thread_.is_current_thread() || (would_wait && result_thread_.has_executor());
  if (resolved_ - told_ >= max_untold_results && !may_wait_for_itself) {
    return false;
  }
  const std::uint64_t unconfirmed = sent_ - resolved_;
  return unconfirmed == 0 ||
         (unconfirmed < max_messages_ && pipeline_.bytes() + bytes <= max_bytes_);
}

Result<Published> Outbox::publish(const Message& message) {
  const Encoding encoding(message);
  Waiter waiter;
  auto result = waiter.get_future();
  Lock lock(mutex_);
  waiters_.push_back(std::move(waiter));
  admit(lock, encoding);
  // The timer gives every message a verdict by its deadline.
  return result.get();
}

void Outbox::admit(Lock& lock, const Encoding& message) {
  ++sent_;
  const bool was_idle = pipeline_.empty();
  const Time now = was_idle ? Clock::now() : coarse_now();
  if (bad_address_) {
    pipeline_.add_failure(*bad_address_);
  } else if (!message.fits_a_frame()) {
    pipeline_.add_failure(message.too_large());
  } else {
    pipeline_.add(message, now);
  }
  if (was_idle || wants_to_write(now)) {
    advance(lock);
  } else {
    lock.unlock();
  }
}

Flushed Outbox::flush(bool from_user) {
  const Time deadline = Clock::now() + timeout_;
  Lock lock(mutex_);
  const std::uint64_t target = sent_;
  // The timer gives every message a verdict by its deadline.
  progress_.wait(lock, [&] { return resolved_ >= target; });
  if (!result_thread_.is_current_thread() && !(from_user && result_thread_.has_executor())) {
    progress_.wait_until(lock, std::max(deadline, Clock::now() + telling_grace),
                         [&] { return told_ >= target; });
  }
  return std::exchange(since_flush_, {});
}

std::optional<Executor> Outbox::begin_closing() {
  const Lock lock(mutex_);
  return std::exchange(executor_, std::nullopt);
}

void Outbox::close() {
  Lock lock(mutex_);
  shut();
  closed_ = true;
  const auto on_result = std::move(on_result_);
  const bool all_told = told_ == resolved_;
  unlock_and_count(lock);
  result_thread_.stop_from_user(Clock::now() + (all_told || result_thread_.has_executor()
                                                    ? telling_grace
                                                    : Duration::zero()));
}

bool Outbox::on_frame(const Incoming& frame) {
  std::vector<Verdict> verdicts = read_publish_verdicts(frame->whole());
  Lock lock(mutex_);
  if (!pipeline_.answer(std::move(verdicts), Clock::now())) {
    return false;
  }
  reset_backoff();
  advance(lock, whole(frame));
  return true;
}

void Outbox::on_broken(const Error& error) {
  pipeline_.broken(error);
}

void Outbox::advance(Lock& lock) {
  advance(lock, {});
}

void Outbox::advance(Lock& lock, const Bytes& answer) {
  const Time now = Clock::now();
  pipeline_.expire(now);
  std::shared_ptr<Stream> stream;
  Frame frame;
  if (wants_to_write(now) && pass_turnstile()) {
    stream = take_turn();
    frame = pipeline_.take_frame(now);
  }
  if (!pipeline_.empty()) {
    connect(now);
    wake_by(pipeline_.next_due(now));
  }

  std::vector<Verdict> verdicts = pipeline_.take_verdicts();
  std::vector<std::pair<Waiter, Verdict>> woken;
  const bool progressed = !verdicts.empty();
  if (!waiters_.empty()) {
    woken.reserve(verdicts.size());
    for (Verdict& verdict : verdicts) {
      woken.emplace_back(std::move(waiters_.front()), std::move(verdict));
      waiters_.pop_front();
    }
  } else if (progressed) {
    record(std::move(verdicts), answer);
  }
  unlock_and_count(lock);

  if (progressed) {
    progress_.notify_all();
  }
  if (stream) {
    stream->write(std::move(frame));
  }
  for (auto& [waiter, verdict] : woken) {
    Result<Published> result;
    assign(result, verdict);
    waiter.set_value(std::move(result));
  }
}

bool Outbox::pass_turnstile() {
  waits_its_turn_ = !turnstile_->admits([weak = weak_from_this()] {
    if (const auto self = std::static_pointer_cast<Outbox>(weak.lock())) {
      Lock lock(self->mutex_);
      self->waits_its_turn_ = false;
      self->advance(lock);
    }
  });
  return !waits_its_turn_;
}

void Outbox::unlock_and_count(Lock& lock) {
  const auto frames = static_cast<std::ptrdiff_t>(is_shut() ? 0 : pipeline_.unanswered_frames());
  const std::ptrdiff_t change = frames - std::exchange(counted_frames_, frames);
  lock.unlock();
  if (change != 0) {
    turnstile_->count(change);
  }
}

void Outbox::record(std::vector<Verdict> verdicts, const Bytes& answer) {
  const std::uint64_t first_index = resolved_;
  Confirmations due;
  for (const Verdict& verdict : verdicts) {
    if (!confirmations_.empty() && confirmations_.front().first == resolved_) {
      due.push_back(std::move(confirmations_.front()));
      confirmations_.pop_front();
    } else if (verdict.error) {
      add_failure(since_flush_.failures, resolved_, *verdict.error);
    } else {
      ++since_flush_.confirmed;
      since_flush_.duplicates += verdict.duplicate ? 1 : 0;
    }
    ++resolved_;
  }
  if (!on_result_ && due.empty() && told_ == first_index) {
    told_ = resolved_;
    return;
  }
  result_thread_.post([self = std::static_pointer_cast<Outbox>(shared_from_this()),
                       untold = std::move(verdicts), ids = answer.owner, first_index,
                       confirmations = std::move(due)]() mutable {
    self->tell(untold, first_index, confirmations);
  });
}

void Outbox::tell(const std::vector<Verdict>& verdicts, std::uint64_t first_index,
                  Confirmations& confirmations) {
  Lock lock(mutex_);
  const auto on_result = on_result_;
  lock.unlock();
  Result<Published> result;
  for (std::size_t i = 0; i < verdicts.size() && !closed_; ++i) {
    assign(result, verdicts[i]);
    if (on_result) {
      (*on_result)(first_index + i, result);
    }
    if (!confirmations.empty() && confirmations.front().first == first_index + i && !closed_) {
      confirmations.front().second(result);
      confirmations.pop_front();
    }
  }
  lock.lock();
  told_ += verdicts.size();
  lock.unlock();
  progress_.notify_all();
}

}  // namespace weir::detail
