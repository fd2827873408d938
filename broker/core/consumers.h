#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "broker/core/backlog.h"
#include "broker/core/batcher.h"
#include "broker/core/breakers.h"
#include "broker/core/consumer.h"
#include "broker/core/context.h"
#include "broker/core/limiter.h"
#include "broker/core/types.h"

namespace weir::core {

/// The consumers of one queue: their credit, whose turn it is, and which messages each holds until
/// when. What becomes of a message afterwards is the queue's business.
class Consumers {
 public:
  using ById = std::map<CallerId, Consumer>;

  Consumers(Context& context, Breakers& breakers, Backlog& backlog)
      : context_(context), breakers_(breakers), backlog_(backlog) {}

  /// Takes on the queue's settings, for the consumers that it has too.
  void configure(const v1::QueueSettings& settings, std::string_view queue_name);
  /// False if one of the two kinds would take a group's messages from under the other.
  [[nodiscard]] bool can_share_with(const Terms& terms) const;
  Consumer& add(CallerId id, Terms terms, std::string_view queue_name);
  [[nodiscard]] Consumer* find(CallerId id);
  [[nodiscard]] Consumer* find_subscriber(const std::string& subscriber_id) const;
  /// It must hold nothing.
  void remove(Consumer& consumer);
  /// Its stream has broken. Its leases end after `grace`, and it goes with the last.
  void cut_off(Consumer& consumer, Duration grace);
  /// Sends `error` to all that still listen, and forgets all.
  void dismiss(const v1::Error& error);
  void heard_from(Consumer& consumer);
  void set_prefetch(Consumer& consumer, std::uint32_t prefetch);
  /// Its breaker may now let it have more, or less.
  void reconsider(Consumer& consumer);

  /// Delivers nothing before `time`.
  void hold_until(Time time) { held_until_ = time; }
  /// Delivers nothing while it is stopped.
  void set_stopped(bool stopped) { stopped_ = stopped; }
  [[nodiscard]] bool stopped() const { return stopped_; }
  /// Whether it delivers nothing just now, for either reason, for its rate limit, or for claims.
  [[nodiscard]] bool on_hold() const;
  [[nodiscard]] std::uint64_t allowance() const { return limiter_.allowance(context_.now.time); }
  [[nodiscard]] bool rate_limited() const { return allowance() == 0; }
  /// Whether the queue is single active, and another consumer is the active one.
  [[nodiscard]] bool on_standby(const Consumer& consumer) const {
    return single_active_ && &consumer != active_;
  }
  /// Whether the active subscriber waits for others to let go of messages.
  [[nodiscard]] bool handing_over() const {
    return active_ != nullptr && active_->held != backlog_.leased();
  }
  /// Shares the ready messages among those with credit, and answers receives whose wait is over.
  /// `dropped` is reported, and reset, with the first delivery.
  void dispatch(std::uint64_t& dropped);
  /// Whether there is a message for it, were its breaker to allow one.
  [[nodiscard]] bool could_serve(const Consumer& consumer) const;

  void extend(Entry& entry, Duration lease);
  /// Leases the message to `consumer` under `turn`, whether it is ready or another holds it.
  /// Fails if it is not its group's turn.
  [[nodiscard]] bool reclaim(Consumer& consumer, Located message, std::uint64_t turn);
  /// These two tell the holder's breaker, or for a batch do so with its last `end_lease`.
  static void succeeded(const Entry& entry);
  static void failed(const Entry& entry, const std::string& error_type);
  /// The message no longer counts against its holder. A receive, or a consumer that was cut off, is
  /// forgotten with its last one.
  void end_lease(Located message);
  [[nodiscard]] static std::vector<Located> held_by(const Consumer& consumer);

  struct Expired {
    std::vector<Located> messages;
    /// Whether they were one message or one group's batch, and all that their holder had.
    bool alone = false;
    bool stream_broke = false;
  };
  /// The leases of one consumer that have run out, until there are no more. The caller ends them.
  [[nodiscard]] std::optional<Expired> next_expired();
  [[nodiscard]] Time next_timer() const;

  [[nodiscard]] const ById& all() const { return consumers_; }
  [[nodiscard]] bool anybody_waits() const {
    return subscribers_ != 0 || !line_.empty() || !probers_.empty();
  }
  [[nodiscard]] std::uint32_t subscribers() const { return subscribers_; }
  [[nodiscard]] std::uint32_t followers_of_demand() const { return followers_; }
  [[nodiscard]] bool gathering() const { return gatherers_ != 0; }
  /// When time alone releases a batch. `never` if it does not.
  [[nodiscard]] Time next_batch() const { return next_batch_; }
  [[nodiscard]] const Breakers& breakers() const { return breakers_; }
  [[nodiscard]] Traffic& traffic() { return traffic_; }
  [[nodiscard]] const Traffic& traffic() const { return traffic_; }

 private:
  enum class Served : std::uint8_t { all_there_was, all_it_can_take, passed_over };

  void choose_active();
  void change_breaker(Consumer& consumer, std::optional<v1::BreakerSettings> settings,
                      std::string_view queue_name);
  void leave_breaker(Consumer& consumer);
  /// Null if nobody can be served.
  [[nodiscard]] Consumer* next_in_line() const;
  void send_probes(std::uint64_t& dropped);
  Served serve(Consumer& consumer, std::uint64_t share, bool probe, std::uint64_t& dropped);
  /// Leases the message and adds it to the frame, unless that is full.
  [[nodiscard]] bool deliver(Consumer& consumer, Located message, std::uint64_t turn,
                             Delivered& frame) const;
  void send(Consumer& consumer, Delivered frame, std::uint64_t& dropped);
  void give_up_waiting();

  // In batch_serving.cpp.
  Served serve_batches(Consumer& consumer, std::uint64_t share, std::uint64_t& dropped);
  [[nodiscard]] bool open_batch(Consumer& consumer);
  /// Returns whether the open batch is whole.
  [[nodiscard]] bool fill_batch(Delivered& frame, std::uint64_t& dropped);
  /// Goes on with a batch that had to wait for storage, or ends it where it is.
  void resume_batch(std::uint64_t& dropped);
  void close_batch(Delivered& frame);
  void cut_batch_short();
  void end_lease_in_batch(Consumer& holder, std::uint64_t turn, bool tell_breaker);
  void time_batches();

  void grant(Consumer& consumer, Located message, std::uint64_t turn) const;
  void take_back(Located message, bool tell_breaker);
  /// `change` is 1 or -1.
  void count_subscriber(const Terms& terms, int change);
  void unsubscribe(Consumer& consumer);
  void join_line(Consumer& consumer);
  void leave_line(Consumer& consumer);
  void set_timer(Consumer& consumer, Time time);
  [[nodiscard]] Time next_consumer_timer() const {
    return timers_.empty() ? never : timers_.begin()->first;
  }

  Context& context_;
  Breakers& breakers_;
  Backlog& backlog_;
  ById consumers_;
  std::uint32_t subscribers_ = 0;
  /// How many of those take batches, take them by group, and follow demand.
  std::uint32_t batchers_ = 0;
  std::uint32_t gatherers_ = 0;
  std::uint32_t followers_ = 0;
  absl::flat_hash_map<std::string, Consumer*> by_subscriber_id_;
  /// Those that may have credit and whose breakers are closed, the longest unserved first.
  std::list<Consumer*> line_;
  /// Those whose breakers may want a probe, by breaker.
  absl::btree_map<std::pair<Breaker::Serial, CallerId>, Consumer*> probers_;
  absl::btree_set<std::pair<Time, CallerId>> timers_;
  /// Receives whose wait is over, but which may yet get a message that storage is holding up.
  absl::btree_set<CallerId> out_of_time_;
  Time held_until_;
  bool stopped_ = false;
  bool single_active_ = false;
  Consumer* active_ = nullptr;
  Limiter limiter_;
  Traffic traffic_;

  Batcher batcher_{context_, backlog_};
  /// Whose batch is open. Nobody else is served meanwhile.
  Consumer* filling_ = nullptr;
  Time next_batch_ = never;
  /// When the rate limit may allow a batch that this dispatch could not open.
  Time next_allowance_ = never;
};

}  // namespace weir::core
