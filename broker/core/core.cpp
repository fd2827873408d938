#include "broker/core/core.h"

#include <iterator>
#include <map>
#include <random>
#include <utility>

#include "broker/core/admin.h"
#include "broker/core/catalog.h"
#include "broker/core/consuming.h"
#include "broker/core/context.h"
#include "broker/core/id_text.h"
#include "broker/core/intake.h"
#include "broker/core/keys.h"
#include "broker/core/peek.h"
#include "broker/core/postponed.h"
#include "broker/core/producers.h"
#include "broker/core/search.h"
#include "proto/wire/text.h"

namespace weir::core {
namespace {

v1::Error queue_deleted() {
  return wire::make_error(v1::NAME_NOT_FOUND, "the queue was deleted");
}

}  // namespace

class Core::Parts {
 public:
  Parts(const Budgets& budgets, std::uint64_t epoch, Now now)
      : context(budgets, epoch, now), random(epoch), shrink_above(budgets.reference_bytes) {}

  template <typename T>
  void answer(CallerId caller, Result<T> result) {
    journal.answer(caller, result ? Reply(std::move(*result)) : Reply(std::move(result.error())));
  }

  void apply(CallerId caller, const Publish& command) { answer(caller, intake.publish(command)); }

  void apply(CallerId caller, const Subscribe& command) {
    if (auto subscribed = consuming.subscribe(caller, command)) {
      // It must come before the first delivery, and a subscription is nothing that is stored.
      journal.answer_now(caller, std::move(*subscribed));
    } else {
      journal.answer(caller, std::move(subscribed.error()));
    }
  }

  void apply(CallerId caller, const v1::ReceiveRequest& request) {
    if (auto waiting = consuming.receive(caller, request); !waiting) {
      journal.answer(caller, std::move(waiting.error()));
    }
  }

  void apply(CallerId caller, const Settle& command) {
    answer(caller, consuming.settle(caller, command));
  }

  void apply(CallerId caller, const Leave& command) { consuming.leave(caller, command); }

  void apply(CallerId caller, const v1::PeekRequest& request) {
    auto peek = catalog.queue(request.queue()).and_then([&](const Queue* queue) {
      return Peek::start(caller, queue->id(), request);
    });
    if (peek) {
      peeks.emplace(caller, std::move(*peek));
      step_peek(caller, std::nullopt);
    } else {
      journal.answer(caller, std::move(peek.error()));
    }
  }

  void apply(CallerId caller, const v1::DeadLetterMessageRequest& request) {
    const Result<Queue*> queue = catalog.lasting_queue(request.queue());
    const std::optional<MessageId> id = IdText::parse(request.id());
    if (!queue) {
      journal.answer(caller, queue.error());
    } else if (!id) {
      journal.answer(caller, wire::make_error(v1::INVALID_REQUEST,
                                              fmt::format("{} is not a message's id; copy it whole",
                                                          wire::quote(request.id()))));
    } else {
      ejections.try_emplace(caller, caller, (*queue)->id(), *id);
      note_wait(caller, false);
    }
  }

  template <typename Request>
  void apply(CallerId caller, const Request& request) {
    auto response = admin.apply(request);
    journal.depend_on_everything();
    answer(caller, std::move(response));
  }

  void run(CallerId caller, const Command& command) {
    context.jitter = std::uniform_real_distribution<double>()(random);
    journal.start_command();
    std::visit([&](const auto& each) { apply(caller, each); }, command);
  }

  void note_wait(CallerId caller, bool over) { waits.push_back({caller, over, journal.answers()}); }

  /// For a lane or a reference.
  template <typename ForBacklog>
  void finish(const ForBacklog& purpose, const storage::ReadResult& result) {
    if (Backlog* backlog = catalog.find_backlog(purpose.queue)) {
      backlog->loaded(purpose, result);
      context.agenda.wake(purpose.queue);
    }
  }

  void finish(const ForChunks& purpose, storage::ReadResult result) {
    for (const QueueId queue : context.chunks.loaded(purpose, std::move(result))) {
      context.agenda.wake(queue);
    }
  }

  void finish(const ForPeek& purpose, storage::ReadResult result) {
    step_peek(purpose.caller, std::move(result));
  }

  void finish(const ForSearch& purpose, const storage::ReadResult& result) {
    if (const auto search = ejections.find(purpose.caller); search != ejections.end()) {
      if (const Queue* queue = catalog.find_queue(search->second.queue())) {
        search->second.take_page(queue->backlog(), result);
      }
    }
  }

  /// Returns whether it is answered.
  bool step_ejection(CallerId caller, Search& search) {
    journal.start_command();
    journal.depend_on_everything();
    Queue* queue = catalog.find_queue(search.queue());
    if (queue == nullptr) {
      note_wait(caller, true);
      journal.answer(caller, queue_deleted());
      return true;
    }
    const std::optional<Search::Outcome> outcome = search.step(context, queue->backlog());
    if (outcome) {
      note_wait(caller, true);
      answer(caller, consuming.eject(*queue, *outcome));
    }
    return outcome.has_value();
  }

  void step_peek(CallerId caller, std::optional<storage::ReadResult> result) {
    journal.depend_on_everything();
    Peek& peek = peeks.at(caller);
    if (const Queue* queue = catalog.find_queue(peek.queue()); queue == nullptr) {
      journal.answer(caller, queue_deleted());
    } else if (auto page = peek.step(context, queue->backlog(), std::move(result))) {
      journal.answer(caller, std::move(*page));
    } else {
      return;
    }
    peeks.erase(caller);
  }

  /// Does all that is due, and the commands that no longer wait for a read.
  void catch_up() {
    take_turns();
    while (const auto kept = postponed.take_ready()) {
      note_wait(kept->caller, true);
      run(kept->caller, kept->command);
      take_turns();
    }
    const std::size_t searches = ejections.size();
    for (auto next = ejections.begin(); next != ejections.end();) {
      next = step_ejection(next->first, next->second) ? ejections.erase(next) : std::next(next);
    }
    if (ejections.size() != searches) {
      take_turns();
    }
  }

  void take_turns() {
    breakers.catch_up();
    context.agenda.catch_up(context.now.time, journal);
    while (const auto id = context.agenda.next()) {
      journal.start_command();
      if (Queue* queue = catalog.find_queue(*id)) {
        queue->expire();
        consuming.finish_moves(*queue);
        queue->take_turn();
      } else if (Backlog* left = catalog.find_backlog(*id); left != nullptr && left->sweep()) {
        catalog.forget_backlog(*id);
      }
    }
  }

  /// When the windows of all queues together pass their budget, idle queues give theirs up, and if
  /// that is not enough, so do the rest.
  void shrink_windows() {
    const std::size_t budget = context.budgets.reference_bytes;
    if (context.persistent.bytes() > shrink_above) {
      for (const bool busy : {false, true}) {
        for (auto& [name, queue] : catalog.queues()) {
          if (queue.consumers().anybody_waits() == busy &&
              context.persistent.bytes() > budget / 2) {
            queue.backlog().shrink(0, busy);
          }
        }
      }
      shrink_above = std::numeric_limits<std::size_t>::max();
    }
    // What is leased or uncommitted cannot go, so the next try waits for more to have come.
    shrink_above =
        std::min(shrink_above, std::max(budget, context.persistent.bytes() + (budget / 4)));
  }

  Context context;
  Journal& journal = context.journal;
  Breakers breakers{context};
  Catalog catalog{context, breakers};
  Admin admin{context, catalog, breakers};
  Postponed postponed{context, catalog};
  Producers producers{context};
  Intake intake{context, catalog, producers};
  Consuming consuming{context, catalog};
  std::map<CallerId, Peek> peeks;
  /// Searches for messages to dead-letter.
  std::map<CallerId, Search> ejections;
  std::vector<Wait> waits;
  std::minstd_rand random;
  std::size_t shrink_above;
};

storage::Range Core::range_to_load() {
  return keys::read_at_start();
}

Core::Core(const Budgets& budgets, std::uint64_t epoch, const std::vector<storage::Record>& records,
           Now now)
    : parts_(std::make_unique<Parts>(budgets, epoch, now)) {
  for (const storage::Record& record : records) {
    if (const keys::Kind kind = keys::kind_of(record.key);
        kind == keys::Kind::producer || kind == keys::Kind::evictions) {
      parts_->producers.restore(record);
    } else if (kind == keys::Kind::circuit) {
      parts_->breakers.restore(record);
    } else {
      parts_->catalog.restore(record);
    }
  }
}

Core::~Core() = default;

void Core::apply(CallerId caller, const Command& command, Now now) {
  Parts& parts = *parts_;
  // A command meets the state of its own time: leases that ran out before it have ended.
  parts.context.now = now;
  parts.catch_up();
  if (parts.postponed.keep(caller, command)) {
    parts.note_wait(caller, false);
  } else {
    parts.run(caller, command);
  }
}

void Core::finish_read(ReadId id, storage::ReadResult result) {
  std::visit([&](const auto& purpose) { parts_->finish(purpose, std::move(result)); },
             parts_->journal.finish_read(id));
}

Effects Core::advance(Now now) {
  Parts& parts = *parts_;
  parts.context.now = now;
  parts.catch_up();
  parts.shrink_windows();
  parts.context.chunks.tidy();
  const Time next_expiry = parts.producers.expire();
  return {parts.journal.take_answers(), parts.journal.take_reads(),
          std::exchange(parts.context.log, {}),
          std::min({next_expiry, parts.breakers.next_timer(), parts.context.agenda.next_timer()}),
          std::exchange(parts.waits, {})};
}

std::optional<storage::Batch> Core::take_batch() {
  Parts& parts = *parts_;
  if (!parts.journal.touched()) {
    return std::nullopt;
  }
  storage::Batch& batch = parts.journal.batch();
  parts.context.chunks.write_changes(batch);
  for (const QueueId queue : std::exchange(parts.context.changed, {})) {
    parts.catalog.find_backlog(queue)->write_changes(batch);
    parts.context.agenda.wake_after(queue, parts.journal.open());
  }
  parts.producers.write_changes(batch);
  return parts.journal.seal();
}

bool Core::batch_is_large() const {
  return parts_->context.chunks.unwritten_bytes() >= parts_->context.budgets.chunk_bytes;
}

void Core::committed() {
  parts_->journal.committed();
}

void Core::set_space_low(bool low) {
  parts_->context.space_low = low;
}

Usage Core::usage() const {
  const Context& context = parts_->context;
  return {context.transient.bytes(), context.temporary.bytes(), context.chunks.uncommitted_bytes(),
          context.chunks.cache_bytes(), context.persistent.bytes()};
}

void Core::set_allowance(const Usage& most) {
  Budgets& budgets = parts_->context.budgets;
  budgets.transient_bytes = most.transient_bytes;
  budgets.all_temporary_bytes = most.all_temporary_bytes;
  budgets.uncommitted_bytes = most.uncommitted_bytes;
  budgets.cache_bytes = most.cache_bytes;
  budgets.reference_bytes = most.reference_bytes;
}

std::uint64_t Core::transient_messages() const {
  std::uint64_t count = 0;
  for (const auto& [name, queue] : parts_->catalog.queues()) {
    count += queue.persistent() ? 0 : queue.backlog().messages();
  }
  return count;
}

}  // namespace weir::core
