#include "weir/subscription.h"

#include <exception>
#include <utility>

#include "client/src/errors.h"
#include "client/src/inbox.h"

namespace weir {

Lease::Lease(std::shared_ptr<detail::Inbox> inbox, std::shared_ptr<detail::Held> held)
    : inbox_(std::move(inbox)), held_(std::move(held)), delivery_(held_) {}

Lease::Lease(Lease&& other) noexcept = default;

Lease& Lease::operator=(Lease&& other) noexcept {
  Lease replaced(std::move(other));
  std::swap(inbox_, replaced.inbox_);
  std::swap(held_, replaced.held_);
  std::swap(delivery_, replaced.delivery_);
  return *this;
}

Lease::~Lease() {
  if (held_) {
    // A release costs nothing, so a message that makes its handler throw would return for ever.
    const bool thrown = std::uncaught_exceptions() > 0 && inbox_->on_handler_thread();
    settle(thrown ? nack("exception") : release());
  }
}

void Lease::settle(Outcome outcome) {
  if (held_) {
    inbox_->settle(std::move(held_), std::move(outcome));
  }
}

Result<> Lease::settle_and_wait(Outcome outcome) {
  if (!held_) {
    return detail::fail(v1::LEASE_LOST, "the lease is already settled; settle each one once");
  }
  return inbox_->settle_and_wait(std::move(held_), std::move(outcome));
}

Subscription::Subscription(std::shared_ptr<detail::Session> session,
                           std::shared_ptr<detail::Inbox> inbox)
    : session_(std::move(session)), inbox_(std::move(inbox)) {}

Subscription::Subscription(Subscription&& other) noexcept = default;

Subscription& Subscription::operator=(Subscription&& other) noexcept {
  Subscription replaced(std::move(other));
  std::swap(session_, replaced.session_);
  std::swap(inbox_, replaced.inbox_);
  return *this;
}

Subscription::~Subscription() {
  static_cast<void>(close());
}

void Subscription::stop() {
  if (inbox_) {
    inbox_->stop();
  }
}

bool Subscription::active() const {
  return inbox_ && inbox_->active();
}

std::uint32_t Subscription::concurrency() const {
  return inbox_ ? inbox_->concurrency() : 0;
}

Result<> Subscription::close() {
  // A handler may destroy this object while the call waits for it.
  const auto session = session_;
  const auto inbox = inbox_;
  return inbox ? inbox->close() : Result<>();
}

void Subscription::close(std::function<void(const Result<>&)> done) {
  if (inbox_) {
    inbox_->close(std::move(done));
  } else if (done) {
    done({});
  }
}

}  // namespace weir
