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
  if (outbox_ && outbox_->begin_closing()) {
    static_cast<void>(outbox_->flush(true));
    outbox_->close();
  }
}

void Publisher::send(const Message& message, Confirmation done) {
  outbox_->send(message, std::move(done), true);
}

bool Publisher::try_send(const Message& message, Confirmation done) {
  return outbox_->send(message, std::move(done), false);
}

Flushed Publisher::flush() {
  return outbox_->flush(true);
}

void Publisher::close(std::function<void(const Flushed&)> done) {
  std::optional<Executor> executor = outbox_->begin_closing();
  if (!executor) {
    if (done) {
      done({});
    }
    return;
  }
  detail::close_in_background(
      [session = session_, outbox = outbox_] {
        Flushed flushed = outbox->flush(false);
        outbox->close();
        return flushed;
      },
      std::move(done), *std::move(executor));
}

}  // namespace weir
