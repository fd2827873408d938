#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tests/simulation/circuit.h"
#include "tests/simulation/state.h"
#include "tests/simulation/trace.h"

namespace weir::simulation {

/// Why a command is refused, or nothing if it is not.
using Refusal = std::optional<v1::Reason>;

/// The broker's rules, written plainly. It applies each command when the broker does. Where the
/// broker has a choice, such as who gets a message, the model checks the choice and follows it.
class Model {
 public:
  Model(Trace& trace, const Now& now, const core::Budgets& budgets)
      : trace_(trace), now_(now), budgets_(budgets) {}

  // In model_definitions.cpp.
  Refusal apply(const v1::CreateQueueRequest& request);
  Refusal apply(const v1::DeleteQueueRequest& request);
  Refusal apply(const v1::CreateTopicRequest& request);
  Refusal apply(const v1::DeleteTopicRequest& request);
  Refusal apply(const v1::BindRequest& request);
  Refusal apply(const v1::UnbindRequest& request);
  [[nodiscard]] Refusal need_queue(const std::string& name) const;
  /// The callers that have lost their queue or their place since this was last asked, and why.
  [[nodiscard]] auto take_dismissed() { return std::exchange(dismissed_, {}); }

  // In model_messages.cpp.
  void enqueue(const std::string& queue, const PublicationPtr& publication);
  /// Both answers are right for a late ack of what a listener's queue may have dropped.
  struct Verdict {
    Refusal refusal;
    bool may_be_lost = false;
  };
  std::vector<Verdict> settle(CallerId caller, const core::Settle& command);
  /// `queue` is the number of the one that had the name when the request came.
  Refusal eject(const v1::DeadLetterMessageRequest& request, std::uint64_t queue,
                std::uint64_t cutoff);
  [[nodiscard]] std::uint64_t mark() { return ++counter_; }
  /// The numbers of the queues from which it claims messages of an earlier process.
  [[nodiscard]] std::vector<std::uint64_t> claims(const core::Settle& command) const;

  // In model_consumers.cpp.
  Refusal subscribe(CallerId caller, const core::Subscribe& command);
  Refusal receive(CallerId caller, const v1::ReceiveRequest& request);
  void leave(CallerId caller, bool abandoning);
  /// Does what the time has made due.
  void catch_up();
  [[nodiscard]] bool listens(CallerId caller) const;
  /// A line for each, oldest first.
  [[nodiscard]] std::vector<std::string> subscribers(const std::string& queue) const;
  void restart_from(const State& durable);
  /// The restarted broker begins to serve.
  void loaded();

  // In model_deliveries.cpp.
  /// Checks a frame of deliveries, and leases them.
  void deliver(CallerId caller, const std::vector<Shown>& frame, Revision durable);
  void tell_dropped(CallerId caller, std::uint64_t count);
  /// Once storage is idle, nobody may be left waiting for what could be given.
  void check_nobody_starves() const;

  // In model_circuits.cpp.
  Refusal apply(const v1::ForceCircuitRequest& request);
  void tell_breaker(CallerId caller, const v1::Breaker& notice);
  /// The broker has done all that it can without storage, so every notice must have come.
  void end_turn();
  /// The state of the caller's breaker as text, or nothing if it has none.
  [[nodiscard]] std::string breaker_of(CallerId caller) const;
  /// The same of each circuit that has a name.
  [[nodiscard]] std::map<std::string, std::string> named_circuits() const;

  /// The numbers of the queues that commands wait to claim messages from, once for each claim.
  std::multiset<std::uint64_t> awaited;
  State state;

 private:
  struct Consumer {
    std::string queue;
    std::uint32_t prefetch = 0;
    std::uint64_t prefetch_bytes = 0;
    Duration lease{};
    /// Set for a receive, whose prefetch is zero once it has been answered.
    std::optional<Time> wait_until;
    bool silent = false;
    /// The latest frame whose receipt anybody has presented.
    std::uint64_t frame_seen = 0;
    std::string subscriber_id;
    Duration handler_timeout = std::chrono::minutes(30);
    /// Set once its stream has broken, to whether it had just one message.
    std::optional<bool> broke_alone;
    /// It has held a suspect since it last held nothing.
    bool had_suspect = false;
    /// Its key in `circuits_`, or empty.
    std::string circuit;
    /// When it was last probed, by the counter.
    std::uint64_t probed = 0;
    /// What it has yet to be told of its breaker.
    std::deque<std::string> notices;

    [[nodiscard]] bool subscribed() const { return !wait_until && !broke_alone; }
  };
  struct Handout {
    /// Zero if it was an earlier process's.
    CallerId holder{};
    std::uint64_t frame = 0;
    std::uint64_t queue = 0;
    std::uint64_t stay = 0;
  };

  [[nodiscard]] Refusal need_topic(const std::string& name) const;
  [[nodiscard]] bool takes_dead_letters(const std::string& name, bool of_transient_too) const;
  Queue& add_queue(const std::string& name, const v1::QueueSettings& given);
  void remove_queue(const std::string& name);
  void redefine() { state.definitions = ++state.revision; }

  Verdict settle_one(CallerId caller, const core::Settlement& settlement);
  void ack(const std::string& queue, Copy& copy, std::uint64_t frame);
  void nack(const std::string& queue, Copy& copy, const v1::Settlement& details);
  void reclaim(CallerId caller, Copy& copy, std::string_view receipt);
  void release(Copy& copy);
  void fail(const std::string& queue, Copy& copy, const v1::Failure& error, bool under_breaker);
  [[nodiscard]] bool used_up(const std::string& queue, const Copy& copy) const;
  void dead_letter(const std::string& queue, Copy& copy, v1::DeadLetter::Cause cause,
                   std::uint64_t position);
  void end_lease(Copy& copy);
  void remove(const std::string& queue, Copy& copy);
  /// Notes a change to a message in the queue. Returns the revision that holds it.
  Revision change(const Queue& queue) { return queue.persistent() ? ++state.revision : 0; }

  template <typename Request>
  void add_consumer(CallerId caller, Consumer consumer, const Request& request);
  void remove_consumer(CallerId caller);
  /// Forgets those that hold nothing and will be given nothing.
  void retire_consumers();
  void abandon(CallerId holder, std::uint64_t position);
  void grant(CallerId caller, Copy& copy, std::string_view receipt, std::uint64_t frame);
  [[nodiscard]] std::vector<const Copy*> held_by(CallerId caller) const;

  /// Returns the copy that is shown.
  Copy& check_delivery(const Consumer& consumer, const Shown& shown, bool probe, Revision durable);
  void check_order(Queue& queue, std::uint64_t position);
  void check_empty_receive(const Consumer& consumer) const;
  [[nodiscard]] bool has_credit(CallerId caller) const;
  [[nodiscard]] bool may_be_held(const Queue& queue) const;
  [[nodiscard]] bool may_drop(const Queue& queue) const {
    return queue.temporary && budgets_.temporary_bytes < core::Budgets().temporary_bytes;
  }

  void join_circuit(CallerId caller, const v1::BreakerSettings& settings);
  void leave_circuit(Consumer& consumer);
  Circuit& add_circuit(const std::string& key, const std::string& name);
  /// Starts or stops the countdown to its being forgotten.
  void review_circuit(const std::string& key);
  /// Changes the breaker, if there is one, and has its subscribers told if that is news.
  void change_circuit(const std::string& key, const std::function<void(Circuit&)>& how);
  void run_circuit_timers();
  /// Tells its holder's breaker that the lease ends in a success, or in a failure.
  void report(const Copy& copy, bool success);
  /// Checks that its breaker lets it have a frame. Returns whether that is a probe.
  bool pass_breaker(CallerId caller, std::uint64_t frame);
  void check_prober(const Consumer& prober) const;
  [[nodiscard]] const Circuit* circuit_of(const Consumer& consumer) const;
  [[nodiscard]] std::size_t members(const std::string& key) const;

  Trace& trace_;
  const Now& now_;
  const core::Budgets& budgets_;
  /// Gives positions, versions and the numbers of queues and frames.
  std::uint64_t counter_ = 0;
  std::map<CallerId, Consumer> consumers_;
  /// By receipt, all that were ever given.
  std::map<std::string, Handout> handouts_;
  std::vector<std::pair<CallerId, v1::Reason>> dismissed_;
  /// A named one by its name, and any other by words with spaces.
  std::map<std::string, Circuit> circuits_;
  /// Leases have ended in this turn. The broker ends them queue by queue, and delivers in between.
  bool expiring_ = false;
  std::set<std::string> opened_by_expiry_;
};

}  // namespace weir::simulation
