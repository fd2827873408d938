#pragma once

#include <cstdint>
#include <deque>
#include <list>
#include <map>
#include <string>
#include <vector>

#include "tests/simulation/ledger.h"
#include "tests/simulation/memory_store.h"
#include "tests/simulation/model.h"

namespace weir::simulation {

/// Gives the model each command that the broker gets, and judges each reply.
///
/// A commit holds all the changes made before it began, so the model's state at that moment is what
/// a restart must find if that commit is the last to survive.
class Referee {
 public:
  Referee(Trace& trace, const Now& now, const MemoryStore& store, const core::Budgets& budgets);

  void submitted(CallerId caller, const core::Command& command);
  /// In place of that, for a command that waits for reads. It takes effect when it is resumed.
  void postponed(CallerId caller, const core::Command& command);
  void resumed(CallerId caller);
  void replied(CallerId caller, const core::Reply& reply);
  /// The broker stopped or lost its storage. One that stopped cleanly has answered all changes.
  void cut_off(CallerId caller, bool cleanly);
  [[nodiscard]] bool awaits_reply(CallerId caller) const;
  void check_all_answered() const;

  void sealed() { sealed_.push_back(model.state); }
  void synced() {
    durable_ = std::move(sealed_.front());
    sealed_.pop_front();
  }
  void restart();

  Model model;

 private:
  struct Pending {
    Expectation check;
    /// What must be durable before it is answered.
    Revision needs = 0;
    bool is_peek = false;
  };
  struct Waiting {
    core::Command command;
    /// The command points into it.
    std::list<std::string> receipts;
    /// The numbers of the queues that it holds up, and of the one that it looks through.
    std::vector<std::uint64_t> claims;
    std::uint64_t searched = 0;
    std::uint64_t cutoff = 0;
  };

  void take_effect(CallerId caller, const core::Command& command);
  void apply(CallerId caller, const core::Publish& command);
  void apply(CallerId caller, const core::Subscribe& command);
  void apply(CallerId caller, const v1::ReceiveRequest& request);
  void apply(CallerId caller, const core::Settle& command);
  void apply(CallerId caller, const core::Leave& command);
  void apply(CallerId caller, const v1::PeekRequest& request);
  void apply(CallerId caller, const v1::GetQueueRequest& request);
  void apply(CallerId caller, const v1::DeadLetterMessageRequest& request);
  void apply(CallerId caller, const v1::GetCircuitRequest& request);
  void apply(CallerId caller, const v1::ForceCircuitRequest& request);
  template <typename Request>
  void apply(CallerId caller, const Request& request);
  void expect_error(CallerId caller, v1::Reason reason);
  /// The present revision, or none if it is still `before`.
  [[nodiscard]] Revision changed_since(Revision before) const {
    return model.state.revision == before ? 0 : model.state.revision;
  }
  void expect_circuit(CallerId caller, const std::string& name, Revision needs);

  Trace& trace_;
  const Now& now_;
  std::deque<State> sealed_;
  State durable_;
  Ledger ledger_;
  std::map<CallerId, std::deque<Pending>> pending_;
  std::map<CallerId, std::list<Waiting>> waiting_;
};

}  // namespace weir::simulation
