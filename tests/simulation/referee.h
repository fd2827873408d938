#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <string>
#include <vector>

#include "tests/simulation/kept_command.h"
#include "tests/simulation/ledger.h"
#include "tests/simulation/memory_store.h"
#include "tests/simulation/model.h"

namespace weir::simulation {

template <typename Wanted>
void require_reply(const core::Reply& reply) {
  require(std::holds_alternative<Wanted>(reply), "a command is refused, or answered out of order");
}

template <typename Wanted>
const Wanted& response(const core::Reply& reply) {
  require_reply<core::Response>(reply);
  return dynamic_cast<const Wanted&>(*std::get<core::Response>(reply));
}

/// Gives the model each command that the broker gets, and judges each reply.
///
/// A commit holds all the changes made before it began, so the model's state at that moment is what
/// a restart must find if that commit is the last to survive.
class Referee {
 public:
  Referee(Trace& trace, const Now& now, const MemoryStore& store, const core::Budgets& budgets);

  /// It takes effect when an event says so.
  void submitted(CallerId caller, const core::Command& command);
  void follow(const core::Applied& applied);
  void follow(const core::Waited& waited);
  void follow(const core::Moved& moved) { model.follow(moved); }
  void follow(const core::JobEnded& ended) { model.follow(ended); }
  void follow(const core::Ticked& ticked) { model.follow(ticked); }
  /// The broker has done all that it can without storage.
  void end_turn();
  void replied(CallerId caller, const core::Reply& reply);
  /// The broker stopped or lost its storage. One that stopped cleanly has answered all changes.
  void cut_off(CallerId caller, bool cleanly);
  [[nodiscard]] bool awaits_reply(CallerId caller) const;
  /// For when storage is idle.
  void check_all_answered();

  void sealed() { sealed_.push_back(model.state); }
  void synced() {
    durable_ = std::move(sealed_.front());
    sealed_.pop_front();
  }
  void restart();

  Model model;

 private:
  struct Pending {
    std::function<void(const core::Reply&)> check;
    /// What must be durable before it is answered.
    Revision needs = 0;
    bool is_look = false;
  };
  struct Submitted {
    KeptCommand command;
    Time time;
    bool postponed = false;
    /// The numbers of the queues that it holds up.
    std::vector<std::uint64_t> claims;
  };
  /// A command that is answered once the broker has looked through a queue.
  struct Errand {
    std::string queue;
    std::uint64_t queue_number = 0;
    std::function<void()> end;
  };

  void postpone(std::list<Submitted>& all);

  // In referee_transactions.cpp.
  void apply(CallerId caller, const core::Publish& command);
  void apply(CallerId caller, const core::Transact& command);
  void apply(CallerId caller, const core::Settle& command);

  // In referee_requests.cpp.
  void apply(CallerId caller, const core::Ask& command);
  void expect_replies();

  // In referee_buckets.cpp.
  void apply(CallerId caller, const v1::GetBucketRequest& request);
  void apply(CallerId caller, const v1::GetEntryRequest& request);
  void apply(CallerId caller, const v1::ListEntriesRequest& request);
  void apply(CallerId caller, const v1::WatchRequest& request);
  /// Null if there is none, and then the caller must be told so.
  [[nodiscard]] const Bucket* need_bucket(CallerId caller, const std::string& name);

  void apply(CallerId caller, const core::Subscribe& command);
  void apply(CallerId caller, const v1::ReceiveRequest& request);
  void apply(CallerId caller, const core::Leave& command);
  void apply(CallerId caller, const v1::PeekRequest& request);
  void apply(CallerId caller, const v1::CountMessagesRequest& request);
  void apply(CallerId caller, const v1::PurgeRequest& request);
  void apply(CallerId caller, const v1::RedriveRequest& request);
  void apply(CallerId caller, const v1::GetJobRequest& request);
  void apply(CallerId caller, const v1::CancelJobRequest& request);
  void apply(CallerId caller, const v1::ResumeGroupRequest& request);
  void apply(CallerId caller, const v1::GetQueueRequest& request);
  void apply(CallerId caller, const v1::DeadLetterMessageRequest& request);
  void apply(CallerId caller, const v1::GetScheduleRequest& request);
  void apply(CallerId caller, const v1::GetCircuitRequest& request);
  void apply(CallerId caller, const v1::ForceCircuitRequest& request);
  template <typename Request>
  void apply(CallerId caller, const Request& request);
  template <typename Request>
  void start_job(CallerId caller, const Request& request, v1::Job job);
  void await_errand(CallerId caller, const std::string& queue, std::function<void()> end);
  /// Whoever asked judges the answer.
  void expect_look(CallerId caller);
  void expect_job(CallerId caller, const std::string& id, Revision needs);
  /// The answer must be of the kind that was decided.
  void expect_outcome(CallerId caller, Revision needs);
  void expect_error(CallerId caller, v1::Reason reason, Revision needs = 0);
  /// The present revision, or none if it is still `before`.
  [[nodiscard]] Revision changed_since(Revision before) const {
    return model.state.revision == before ? 0 : model.state.revision;
  }
  void expect_circuit(CallerId caller, const std::string& name, Revision needs);

  Trace& trace_;
  const Now& now_;
  std::deque<State> sealed_;
  State durable_;
  const MemoryStore& store_;
  Requests requests_{trace_};
  Ledger ledger_;
  std::map<CallerId, std::deque<Pending>> pending_;
  std::map<CallerId, std::list<Submitted>> submitted_;
  std::map<CallerId, Errand> errands_;
  /// Of the command that is taking effect: what the broker decided, and how long it was postponed.
  const core::Reply* outcome_ = nullptr;
  Duration waited_{};
};

}  // namespace weir::simulation
