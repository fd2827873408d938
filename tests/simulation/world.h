#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "broker/runtime/namespace.h"
#include "tests/simulation/memory_store.h"
#include "tests/simulation/random.h"
#include "tests/simulation/referee.h"

namespace weir::simulation {

/// The clock moves in whole ticks, and leases last whole ticks. A broker may end a lease a little
/// late, and this keeps that from showing.
inline constexpr Duration tick = std::chrono::milliseconds(50);

/// One call or stream. Its replies reach the inbox once the referee has seen them.
struct Call final : runtime::Caller {
  using Replies = std::vector<std::pair<CallerId, core::Reply>>;

  explicit Call(Replies& all) : arrivals(all) {}
  void on_reply(core::Reply reply) override { arrivals.emplace_back(id, std::move(reply)); }

  Replies& arrivals;
  CallerId id{};
  std::vector<core::Reply> inbox;
  /// By an error or a crash.
  bool ended = false;
};
using CallPtr = std::shared_ptr<Call>;

/// A real namespace with a fake clock and store, and a referee that watches it. The namespace is
/// polled only when its contract asks for that.
class World {
 public:
  World(Random& random, Trace& trace, const core::Budgets& budgets);

  [[nodiscard]] bool serving() const;
  [[nodiscard]] CallPtr open();
  void send(const Call& call, const core::Command& command);
  CallPtr open_and_send(const core::Command& command);

  void work_storage(std::uint32_t steps);
  void pass_time(Duration span);
  /// False if there is no timer.
  bool pass_time_to_timer();
  void crash();
  void stop();
  /// Lets storage finish and a stopped broker start, and checks that nobody is left waiting.
  void quiesce();
  /// Compares the model with the live namespace, with one loaded from its store, and with the
  /// records themselves.
  void audit();

  [[nodiscard]] Now now() const { return now_; }
  [[nodiscard]] const State& state() const { return referee_.model.state; }
  [[nodiscard]] MemoryStore& store() { return store_; }

 private:
  void start();
  void poll();
  /// Gives the referee what one poll did, in the order that the core did it.
  void judge_turn();
  [[nodiscard]] bool in_call(CallerId caller) const;
  void follow(const core::Event& event);
  void judge(CallerId caller, core::Reply reply);
  void audit_reloaded();

  Random& random_;
  Trace& trace_;
  const core::Budgets budgets_;
  Now now_;
  /// The time of the broker's latest turn, which stands still while it stops.
  Now broker_now_;
  MemoryStore store_{random_, trace_};
  Referee referee_{trace_, broker_now_, store_, budgets_};
  std::optional<runtime::Namespace> space_;
  Time timer_;
  bool woken_ = false;
  /// Publishes have been submitted since the last poll.
  bool gathering_ = false;
  /// Of the latest poll: whether it began a commit, and what the core did.
  bool sealed_ = false;
  std::vector<core::Answer> answers_;
  std::vector<core::Event> events_;
  Call::Replies arrivals_;
  std::map<CallerId, CallPtr> calls_;
};

}  // namespace weir::simulation
