#include "client/cli/intake.h"

#include <utility>

#include "client/cli/report.h"

namespace weir::cli {

Result<> Intake::open(Client& client, std::string_view source, SubscribeOptions options,
                      ManualHandler handler) {
  options.ack_mode = AckMode::manual;
  ManualHandler admitting = [this, handler = std::move(handler)](Lease lease) {
    if (admit()) {
      handler(std::move(lease));
    }
  };
  Result<Subscription> subscription =
      client.subscribe(source, std::move(options), std::move(admitting));
  if (subscription) {
    subscription_.emplace(std::move(*subscription));
  }
  opened_.count_down();
  return subscription ? Result<>() : fail(subscription.error());
}

bool Intake::admit() {
  std::unique_lock lock(mutex_);
  if (!counts_.open) {
    return false;
  }
  ++counts_.unfinished;
  if (++counts_.admitted == limit_) {
    counts_.open = false;
    lock.unlock();
    stop();
  }
  return true;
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
