// The part of `Referee` that takes a command apart into its settlements and transactions.

#include <algorithm>
#include <span>

#include "tests/simulation/referee.h"

namespace weir::simulation {
namespace {

std::vector<core::Result<core::Accepted>> results_of(const core::Published& published) {
  std::vector<core::Result<core::Accepted>> results;
  for (const core::Published::Run& run : published.runs) {
    for (std::uint32_t i = 0; i < run.count; ++i) {
      results.push_back(run.first.map(
          [&](core::MessageId first) { return core::Accepted{first + i, run.duplicate}; }));
    }
  }
  return results;
}

template <typename T>
std::vector<T> take_first(std::span<const T>& items, std::size_t count) {
  const auto first = std::exchange(items, items.subspan(count)).first(count);
  return {first.begin(), first.end()};
}

void skip_numbers(std::optional<v1::Producer>& producer, std::uint64_t count) {
  if (producer) {
    producer->set_sequence(producer->sequence() + count);
  }
}

}  // namespace

void Referee::apply(CallerId caller, const core::Publish& command) {
  const auto results = results_of(std::get<core::Published>(*outcome_));
  require(results.size() == command.messages.size(), "a publish has the wrong number of results");
  Ledger::Sending sending{
      .producer = command.producer, .series = std::string(command.destination), .waited = waited_};
  Revision needs = model.state.definitions;
  for (std::size_t i = 0; i < results.size(); ++i) {
    sending.publications = {{command.destination, command.messages[i]}};
    const Ledger::Outcome outcome = results[i] ? Ledger::Outcome(std::vector{*results[i]})
                                               : tl::unexpected(results[i].error().reason());
    needs = std::max(needs, ledger_.judge(sending, outcome));
    skip_numbers(sending.producer, 1);
  }
  expect_outcome(caller, needs);
}

void Referee::apply(CallerId caller, const core::Transact& command) {
  Ledger::Outcome outcome;
  if (const auto* error = std::get_if<v1::Error>(outcome_)) {
    outcome = tl::unexpected(error->reason());
  } else {
    for (const auto& result : results_of(std::get<core::Published>(*outcome_))) {
      outcome->push_back(result.value());
    }
    if (const std::uint64_t revision = std::get<core::Published>(*outcome_).revision) {
      outcome->push_back({{0, revision}});
    }
  }
  const Revision needs = ledger_.judge(
      {command.acks, command.publications, command.producer, "", waited_, command.writes}, outcome);
  expect_outcome(caller, std::max(needs, model.state.definitions));
}

void Referee::apply(CallerId caller, const core::Settle& command) {
  const auto& settled = std::get<core::Settled>(*outcome_);
  require(settled.count == command.settlements.size(), "a settle has the wrong number of results");
  std::vector<Ledger::Outcome> outcomes(settled.count);
  for (const auto& [index, accepted] : settled.publications) {
    outcomes.at(index)->push_back(accepted);
  }
  for (const auto& [index, revision] : settled.revisions) {
    outcomes.at(index)->push_back({{0, revision}});
  }
  for (const auto& [index, error] : settled.refusals) {
    outcomes.at(index) = tl::unexpected(error.reason());
  }

  const Revision before = model.state.revision;
  Revision needs = 0;
  model.hear_from(caller, command.prefetch);
  Ledger::Sending sending{.producer = command.producer, .waited = waited_};
  std::span writes(command.writes);
  std::span acks(command.acks);
  std::span publications(command.publications);
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    const core::Settlement& settlement = command.settlements[i];
    if (!settlement.is_transaction()) {
      model.settle(caller, settlement, outcomes[i] ? Refusal() : outcomes[i].error());
      continue;
    }
    sending.acks = take_first(acks, settlement.acks);
    sending.acks.insert(sending.acks.begin(), settlement.receipt);
    sending.publications = take_first(publications, settlement.publications);
    sending.writes = take_first(writes, settlement.writes);
    needs = std::max(needs, ledger_.judge(sending, outcomes[i]));
    skip_numbers(sending.producer, numbers_of(settlement));
    if (settlement.acks != 0 && outcomes[i]) {
      trace_.reach("settlement of several acks");
    }
  }
  expect_outcome(caller, std::max(needs, changed_since(before)));
}

}  // namespace weir::simulation
