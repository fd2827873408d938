#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "client/src/bytes.h"
#include "client/src/clock.h"
#include "client/src/encoding.h"
#include "client/src/throttle.h"
#include "client/src/verdict.h"

namespace weir::detail {

/// While this many frames are unanswered, messages gather into the next unless it is full.
inline constexpr std::size_t max_unanswered_frames = 4;

/// One producer's messages from `add` to their verdicts: what to send, what to send again, and
/// when to give up. It has no thread, lock, clock or socket.
class Pipeline {
 public:
  /// `address` is a `v1::PublishBatchRequest` with only its namespace and destination.
  /// A frame is full at `frame_messages`.
  Pipeline(std::string address, std::string producer_id, Duration timeout,
           std::size_t frame_messages);

  void add(const Encoding& message, Time now);
  /// Takes the place of a message that cannot be sent, so that its verdict comes in its turn.
  void add_failure(Error error);

  /// From now on each confirm starts every message's timeout afresh, so that those behind a slowly
  /// draining queue wait their turn.
  void wait_while_confirmed() { patient_ = true; }

  [[nodiscard]] bool has_frame(Time now) const;
  /// Needs `has_frame`.
  [[nodiscard]] Frame take_frame(Time now);

  /// Takes the answer to the oldest unanswered frame. False if it cannot be that.
  [[nodiscard]] bool answer(std::vector<Verdict> verdicts, Time now);
  /// The stream is gone. A retryable `error` has everything sent again, and any other fails it.
  void broken(const Error& error);
  /// Gives up the messages whose time is over.
  void expire(Time now);

  /// One for each message, in the order added. Ids point into what `answer` was given.
  [[nodiscard]] std::vector<Verdict> take_verdicts() { return std::exchange(verdicts_, {}); }

  /// When time alone next changes something.
  [[nodiscard]] Time next_due(Time now) const;
  [[nodiscard]] std::size_t unanswered_frames() const { return flights_.size(); }
  [[nodiscard]] bool empty() const { return entries_.empty(); }
  [[nodiscard]] std::size_t bytes() const { return bytes_from(oldest_); }

 private:
  using Sequence = std::uint64_t;

  struct Entry {
    std::string_view encoded;
    /// The bytes of all earlier messages.
    std::uint64_t offset;
    Time deadline;
    Time first_sent;
  };

  /// Encoded messages, end to end. It never outgrows its capacity, so gRPC can read one part while
  /// the next is appended.
  struct Block {
    Sequence first;
    std::shared_ptr<std::string> bytes;
  };

  struct Flight {
    Sequence first;
    std::size_t count;
  };

  [[nodiscard]] Sequence end() const { return oldest_ + entries_.size(); }
  [[nodiscard]] std::size_t bytes_from(Sequence first) const {
    return first == end() ? 0 : added_bytes_ - entries_[first - oldest_].offset;
  }
  [[nodiscard]] Time oldest_expiry() const;
  [[nodiscard]] std::string frame_head(Time now) const;
  std::string& block_with_room(std::size_t bytes);
  void hold_back(const Error& refusal, Time now);
  void resolve_oldest(Verdict verdict);

  std::string address_;
  std::string producer_id_;
  Duration timeout_;
  std::size_t frame_messages_;
  bool patient_ = false;
  /// No deadline is before this.
  Time reprieve_;

  /// The messages without a verdict, from `oldest_` on.
  std::deque<Entry> entries_;
  std::deque<Block> blocks_;
  std::uint64_t added_bytes_ = 0;
  std::size_t last_block_bytes_ = 0;
  /// Each with the sequence of the message that follows it.
  std::deque<std::pair<Sequence, Verdict>> failures_;
  std::vector<Verdict> verdicts_;

  Sequence oldest_ = 0;
  Sequence next_to_send_ = 0;
  /// Messages below this were sent and not refused, so they may be stored.
  Sequence in_doubt_below_ = 0;
  /// The same, counting only streams that are gone.
  Sequence orphaned_below_ = 0;
  /// Messages below this may yet arrive on a connection that broke, so no refusal is final.
  Sequence stray_below_ = 0;
  std::deque<Flight> flights_;

  /// What keeps the oldest message from being stored.
  std::optional<Error> obstacle_;
  /// After a refusal the broker refuses all that is in flight, so those answers are awaited first.
  bool rewinding_ = false;
  Time refused_at_ = Time::min();
  Throttle throttle_;
};

}  // namespace weir::detail
