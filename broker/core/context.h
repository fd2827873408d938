#pragma once

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "broker/core/account.h"
#include "broker/core/agenda.h"
#include "broker/core/chunks.h"
#include "broker/core/events.h"
#include "broker/core/journal.h"
#include "broker/core/types.h"

namespace weir::core {

/// What all the parts of one core share.
struct Context {
  Context(const Budgets& limits, std::uint64_t own_epoch, Now start)
      : budgets(limits), epoch(own_epoch), now(start), chunks(journal, budgets, epoch) {}

  void note(decltype(Event::what) what) { events.push_back({std::move(what), journal.answers()}); }

  void note(Moved::Cause cause, const std::string& queue, MessageId id,
            const HistoryPtr& history = {}) {
    auto* last = events.empty() || events.back().answers_before != journal.answers()
                     ? nullptr
                     : std::get_if<Moved>(&events.back().what);
    if (last != nullptr && last->cause == cause && last->first + last->count == id &&
        last->history == history && last->queue == queue) {
      ++last->count;
    } else {
      note(Moved{cause, queue, id, 1, history});
    }
  }

  Budgets budgets;
  const std::uint64_t epoch;
  Now now;
  /// From 0 to 1, drawn once for each command, so that messages that fail together wait together
  /// and share one record.
  double jitter = 0;
  bool space_low = false;
  /// Of the dead letters that transient queues have sent to the disk since space became low, less
  /// what has been erased.
  std::size_t spilled_bytes = 0;
  /// Counts the frames of deliveries.
  std::uint64_t last_turn = 0;
  /// Lines for the broker's log.
  std::vector<std::string> log;
  std::vector<Event> events;

  /// Spares each reference that is written its allocations.
  stored::Reference scratch;

  Journal journal;
  Chunks chunks;
  Agenda agenda;

  /// Backlogs with changes for the open commit.
  absl::btree_set<QueueId> changed;
  /// The queue of each subscriber, and of each receive that waits or holds messages.
  absl::flat_hash_map<CallerId, QueueId> consuming;
  /// Queues that deliver nothing, because so many commands wait to claim messages from them.
  absl::flat_hash_map<QueueId, std::size_t> recalling;

  /// The message groups that are under way, and the queues that wait for there to be fewer.
  std::size_t groups = 0;
  absl::btree_set<QueueId> short_of_groups;

  /// The references in memory of each kind of queue.
  Account persistent;
  Account transient;
  Account temporary;
};

}  // namespace weir::core
