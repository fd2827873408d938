#include "client/src/link.h"

#include "client/src/errors.h"
#include "client/src/session.h"

namespace weir::detail {

Link::Link(Session& session, const char* method)
    : session_(&session), method_(method), timer_(session.timer_thread()) {}

void Link::connect(Time now) {
  if (stream_ || is_shut()) {
    return;
  }
  if (now < reconnect_at_) {
    wake_by(reconnect_at_);
    return;
  }
  stream_ = session_->transport().open(method_, weak_from_this());
}

std::shared_ptr<Stream> Link::take_turn() {
  writable_ = false;
  return stream_;
}

void Link::wake_by(Time time) {
  if (time >= wakes_at_ || is_shut()) {
    return;
  }
  wakes_at_ = time;
  timer_.call_at(time, [weak = weak_from_this()] {
    if (const auto link = weak.lock()) {
      link->on_timer();
    }
  });
}

void Link::shut() {
  if (stream_) {
    stream_->cancel();
  }
  stream_.reset();
  writable_ = false;
  timer_.cancel();
  session_ = nullptr;
}

void Link::on_writable() {
  Lock lock(mutex_);
  if (!is_shut()) {
    writable_ = true;
    advance(lock);
  }
}

void Link::on_end(const Result<>& status) {
  Lock lock(mutex_);
  if (is_shut()) {
    return;
  }
  stream_.reset();
  writable_ = false;
  reconnect_at_ = Clock::now() + backoff_.next();
  on_broken(status ? make_error(v1::BROKER_UNREACHABLE, "the broker ended the stream")
                   : status.error());
  advance(lock);
}

void Link::on_timer() {
  Lock lock(mutex_);
  wakes_at_ = never;
  advance(lock);
}

}  // namespace weir::detail
