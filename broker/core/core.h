#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "broker/core/commands.h"
#include "broker/core/events.h"
#include "broker/core/journal.h"
#include "broker/core/types.h"
#include "storage/batch.h"

namespace weir::core {

/// What a core wants done.
struct Effects {
  /// To be sent, in order.
  std::vector<Answer> answers;
  /// Each to be handed back by `finish_read`, in any order.
  std::vector<ReadRequest> reads;
  /// Lines for the broker's log.
  std::vector<std::string> log;
  /// When to `advance` again if nothing else happens. If that is now, a long piece of work has more
  /// steps, and other calls should have their turn first.
  Time next_timer = never;
  /// In order.
  std::vector<Event> events;
};

/// All the rules of one namespace, as a deterministic state machine: commands, time and finished
/// storage work go in, and effects come out. It has no thread, clock or I/O. One thread at a time
/// may call it.
///
/// If a commit or read fails, throw the core away and load another. Any call may throw `Damage`.
class Core {
 public:
  /// The records that a core is loaded from.
  [[nodiscard]] static storage::Range range_to_load();

  Core(const Budgets& budgets, std::uint64_t epoch, const std::vector<storage::Record>& records,
       Now now);
  ~Core();

  void apply(CallerId caller, const Command& command, Now now);
  void finish_read(ReadId id, storage::ReadResult result);

  /// Does all that the time and the calls since the last one have made possible.
  [[nodiscard]] Effects advance(Now now);

  /// The changes since the last batch, if there are any. Commit batches in order.
  [[nodiscard]] std::optional<storage::Batch> take_batch();
  /// Whether the next batch has enough payload to be worth a commit of its own.
  [[nodiscard]] bool batch_is_large() const;
  /// The oldest batch that was still being committed is durable.
  void committed();
  void set_space_low(bool low);

  [[nodiscard]] Usage usage() const;
  /// Replaces those five budgets. The next `advance` shrinks what can shrink.
  void set_allowance(const Usage& most);

  /// How many messages would be lost with this core.
  [[nodiscard]] std::uint64_t transient_messages() const;

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace weir::core
