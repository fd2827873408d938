#include "client/src/turnstile.h"

#include <utility>

namespace weir::detail {
namespace {

constexpr std::ptrdiff_t most_unanswered = 32;

}  // namespace

bool Turnstile::admits(std::function<void()> resume) {
  const std::lock_guard lock(mutex_);
  if (unanswered_ < most_unanswered) {
    return true;
  }
  waiting_.push_back(std::move(resume));
  return false;
}

void Turnstile::count(std::ptrdiff_t frames) {
  std::unique_lock lock(mutex_);
  unanswered_ += frames;
  // One that is resumed comes back here.
  if (std::exchange(resuming_, true)) {
    return;
  }
  while (unanswered_ < most_unanswered && !waiting_.empty()) {
    const std::function<void()> resume = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    resume();
    lock.lock();
  }
  resuming_ = false;
}

}  // namespace weir::detail
