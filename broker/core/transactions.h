#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "broker/core/catalog.h"
#include "broker/core/commands.h"
#include "broker/core/context.h"
#include "broker/core/entries.h"
#include "broker/core/intake.h"
#include "broker/core/producers.h"

namespace weir::core {

/// Acks, publishes and writes to buckets that happen together or not at all. One command may bring
/// many, which share chunks and are numbered by one producer.
class Transactions {
 public:
  struct Parts {
    std::span<const std::string_view> acks;
    std::span<const Publication> publications;
    std::span<const Write> writes;
  };
  struct Results {
    /// Valid until the next `run`.
    std::span<const Accepted> published;
    std::uint64_t revision = 0;
  };

  Transactions(Context& context, Catalog& catalog, Producers& producers, Intake& intake,
               Entries& entries)
      : context_(context),
        catalog_(catalog),
        producers_(producers),
        intake_(intake),
        entries_(entries) {}

  [[nodiscard]] Result<Published> transact(const Transact& command);

  /// Starts a command's transactions. Refuses only if the producer is malformed.
  [[nodiscard]] Result<> begin(const std::optional<v1::Producer>& producer);
  /// Runs the next, unless it has run before or is `faulty`.
  [[nodiscard]] Result<Results> run(const Parts& parts, const Result<>& faulty = {});
  void end();

 private:
  [[nodiscard]] Result<> apply(const Parts& parts);
  /// Returns whether any of it would be stored.
  [[nodiscard]] Result<bool> rehearse(const Parts& parts);
  /// Fills `receipts_` and `leaving_`.
  [[nodiscard]] Result<> check_acks(std::span<const std::string_view> acks);
  [[nodiscard]] Result<> repeat(std::uint64_t first, std::uint64_t count);

  Context& context_;
  Catalog& catalog_;
  Producers& producers_;
  Intake& intake_;
  Entries& entries_;

  // About the current command.
  /// Null if it has none.
  Result<Producer*> producer_ = nullptr;
  std::uint64_t sequence_ = 0;
  bool stored_ = false;

  // About the current transaction. Members, so that their memory is reused.
  std::vector<Receipt> receipts_;
  std::vector<Intake::Leaving> leaving_;
  std::vector<const Entry*> acked_;
  /// The queue of a request that it acks, if any.
  std::string_view replier_;
  /// One for each of its numbers. A revision is an id of epoch 0.
  std::vector<Accepted> results_;
};

}  // namespace weir::core
