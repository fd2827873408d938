#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/src/producer.h"
#include "client/src/settlements.h"
#include "client/src/throttle.h"

namespace weir::detail {

/// An ack with publishes or writes.
struct Transaction {
  Settlement ack;
  TransactionParts parts;
  Time made_at;
  /// The rest of its batch, which it acks too.
  std::vector<std::shared_ptr<Held>> others{};
  /// Keeps its keys among the `PendingWrites`.
  std::shared_ptr<void> pending{};
  // The rest belongs to `Transactions`.
  std::uint64_t sequence = 0;
  Time first_sent{};

  template <typename Visit>
  void for_each_message(Visit visit) const {
    visit(ack.held);
    std::ranges::for_each(others, visit);
  }
};

/// One subscriber's transactions from `add` to a lasting answer: their numbers, what to send again,
/// and when to give up. Each is offered, which gives it a place among the `Settlements`, then sent,
/// then answered, all in the order added.
class Transactions {
 public:
  Transactions(std::string producer_id, Duration timeout);

  void add(Transaction transaction);
  /// Whether one more may take its place among the settlements, which it then must.
  [[nodiscard]] bool offer(Time now);

  /// These three need one that is offered and unsent. `numbering` is for a frame that it leads.
  [[nodiscard]] const Transaction& next_to_send() const { return line_[sent_]; }
  [[nodiscard]] Numbering numbering(Time now) const;
  void mark_sent(Time now);

  /// Takes the answer to the oldest that is unanswered, and gives that back unless it is to be sent
  /// again. `refusal` is null on success.
  [[nodiscard]] std::optional<Transaction> answer(const Error* refusal, Time now);
  /// The stream is gone, and with it their places.
  void rewind();

  /// Whether the oldest has waited long enough for `obstacle` to go. It is surely not stored.
  [[nodiscard]] bool overdue(Time now) const { return give_up_at() <= now; }
  [[nodiscard]] const Error& obstacle() const { return *obstacle_; }
  /// None waits out back-pressure beyond `time`.
  void give_up_by(Time time) { latest_ = time; }
  /// Needs none to be offered. Its ack is marked `resent` if it may be stored.
  [[nodiscard]] Transaction take_oldest();

  /// When time alone next changes something.
  [[nodiscard]] Time next_due() const;
  [[nodiscard]] const std::deque<Transaction>& all() const { return line_; }
  [[nodiscard]] bool empty() const { return line_.empty(); }
  [[nodiscard]] std::size_t in_flight() const { return sent_ - ignored_; }
  [[nodiscard]] std::size_t unsent_bytes() const { return unsent_bytes_; }
  /// Whether no further handler should start.
  [[nodiscard]] bool full() const { return bytes_ >= max_bytes || line_.size() >= max_count; }

 private:
  static constexpr std::size_t max_bytes = std::size_t{8} << 20;
  /// Also bounds the numbers in flight, to fewer than the broker remembers the answers of.
  static constexpr std::size_t max_count = 10'000;

  [[nodiscard]] Time give_up_at() const;

  std::string producer_id_;
  Duration timeout_;
  /// No timeout ends before `reprieve_`, or after `latest_`.
  Time reprieve_;
  Time latest_ = never;

  std::deque<Transaction> line_;
  std::uint64_t next_sequence_ = 0;
  std::size_t bytes_ = 0;
  /// How many at the head of the line have come so far. After a refusal the broker refuses all that
  /// follow, so those answers are ignored, and the last of them has everything offered again.
  std::size_t offered_ = 0;
  std::size_t sent_ = 0;
  std::size_t ignored_ = 0;
  /// Of those that are offered.
  std::size_t unsent_bytes_ = 0;
  /// Numbers below this were sent and not refused, so they may be stored.
  std::uint64_t in_doubt_below_ = 0;

  /// What keeps the oldest from being stored.
  std::optional<Error> obstacle_;
  Throttle throttle_;
};

}  // namespace weir::detail
