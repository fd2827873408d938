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
#include <vector>

#include "client/src/link.h"
#include "client/src/pipeline.h"
#include "weir/publisher.h"

namespace weir::detail {

/// Drives a `Pipeline` over a PublishStream, and hands its verdicts to whoever waits for them. An
/// outbox serves either `send` and `flush`, or `publish`. Any thread may call.
class Outbox final : public Link {
 public:
  Outbox(Session& session, std::string_view destination, PublisherOptions options);

  void send(const Message& message);
  Flushed flush();

  /// Does not wait for room, since each message has a blocked thread to bound it.
  Result<std::string> publish(const Message& message);

  /// Nothing may be unconfirmed. Must come before the session ends.
  void close();

 private:
  using OnResult = decltype(PublisherOptions::on_result);
  using Waiter = std::promise<Result<std::string>>;

  Outbox(Session& session, const Result<std::string>& address, PublisherOptions options);

  bool on_frame(const Incoming& frame) override;
  void on_broken(const Error& error) override;
  void advance(Lock& lock) override;
  /// `answer` holds the ids of the pipeline's new verdicts.
  void advance(Lock& lock, const Bytes& answer);

  [[nodiscard]] bool has_room(std::size_t bytes) const;
  /// Releases `lock`.
  void admit(Lock& lock, const Encoding& message);
  void record(std::vector<Verdict> verdicts, const Bytes& answer);
  /// Runs on `result_thread_`.
  void tell(const std::vector<Verdict>& verdicts, std::uint64_t first_index);

  const std::size_t max_messages_;
  const std::size_t max_bytes_;
  const Duration timeout_;
  /// Why no message can be sent, if so.
  const std::optional<Error> bad_address_;
  /// Dropped by `close`, so that what it captured is not destroyed on the network thread.
  std::shared_ptr<const OnResult> on_result_;
  std::atomic<bool> closed_ = false;
  Workers result_thread_{1};

  Pipeline pipeline_;
  std::condition_variable progress_;
  std::uint64_t sent_ = 0;
  std::uint64_t resolved_ = 0;
  std::uint64_t told_ = 0;
  Flushed since_flush_;
  /// One for each unresolved message of `publish`, so that a verdict wakes only its own thread.
  std::deque<Waiter> waiters_;
};

}  // namespace weir::detail
