#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tests/simulation/state.h"
#include "tests/simulation/trace.h"

namespace weir::simulation {

/// Why a command is refused, or nothing if it is not.
using Refusal = std::optional<v1::Reason>;

/// The broker's rules, written plainly. It applies each command when it is submitted. Where the
/// broker has a choice, such as who gets a message, the model checks the choice and follows it.
class Model {
 public:
  Model(Trace& trace, const Now& now, bool listeners_may_drop)
      : trace_(trace), now_(now), listeners_may_drop_(listeners_may_drop) {}

  // In model_definitions.cpp.
  Refusal apply(const v1::CreateQueueRequest& request);
  Refusal apply(const v1::DeleteQueueRequest& request);
  Refusal apply(const v1::CreateTopicRequest& request);
  Refusal apply(const v1::DeleteTopicRequest& request);
  Refusal apply(const v1::BindRequest& request);
  Refusal apply(const v1::UnbindRequest& request);
  [[nodiscard]] Refusal need_queue(const std::string& name) const;
  /// The callers that have lost their queue since this was last asked.
  [[nodiscard]] std::vector<CallerId> take_dismissed() { return std::exchange(dismissed_, {}); }

  // In model_messages.cpp.
  void enqueue(const std::string& queue, const PublicationPtr& publication);
  /// Both answers are right for a late ack of what a listener's queue may have dropped.
  struct Verdict {
    Refusal refusal;
    bool may_be_lost = false;
  };
  std::vector<Verdict> settle(CallerId caller, const core::Settle& command);
  void leave(CallerId caller, bool abandoning);
  void expire_leases();

  // In model_consumers.cpp.
  Refusal subscribe(CallerId caller, const core::Subscribe& command);
  Refusal receive(CallerId caller, const v1::ReceiveRequest& request);
  /// Checks a frame of deliveries, and leases them.
  void deliver(CallerId caller, const std::vector<Shown>& frame, Revision durable);
  void tell_dropped(CallerId caller, std::uint64_t count);
  /// Once storage is idle, nobody may be left waiting for what could be given.
  void check_nobody_starves() const;
  [[nodiscard]] bool listens(CallerId caller) const;
  [[nodiscard]] std::uint32_t subscribers(const std::string& queue) const;
  void restart_from(const State& durable);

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
  };
  struct Handout {
    CallerId holder{};
    std::uint64_t frame = 0;
  };

  [[nodiscard]] Refusal need_topic(const std::string& name) const;
  [[nodiscard]] bool takes_dead_letters(const std::string& name, bool of_transient_too) const;
  Queue& add_queue(const std::string& name, const v1::QueueSettings& given);
  void remove_queue(const std::string& name);
  void redefine() { state.definitions = ++state.revision; }

  Verdict settle_one(const core::Settlement& settlement);
  void nack(const std::string& queue, Copy& copy, const v1::Settlement& details);
  void abandon(CallerId holder, Time ending_by, std::uint64_t position);
  void fail(const std::string& queue, Copy& copy, const v1::Failure& error);
  [[nodiscard]] bool used_up(const std::string& queue, const Copy& copy) const;
  void dead_letter(const std::string& queue, Copy& copy, v1::DeadLetter::Cause cause,
                   std::uint64_t position);
  void end_lease(Copy& copy);
  void remove(const std::string& queue, Copy& copy);
  /// Notes a change to a message in the queue. Returns the revision that holds it.
  Revision change(const Queue& queue) { return queue.persistent() ? ++state.revision : 0; }

  void add_consumer(CallerId caller, Consumer consumer);
  void lease(CallerId caller, const Shown& shown, Revision durable);
  void check_order(Queue& queue, std::uint64_t position);
  [[nodiscard]] std::vector<const Copy*> held_by(CallerId caller) const;
  [[nodiscard]] bool may_drop(const Queue& queue) const {
    return queue.temporary && listeners_may_drop_;
  }

  Trace& trace_;
  const Now& now_;
  const bool listeners_may_drop_;
  /// Gives positions, versions and the numbers of queues and frames.
  std::uint64_t counter_ = 0;
  std::map<CallerId, Consumer> consumers_;
  /// By receipt, all that were ever given.
  std::map<std::string, Handout> handouts_;
  std::vector<CallerId> dismissed_;
};

}  // namespace weir::simulation
