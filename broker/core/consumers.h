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
  /// Whether it delivers nothing just now, for either reason, for its rate limit, or for claims.
  [[nodiscard]] bool on_hold() const;
  [[nodiscard]] bool rate_limited() const { return limiter_.allowance(context_.now.time) == 0; }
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
  /// The message no longer counts against its holder. A receive, or a consumer that was cut off, is
  /// forgotten with its last one.
  void end_lease(Located message);
  [[nodiscard]] static std::vector<Located> held_by(const Consumer& consumer);

  struct Expired {
    std::vector<Located> messages;
    /// Whether there is one, and it was all that its holder had while it was keeping up.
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
  [[nodiscard]] Traffic& traffic() { return traffic_; }
  [[nodiscard]] const Traffic& traffic() const { return traffic_; }

 private:
  enum class Served : std::uint8_t { all_there_was, all_it_can_take, up_to_a_suspect };

  void choose_active();
  void change_breaker(Consumer& consumer, std::optional<v1::BreakerSettings> settings,
                      std::string_view queue_name);
  void leave_breaker(Consumer& consumer);
  /// Null if nobody can be served.
  [[nodiscard]] Consumer* next_in_line() const;
  void send_probes(std::uint64_t& dropped);
  Served serve(Consumer& consumer, std::uint64_t share, bool probe, std::uint64_t& dropped);
  void give_up_waiting();
  void grant(Consumer& consumer, Located message, std::uint64_t turn) const;
  void take_back(Located message);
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
};

}  // namespace weir::core
