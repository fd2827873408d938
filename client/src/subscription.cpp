#include "weir/subscription.h"

#include <exception>
#include <utility>

#include "client/src/encoding.h"
#include "client/src/errors.h"
#include "client/src/inbox.h"
#include "weir/v1/broker.pb.h"

namespace weir {

Outcome& Outcome::and_publish(std::string_view destination, const Message& message) & {
  detail::append_publication(publishes.encoded, v1::Settlement::kPublishesFieldNumber, destination,
                             message);
  ++publishes.count;
  return *this;
}

Outcome Outcome::and_publish(std::string_view destination, const Message& message) && {
  return std::move(and_publish(destination, message));
}

Outcome ack() {
  return {.action = Outcome::Action::ack};
}

Outcome nack(std::string error_type, std::string error_text, std::optional<Duration> delay) {
  return {Outcome::Action::nack, {std::move(error_type), std::move(error_text)}, delay};
}

Outcome reject(std::string error_text, std::string error_type) {
  return {Outcome::Action::reject, {std::move(error_type), std::move(error_text)}};
}

Outcome release() {
  return {.action = Outcome::Action::release};
}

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
