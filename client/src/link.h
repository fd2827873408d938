#pragma once

#include <memory>
#include <mutex>

#include "client/src/clock.h"
#include "client/src/transport.h"
#include "client/src/workers.h"

namespace weir::detail {

class Session;

/// What publishing and subscribing share: a stream that is opened again after it breaks, a timer
/// and a lock. Whichever thread changes something, be it the user's, the network's or the timer's,
/// then calls `advance`, so no work waits for a hop to another thread.
class Link : public StreamListener, public std::enable_shared_from_this<Link> {
 protected:
  using Lock = std::unique_lock<std::mutex>;

  /// `session` is used only until `shut`.
  Link(Session& session, const char* method);

  /// Does whatever is due, and releases `lock`.
  virtual void advance(Lock& lock) = 0;
  /// The stream has ended. Called with the lock held, and followed by `advance`.
  virtual void on_broken(const Error& error) = 0;

  // All of these need the lock.

  /// Opens a stream if there is none, now or after a backoff.
  void connect(Time now);
  /// Notes that the stream works, so the next break is retried quickly.
  void reset_backoff() { backoff_.reset(); }
  [[nodiscard]] bool writable() const { return writable_; }
  /// The right to one write, which is made after releasing the lock. Needs `writable`.
  [[nodiscard]] std::shared_ptr<Stream> take_turn();
  /// Has `advance` called at `time` or sooner.
  void wake_by(Time time);
  /// Cancels the stream and the timer for good.
  void shut();
  [[nodiscard]] bool is_shut() const { return session_ == nullptr; }
  [[nodiscard]] Session& session() const { return *session_; }

  mutable std::mutex mutex_;

 private:
  void on_writable() final;
  void on_end(const Result<>& status) final;
  void on_timer();

  Session* session_;
  const char* method_;
  std::shared_ptr<Stream> stream_;
  bool writable_ = false;
  Backoff backoff_{first_reconnect_wait};
  Time reconnect_at_;
  Timer timer_;
  Time wakes_at_ = never;
};

}  // namespace weir::detail
