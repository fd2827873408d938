#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "client/src/intake.h"
#include "client/src/link.h"
#include "client/src/pending_writes.h"
#include "weir/subscription.h"

namespace weir::detail {

/// Drives an `Intake` over a Subscribe stream, and runs the user's code. Any thread may call.
class Inbox final : public Link {
 public:
  /// One of the three handlers is set.
  struct Callbacks {
    Handler handler;
    ManualHandler manual_handler;
    BatchHandler batch_handler;
    std::function<void(const Error&)> on_error;
    std::function<void(std::uint64_t)> on_dropped;
    std::function<void(const BreakerInfo&)> on_breaker;
    Executor executor;
  };

  /// `start` is a `v1::SubscribeRequest` with only its `start`.
  Inbox(Session& session, std::string start, const SubscribeOptions& options, Callbacks callbacks);

  /// Waits for the broker to accept, if the options say so. On failure the inbox is closed.
  Result<> open();
  void stop();
  [[nodiscard]] bool active() const;
  [[nodiscard]] std::uint32_t concurrency() const;
  /// Must come before the session ends.
  Result<> close();
  void close(std::function<void(const Result<>&)> done);

  void settle(std::shared_ptr<Held> held, Outcome&& outcome);
  Result<> settle_and_wait(std::shared_ptr<Held> held, Outcome&& outcome);
  /// As in `Intake`.
  void lend(Held& held);
  void take_back(Held& held, bool acked);
  [[nodiscard]] bool on_handler_thread() const { return handler_threads_.is_current_thread(); }

 private:
  /// How far the current stream has come.
  enum class Stage : std::uint8_t { opening, started, half_closed };

  bool on_frame(const Incoming& frame) override;
  void on_broken(const Error& error) override;
  void advance(Lock& lock) override;

  /// Runs handlers until none is runnable, on one of `handler_threads_`.
  void run_handlers();
  /// Releases `lock`.
  void close_in_background(Lock& lock, std::function<void(const Result<>&)> done);
  /// `from_user` if the caller may be a thread that the user's executor needs.
  Result<> close_by(Time deadline, bool from_user);

  // These need the lock.

  /// Releases `lock` meanwhile.
  void run_batch(Lock& lock, const BatchHandler& handler);
  void finish(Settlement settlement, TransactionParts&& parts,
              std::vector<std::shared_ptr<Held>> others = {});
  /// Releases `lock` if it returns true.
  bool advance_after_finish(Lock& lock);
  [[nodiscard]] Frame take_frame(Time now);
  void end(const Error& error);
  void notify(std::function<void(const Callbacks&)> notice);
  void report(Error error);
  void hear_of(std::optional<BreakerInfo> breaker);
  void stop_lost_handlers();
  void test_executor();

  [[nodiscard]] std::shared_ptr<Inbox> self();

  const std::string start_;
  const Duration timeout_;
  const Duration drain_timeout_;
  const bool wait_for_broker_;
  const bool immediate_;
  /// Dropped by `close`, so that what they captured is not destroyed on the network thread.
  std::shared_ptr<const Callbacks> callbacks_;
  Workers handler_threads_;
  Workers notice_thread_;
  /// Runs the callbacks of stop tokens, which must not wait behind any other.
  Workers stop_thread_{1};

  const std::shared_ptr<PendingWrites> pending_writes_;
  PendingWrites::Hurry hurry_;
  Intake intake_;
  Stage stage_ = Stage::opening;
  bool accepted_ = false;
  /// The user has asked to be called back at the close, and so never waits for it.
  bool closing_in_background_ = false;
  /// What `on_breaker` was last told.
  BreakerState breaker_state_ = BreakerState::closed;
  /// Tasks in `run_handlers`, and the threads that those may have.
  std::size_t runners_ = 0;
  std::size_t max_threads_;
  std::condition_variable changed_;
  /// Why there is no stream, if that is known.
  std::optional<Error> outage_;
  /// What `close` returns.
  Result<> result_;
};

}  // namespace weir::detail
