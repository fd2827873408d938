#pragma once

#include <absl/container/btree_map.h>

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "broker/core/context.h"
#include "broker/core/types.h"
#include "weir/v1/breaker.pb.h"

namespace weir::core {

struct Consumer;

/// One circuit breaker: whether its members may be given messages, and which of them probes next.
/// A delivery is known by its turn.
class Breaker {
 public:
  /// Tells breakers apart in an order that does not depend on addresses.
  enum class Serial : std::uint64_t {};
  using Schedule = absl::btree_map<std::pair<Time, Serial>, Breaker*>;

  /// `label` names it in the log. It keeps its own entry in `timers`.
  Breaker(Context& context, Schedule& timers, Serial serial, std::string label,
          v1::BreakerSettings settings);
  Breaker(const Breaker&) = delete;
  Breaker& operator=(const Breaker&) = delete;
  ~Breaker() { set_timer(never); }

  void configure(const v1::BreakerSettings& settings);
  void join(Consumer& consumer);
  void leave(Consumer& consumer);

  [[nodiscard]] bool closed() const { return state_ == v1::Breaker::CLOSED; }
  [[nodiscard]] bool wants_probe() const { return state_ == v1::Breaker::HALF_OPEN && probe_ == 0; }
  [[nodiscard]] bool forced() const { return forced_; }
  [[nodiscard]] bool is_probe(std::uint64_t turn) const { return turn == probe_; }
  /// The least recently probed member that could take a message now, if any.
  [[nodiscard]] Consumer* next_prober() const;
  void probe_sent(Consumer& prober, std::uint64_t turn);

  [[nodiscard]] bool counts(std::string_view error_type) const;
  void succeeded(std::uint64_t turn) {
    if (!closed() || !failures_.empty()) {
      recover(turn);
    }
  }
  void failed(std::uint64_t turn, std::string_view error_type);
  /// Follows every end of a lease, so that a probe that gave no result is replaced.
  void lease_ended(std::uint64_t turn) {
    if (turn == probe_) {
      replace_probe();
    }
  }
  void on_timer();
  /// Holds it open or closed. With nothing, it closes and works by itself again.
  void force(std::optional<bool> open);

  [[nodiscard]] v1::Breaker describe(bool with_history = false) const;
  [[nodiscard]] const v1::BreakerSettings& settings() const { return settings_; }
  [[nodiscard]] Serial serial() const { return serial_; }
  [[nodiscard]] bool in_use() const { return forced_ || !members_.empty(); }
  /// Whether a new breaker would do the same.
  [[nodiscard]] bool at_rest() const { return closed() && failures_.empty(); }
  [[nodiscard]] Time timer() const { return timer_; }

 private:
  [[nodiscard]] bool is_late(std::uint64_t turn) const;
  void recover(std::uint64_t turn);
  void replace_probe();
  void move_to(v1::Breaker::Position state, std::string cause);
  [[nodiscard]] Time open_until() const;
  /// Has each member's queue look at it again, and tells subscribers if there is `news`.
  void alert_members(bool news);
  void set_timer(Time time);

  Context& context_;
  Schedule& timers_;
  const Serial serial_;
  const std::string label_;
  v1::BreakerSettings settings_;
  absl::btree_map<CallerId, Consumer*> members_;

  v1::Breaker::Position state_ = v1::Breaker::CLOSED;
  bool forced_ = false;
  Time since_;
  Time timer_ = never;
  /// While closed, the failures that count, oldest first.
  std::deque<Time> failures_;
  /// Results of turns up to this are late: they tell of a time before it last closed.
  std::uint64_t late_until_ = 0;
  /// The turn of the probe that is out, or zero.
  std::uint64_t probe_ = 0;
  std::uint32_t probes_passed_ = 0;

  std::uint64_t trips_ = 0;
  std::vector<v1::Breaker::Transition> transitions_;
};

}  // namespace weir::core
