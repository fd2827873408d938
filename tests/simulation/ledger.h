#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tests/simulation/memory_store.h"
#include "tests/simulation/model.h"
#include "tests/simulation/requests.h"

namespace weir::simulation {

/// How many of its producer's numbers it takes.
[[nodiscard]] inline std::uint64_t numbers_of(const core::Settlement& settlement) {
  return std::max(settlement.is_transaction() ? 1U : 0U,
                  settlement.publications + (settlement.writes != 0 ? 1 : 0));
}

/// The promises about confirms, refusals and resends. A publish is a transaction for each message.
///
/// The broker may refuse for reasons of its own, so the ledger is told what it decided, checks that
/// this was permitted, and has the model do the same.
class Ledger {
 public:
  /// One transaction as it is sent, or sent again.
  struct Sending {
    std::vector<std::string_view> acks;
    std::vector<core::Publication> publications;
    /// With this transaction's own sequence.
    std::optional<v1::Producer> producer;
    /// The destination that the sequence belongs to, or none for a real transaction.
    std::string series;
    /// How long it was postponed.
    Duration waited{};
    std::vector<core::Write> writes;
    core::Publish::Kind kind = core::Publish::Kind::plain;
  };
  /// One for each publication, and then the revision of any writes as the number of an id.
  using Outcome = tl::expected<std::vector<core::Accepted>, v1::Reason>;

  Ledger(Trace& trace, Model& model, Requests& requests, const Now& now, const MemoryStore& store,
         const core::Budgets& budgets)
      : trace_(trace),
        model_(model),
        requests_(requests),
        now_(now),
        store_(store),
        budgets_(budgets) {}

  /// Returns what must be durable before it is answered.
  [[nodiscard]] Revision judge(const Sending& sending, const Outcome& outcome);
  void restart(Revision durable);

 private:
  /// What has come of one sequence.
  struct Record {
    std::optional<std::vector<core::Accepted>> answer;
    /// That of its changes, and what its answer waits for.
    Revision revision = 0;
    Revision needs = 0;
    bool from_earlier_process = false;
    /// A restart took it, so a resend may be stored afresh.
    bool lost = false;

    [[nodiscard]] bool stands() const { return answer && !lost; }
  };
  using Series = std::map<std::uint64_t, Record>;

  /// What a transaction would come to.
  struct Rehearsal {
    std::vector<Publication> publications;
    /// Each is a reason that it may be refused for.
    std::set<v1::Reason> refusals;
    /// The queue of the last request that it acks, if any.
    std::string replier;
    bool writes = false;
    bool takes_memory = false;
  };

  [[nodiscard]] Rehearsal rehearse(const Sending& sending);
  void rehearse_writes(const Sending& sending, Rehearsal& rehearsal);
  [[nodiscard]] Record carry_out(const Sending& sending, const std::vector<core::Accepted>& answer);
  /// Returns what must be durable before it is answered.
  [[nodiscard]] Revision refused(const Sending& sending, v1::Reason reason, const Record* earlier);
  [[nodiscard]] bool justified(const Sending& sending, v1::Reason reason, const Record* earlier);

  Trace& trace_;
  Model& model_;
  Requests& requests_;
  const Now& now_;
  const MemoryStore& store_;
  const core::Budgets& budgets_;
  /// By producer and destination.
  std::map<std::pair<std::string, std::string>, Series> series_;
  std::set<core::MessageId> ids_;
};

}  // namespace weir::simulation
