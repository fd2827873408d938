#include "weir/publisher.h"

#include <utility>

#include "client/src/outbox.h"

namespace weir {

Publisher::Publisher(std::shared_ptr<detail::Session> session,
                     std::shared_ptr<detail::Outbox> outbox)
    : session_(std::move(session)), outbox_(std::move(outbox)) {}

Publisher::Publisher(Publisher&& other) noexcept = default;

Publisher& Publisher::operator=(Publisher&& other) noexcept {
  Publisher replaced(std::move(other));
  std::swap(session_, replaced.session_);
  std::swap(outbox_, replaced.outbox_);
  return *this;
}

Publisher::~Publisher() {
  if (outbox_) {
    static_cast<void>(outbox_->flush());
    outbox_->close();
  }
}

void Publisher::send(const Message& message) {
  outbox_->send(message);
}

Flushed Publisher::flush() {
  return outbox_->flush();
}

}  // namespace weir
