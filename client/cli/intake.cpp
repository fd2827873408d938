#include "client/cli/intake.h"

#include <algorithm>
#include <utility>

#include "client/cli/report.h"

namespace weir::cli {

Result<> Intake::open(Client& client, std::string_view source, SubscribeOptions options,
                      ManualHandler handler) {
  options.ack_mode = AckMode::manual;
  ManualHandler admitting = [this, handler = std::move(handler)](Lease lease) {
    if (admit(1).messages != 0) {
      handler(std::move(lease));
    }
  };
  return keep(client.subscribe(source, std::move(options), std::move(admitting)));
}

Result<> Intake::open(Client& client, std::string_view source, SubscribeOptions options,
                      std::function<Handled(const Portion&)> handler) {
  BatchHandler admitting = [this, handler = std::move(handler)](Batch& batch) {
    const auto [count, number] = admit(batch.size());
    if (count == 0) {
      return release();
    }
    Handled handled =
        handler({{batch.begin(), count}, number, batch.partial() || count < batch.size()});
    for (std::size_t index = handled.count; index < batch.size(); ++index) {
      batch.settle(index, release());
    }
    finish(count);
    return std::move(handled.outcome);
  };
  return keep(client.subscribe(source, std::move(options), std::move(admitting)));
}

Result<> Intake::keep(Result<Subscription> subscription) {
  if (subscription) {
    subscription_.emplace(std::move(*subscription));
  }
  opened_.count_down();
  return subscription ? Result<>() : fail(subscription.error());
}

Intake::Admitted Intake::admit(std::size_t offered) {
  std::unique_lock lock(mutex_);
  if (!counts_.open) {
    return {};
  }
  const Admitted admitted{
      limit_ ? std::min<std::uint64_t>(offered, *limit_ - counts_.admitted) : offered,
      ++admissions_};
  counts_.unfinished += admitted.messages;
  counts_.admitted += admitted.messages;
  if (counts_.admitted == limit_) {
    counts_.open = false;
    lock.unlock();
    stop();
  }
  return admitted;
}

void Intake::finish(std::uint64_t count) {
  const std::lock_guard lock(mutex_);
  counts_.unfinished -= count;
}

void Intake::stop(const Result<>& cause) {
  {
    const std::lock_guard lock(mutex_);
    counts_.open = false;
    if (result_) {
      result_ = cause;
    }
  }
  opened_.wait();
  if (subscription_) {
    subscription_->stop();
  }
}

Intake::Counts Intake::counts() {
  const bool active = subscription_->active();
  const std::lock_guard lock(mutex_);
  counts_.open = counts_.open && active;
  return counts_;
}

Result<> Intake::close() {
  const Result<> closed = subscription_->close();
  const std::lock_guard lock(mutex_);
  return result_ ? closed : result_;
}

}  // namespace weir::cli
