#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "client/src/link.h"
#include "client/src/pipeline.h"
#include "client/src/turnstile.h"
#include "weir/publisher.h"

namespace weir::detail {

/// Drives a `Pipeline` over a PublishStream, and hands its verdicts to whoever waits for them. An
/// outbox serves either `send` and `flush`, or `publish`. Any thread may call.
class Outbox final : public Link {
 public:
  Outbox(Session& session, std::string_view destination, PublisherOptions options);

  /// Returns false if it is closing, or if there is no room and it may not `wait`.
  bool send(const Message& message, Confirmation done, bool wait);
  /// `from_user` if the caller may be a thread that the user's executor needs.
  Flushed flush(bool from_user);

  /// Does not wait for room, since each message has a blocked thread to bound it.
  Result<Published> publish(const Message& message);

  /// Nothing may be unconfirmed. Must come before the session ends.
  void close();
  /// Takes no more messages. Gives the user's executor the first time, and afterwards nothing.
  [[nodiscard]] std::optional<Executor> begin_closing();

 private:
  using OnResult = decltype(PublisherOptions::on_result);
  /// By the index of their messages.
  using Confirmations = std::deque<std::pair<std::uint64_t, Confirmation>>;
  using Waiter = std::promise<Result<Published>>;

  Outbox(Session& session, const Result<std::string>& address, PublisherOptions options);

  bool on_frame(const Incoming& frame) override;
  void on_broken(const Error& error) override;
  void advance(Lock& lock) override;
  /// `answer` holds the ids of the pipeline's new verdicts.
  void advance(Lock& lock, const Bytes& answer);

  [[nodiscard]] bool wants_to_write(Time now) const {
    return writable() && !waits_its_turn_ && pipeline_.has_frame(now);
  }
  [[nodiscard]] bool pass_turnstile();
  /// Releases `lock`, and brings the turnstile's count of its frames up to date.
  void unlock_and_count(Lock& lock);
  [[nodiscard]] bool has_room(std::size_t bytes, bool would_wait) const;
  /// Releases `lock`.
  void admit(Lock& lock, const Encoding& message);
  void record(std::vector<Verdict> verdicts, const Bytes& answer);
  /// Runs on `result_thread_`.
  void tell(const std::vector<Verdict>& verdicts, std::uint64_t first_index,
            Confirmations& confirmations);

  const std::size_t max_messages_;
  const std::size_t max_bytes_;
  const Duration timeout_;
  /// Why no message can be sent, if so.
  const std::optional<Error> bad_address_;
  /// Dropped by `close`, so that what it captured is not destroyed on the network thread.
  std::shared_ptr<const OnResult> on_result_;
  std::atomic<bool> closed_ = false;
  /// Empty once it is closing.
  std::optional<Executor> executor_;
  Workers result_thread_{1, *executor_};

  Pipeline pipeline_;
  const std::shared_ptr<Turnstile> turnstile_;
  bool waits_its_turn_ = false;
  std::ptrdiff_t counted_frames_ = 0;
  std::condition_variable progress_;
  std::uint64_t sent_ = 0;
  std::uint64_t resolved_ = 0;
  std::uint64_t told_ = 0;
  Flushed since_flush_;
  Confirmations confirmations_;
  /// One for each unresolved message of `publish`, so that a verdict wakes only its own thread.
  std::deque<Waiter> waiters_;
};

}  // namespace weir::detail
