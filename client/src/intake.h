#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "client/src/holdings.h"
#include "client/src/pace.h"
#include "client/src/running.h"
#include "client/src/scale.h"
#include "client/src/settlements.h"
#include "client/src/transactions.h"
#include "client/src/verdict.h"
#include "weir/subscription.h"

namespace weir::detail {

/// One subscriber's messages from delivery to answered settlement: which may run, what to tell the
/// broker, and when. It has no thread, lock, clock or socket.
class Intake {
 public:
  /// `timeout` is how long a transaction waits out back-pressure.
  Intake(const SubscribeOptions& options, std::string producer_id, Duration timeout,
         bool in_batches = false);

  // From the stream.

  /// The prefetch for a new stream's first request.
  [[nodiscard]] std::uint32_t open();
  /// `temporary` if its queue ends with the stream.
  void subscribed(Clock::duration lease, bool temporary, Time now);
  /// Tells of its breaker as the stream starts, with nothing if it has none, and at each change.
  void set_breaker(std::optional<BreakerInfo> breaker);
  /// `parcel` is not empty.
  void deliver(const std::shared_ptr<Parcel>& parcel, Time now);
  /// The next so many that were delivered are a batch. False if there are not so many.
  [[nodiscard]] bool end_batch(std::uint32_t size, bool partial);
  void set_demand(std::uint64_t demand) { demand_ = demand; }
  /// Takes the answer to the oldest unanswered frame. False if it cannot be that.
  [[nodiscard]] bool answer(const std::vector<Verdict>& verdicts, Time now);
  void broken();
  /// There will be no other stream. Settlements fail with `error` from now on.
  void end(const Error& error);

  // To the stream.

  [[nodiscard]] bool has_frame() const;
  [[nodiscard]] std::string take_frame(Time now);

  // From the handlers.

  /// Messages or batches.
  [[nodiscard]] std::size_t runnable() const;
  [[nodiscard]] std::uint32_t concurrency() const { return scale_.current(); }
  /// Needs `runnable`. Each message must be given back to `finish`, and to `returned` when its
  /// handler does, in either order.
  [[nodiscard]] std::shared_ptr<Held> take(Time now);
  /// The same for a batch, of which only the first is given to `returned`.
  [[nodiscard]] std::vector<std::shared_ptr<Held>> take_batch(Time now);
  /// Returns whether a tick must follow.
  bool returned(Held& held);
  void finish(Settlement outcome);
  /// The same for an outcome that is a transaction. Not in immediate mode.
  void finish(Transaction transaction);
  /// The message is in a `Client::transact` from `lend` until `take_back`, which finishes it if
  /// that has `acked` it.
  static void lend(Held& held) { held.in_transaction = true; }
  void take_back(Held& held, bool acked);
  /// A handler that has timed out may be blocking the user's whole executor, so no more is taken
  /// until a task gets through it. This is true once for each such doubt.
  [[nodiscard]] bool take_doubt_of_executor() { return std::exchange(new_doubt_, false); }
  void executor_works() { executor_in_doubt_ = false; }
  /// The unsent should not wait for others.
  void hurry() { urgent_ = urgent_ || settlements_.unsent() != 0; }
  /// Takes no more messages, and gives back those that wait.
  void stop();
  /// Transactions that still wait out back-pressure at `time` are given up.
  void give_up_by(Time time) { transactions_.give_up_by(time); }

  /// Must follow each event above, except a `finish` that leaves something runnable, and must come
  /// by `next_due`.
  void tick(Time now);
  /// Whether such a `finish` must be followed by one after all.
  [[nodiscard]] bool needs_tick() const;
  [[nodiscard]] Time next_due() const;

  /// What `on_error` should be told. Refusals for the same reason are summed up in the first.
  [[nodiscard]] std::vector<Error> take_errors();
  /// The messages whose handlers should now be told to stop.
  [[nodiscard]] std::vector<std::shared_ptr<Held>> take_lost() { return std::exchange(lost_, {}); }

  [[nodiscard]] std::size_t busy_handlers() const { return busy_handlers_; }
  [[nodiscard]] bool stopped() const { return stopped_; }
  /// Messages that are promised to a handler, or with one, or under a user's `Lease`.
  [[nodiscard]] std::size_t unfinished() const { return unfinished_; }
  /// Stopped, with nothing left to run or to hear about.
  [[nodiscard]] bool drained() const;

 private:
  struct Trouble {
    Error first;
    std::size_t others = 0;
  };

  [[nodiscard]] bool tripped() const { return breaker_ && breaker_->state != BreakerState::closed; }
  [[nodiscard]] bool wants_messages() const;
  [[nodiscard]] std::uint32_t wanted_prefetch() const;
  void count_finished(const Held& held);
  /// Sends a handler's outcome, or the nack of one that took too long.
  void settle(Settlement outcome);
  void renew(Time now);
  void time_out(std::shared_ptr<Held> held);
  void lose(std::shared_ptr<Held> held);
  void give_back(std::shared_ptr<Held> held);
  void start_over();
  void give_back_beyond(std::size_t kept);
  void ack_ahead();
  void drop_claim(const Held& held);
  void note(Error error);
  void conclude(Settlement settlement, const Error* refusal);
  void offer_transactions(Time now);
  void conclude_transaction(Transaction transaction, const Error* refusal);

  const bool immediate_;
  const bool on_executor_;
  const std::uint64_t max_unfinished_bytes_;
  /// Zero unless it takes batches.
  const std::uint32_t batch_size_;
  const bool fixed_prefetch_;
  Scale scale_;
  std::uint64_t demand_ = 0;
  Holdings holdings_;
  Running running_;
  Settlements settlements_;
  Transactions transactions_;
  Pace pace_;
  /// In immediate mode, the messages whose ack has succeeded.
  std::deque<std::shared_ptr<Held>> acked_;
  std::size_t unfinished_ = 0;
  std::uint64_t unfinished_bytes_ = 0;
  std::uint32_t told_prefetch_ = 0;
  bool executor_in_doubt_ = false;
  bool new_doubt_ = false;
  /// Handlers that have not returned, and those of them that have timed out.
  std::uint32_t busy_handlers_ = 0;
  std::uint32_t stuck_handlers_ = 0;
  std::optional<BreakerInfo> breaker_;
  /// Unanswered settlements that may open the breaker.
  std::size_t pauses_ = 0;
  std::vector<std::shared_ptr<Held>> lost_;
  /// Whether an unsent settlement should not wait for others.
  bool urgent_ = false;
  /// Until when the unsent may wait for others, and whether that time has passed.
  Time gather_until_ = never;
  bool gathered_ = false;
  bool subscribed_ = false;
  bool temporary_ = false;
  bool stopped_ = false;
  /// Whether this stream began with settlements left from the last, and has yet to send them.
  bool catching_up_ = false;
  bool starting_over_ = false;
  std::optional<Error> ended_by_;
  std::vector<Trouble> troubles_;
};

}  // namespace weir::detail
