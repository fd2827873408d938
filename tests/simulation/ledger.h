#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "tests/simulation/memory_store.h"
#include "tests/simulation/model.h"

namespace weir::simulation {

/// The check of a reply that is still to come.
using Expectation = std::function<void(const core::Reply&)>;

/// Everything that was ever published, and the promises about confirms, refusals and resends.
class Ledger {
 public:
  Ledger(Trace& trace, Model& model, const State& durable, const MemoryStore& store,
         const core::Budgets& budgets)
      : trace_(trace), model_(model), durable_(durable), store_(store), budgets_(budgets) {}

  [[nodiscard]] Expectation publish(const core::Publish& command, Now now);
  /// Marks what the durable state does not hold.
  void restart();

 private:
  struct Bound {
    v1::QueueSettings settings;
    std::vector<PublicationPtr> ahead;
  };
  /// One publication, and what the model made of it when it was sent.
  struct Sending {
    PublicationPtr publication;
    /// Empty if it has none.
    std::string producer;
    std::uint64_t sequence = 0;
    bool may_be_forgotten = false;
    Refusal lasting_refusal;
    bool reaches_transient = false;
    std::vector<Bound> bounds;
  };

  void enqueue(Sending& sending, const std::string& destination);
  void confirmed(const Sending& sending, core::MessageId id);
  void refused(const Sending& sending, v1::Reason reason);
  [[nodiscard]] bool justified(const Sending& sending, v1::Reason reason);
  [[nodiscard]] static bool full(const Sending& sending, bool counting_unsure);
  /// The sendings of the same message before this one.
  [[nodiscard]] std::vector<PublicationPtr> earlier(const Sending& sending);

  Trace& trace_;
  Model& model_;
  const State& durable_;
  const MemoryStore& store_;
  const core::Budgets& budgets_;
  std::vector<PublicationPtr> since_restart_;
  std::map<std::string, std::map<std::uint64_t, std::vector<PublicationPtr>>> by_producer_;
  std::set<core::MessageId> ids_;
};

}  // namespace weir::simulation
