#include "broker/core/core.h"

#include <map>
#include <random>
#include <utility>

#include "broker/core/admin.h"
#include "broker/core/asking.h"
#include "broker/core/bucket_chores.h"
#include "broker/core/catalog.h"
#include "broker/core/consuming.h"
#include "broker/core/context.h"
#include "broker/core/errands.h"
#include "broker/core/intake.h"
#include "broker/core/keys.h"
#include "broker/core/peek.h"
#include "broker/core/postponed.h"
#include "broker/core/producers.h"
#include "broker/core/repacker.h"
#include "broker/core/timeline.h"
#include "broker/core/transactions.h"

namespace weir::core {

class Core::Parts {
 public:
  Parts(const Budgets& budgets, std::uint64_t epoch, Now now)
      : context(budgets, epoch, now), random(epoch) {}

  template <typename T>
  void answer(CallerId caller, Result<T> result) {
    journal.answer(caller,
                   told(result ? Reply(std::move(*result)) : Reply(std::move(result.error()))));
  }

  Reply told(Reply reply) {
    if (outcome) {
      *outcome = reply;
    }
    return reply;
  }

  void apply(CallerId caller, const Publish& command) { answer(caller, intake.publish(command)); }

  void apply(CallerId caller, const Transact& command) {
    answer(caller, transactions.transact(command));
  }

  void apply(CallerId caller, const Subscribe& command) {
    if (auto subscribed = consuming.subscribe(caller, command)) {
      // It must come before the first delivery, and a subscription is nothing that is stored.
      journal.answer_now(caller, told(std::move(*subscribed)));
    } else {
      journal.answer(caller, std::move(subscribed.error()));
    }
  }

  /// For a command that is answered elsewhere once it has started.
  void answer_if_refused(CallerId caller, Result<> started) {
    if (!started) {
      journal.answer(caller, std::move(started.error()));
    }
  }

  void apply(CallerId caller, const v1::ReceiveRequest& request) {
    answer_if_refused(caller, consuming.receive(caller, request));
  }

  void apply(CallerId caller, const Settle& command) {
    answer(caller, consuming.settle(caller, command));
  }

  void apply(CallerId caller, const Leave& command) {
    consuming.leave(caller, command);
    replies.leave(caller);
    buckets.watches().leave(caller);
  }

  void apply(CallerId caller, const Ask& command) {
    if (Result<MessageId> id = ask(caller, command, context, intake, replies); !id) {
      journal.answer(caller, told(std::move(id.error())));
    } else if (outcome) {
      *outcome = Published{{{1, *id}}};
    }
  }

  void apply(CallerId caller, const v1::GetEntryRequest& request) {
    answer(caller, entries.get(request));
  }

  void apply(CallerId caller, const v1::ListEntriesRequest& request) {
    answer_if_refused(caller, entries.list(caller, request));
  }

  void apply(CallerId caller, const v1::WatchRequest& request) {
    answer(caller, entries.watch(caller, request));
  }

  void apply(CallerId caller, const v1::PeekRequest& request) {
    if (!request.filter().id().empty()) {
      answer_if_refused(caller, errands.start(caller, request));
      return;
    }
    auto peek = catalog.queue(request.queue()).and_then([&](const Queue* queue) {
      return Peek::start(caller, queue->id(), request, context.now);
    });
    answer_if_refused(caller, std::move(peek).map([&](Peek started) {
      peeks.emplace(caller, std::move(started));
      step_peek(caller, std::nullopt);
    }));
  }

  template <typename Request>
  void apply(CallerId caller, const Request& request) {
    if constexpr (requires { errands.start(caller, request); }) {
      answer_if_refused(caller, errands.start(caller, request));
    } else {
      auto response = admin.apply(request);
      journal.depend_on_everything();
      answer(caller, std::move(response));
    }
  }

  void run(CallerId caller, const Command& command) {
    context.jitter = std::uniform_real_distribution<double>()(random);
    journal.start_command();
    if (context.budgets.tell_outcomes) {
      outcome = std::make_shared<Reply>();
      context.note(Applied{caller, outcome});
    }
    std::visit([&](const auto& each) { apply(caller, each); }, command);
  }

  /// For a lane, a reference, a group or expiries.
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

  void finish(const ForScan& purpose, const storage::ReadResult& result) {
    errands.take_page(purpose, result);
    repacker.take_page(purpose, result);
  }

  void finish(const ForRecords& purpose, storage::ReadResult result) {
    records.loaded(purpose, std::move(result));
    postponed.wake(purpose);
  }

  void finish(const ForBucket& purpose, storage::ReadResult result) {
    bucket_chores.take_page(purpose, std::move(result));
  }

  void finish(const ForEntries& purpose, const storage::ReadResult& result) {
    entries.take_page(purpose, result);
  }

  void finish(const ForSweep& /*purpose*/, const storage::ReadResult& result) {
    originals.swept(result);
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
      context.note(Waited{kept->caller, true});
      if (kept->refused) {
        // It may be the resend of something stored, which this reason leaves open.
        journal.answer(kept->caller,
                       wire::make_error(v1::STORAGE_UNAVAILABLE,
                                        "the broker's disk is far behind with "
                                        "reading dedup ids and buckets; try again soon"));
        continue;
      }
      run(kept->caller, kept->command);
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
        catalog.finish_moves(*queue);
        queue->take_turn();
      } else if (Backlog* left = catalog.find_backlog(*id); left != nullptr && left->sweep()) {
        repacker.forget(*id);
        catalog.forget_backlog(*id);
        originals.forget(*id);
      }
    }
  }

  /// When the windows of all queues together pass their budget, idle queues give theirs up, and if
  /// that is not enough, so do the rest.
  void shrink_windows() {
    const std::size_t budget = context.budgets.reference_bytes;
    // What is leased or uncommitted cannot go, so the next try waits for more to have come.
    unshrinkable = std::min(unshrinkable, context.persistent.bytes());
    if (context.persistent.bytes() > std::max(budget, unshrinkable + (budget / 4))) {
      for (const bool busy : {false, true}) {
        for (auto& [name, queue] : catalog.queues()) {
          if (queue.needs_head() == busy && context.persistent.bytes() > budget / 2) {
            queue.backlog().shrink(0, busy);
          }
        }
      }
      unshrinkable = context.persistent.bytes();
    }
  }

  Timeline timeline;
  Context context;
  Journal& journal = context.journal;
  Breakers breakers{context};
  Catalog catalog{context, breakers};
  Errands errands{context, catalog};
  Repacker repacker{context, catalog};
  Records records{context};
  Originals originals{context, records};
  Buckets buckets{context, catalog, records};
  BucketChores bucket_chores{context, buckets, records};
  Entries entries{context, buckets, records};
  Postponed postponed{context, catalog, records, entries};
  Producers producers{context};
  Replies replies{context};
  Intake intake{context, catalog, producers, originals, replies};
  Schedules schedules{context, intake};
  Admin admin{context, catalog, breakers, errands, buckets, schedules};
  Transactions transactions{context, catalog, producers, intake, entries};
  Consuming consuming{context, catalog, transactions};
  std::map<CallerId, Peek> peeks;
  /// That of the latest `Applied` event.
  std::shared_ptr<Reply> outcome;
  std::minstd_rand random;
  std::size_t unshrinkable = 0;
};

storage::Range Core::range_to_load() {
  return keys::read_at_start();
}

Core::Core(const Budgets& budgets, std::uint64_t epoch, const std::vector<storage::Record>& records,
           Now now)
    : parts_(std::make_unique<Parts>(budgets, epoch, now)) {
  for (const storage::Record& record : records) {
    switch (keys::kind_of(record.key)) {
      case keys::Kind::timeline:
        parts_->timeline.restore(record, now);
        parts_->context.now = parts_->timeline.own(now);
        break;
      case keys::Kind::producer:
      case keys::Kind::evictions:
        parts_->producers.restore(record);
        break;
      case keys::Kind::circuit:
        parts_->breakers.restore(record);
        break;
      case keys::Kind::job:
        parts_->errands.restore(record);
        break;
      case keys::Kind::originals:
        parts_->originals.restore(record);
        break;
      case keys::Kind::schedule:
        parts_->schedules.restore(record);
        break;
      case keys::Kind::bucket:
        parts_->buckets.restore(record);
        break;
      default:
        parts_->catalog.restore(record);
    }
  }
  for (const auto& [name, queue] : parts_->catalog.queues()) {
    parts_->repacker.note(queue.backlog());
  }
}

Core::~Core() = default;

void Core::apply(CallerId caller, const Command& command, Now now) {
  Parts& parts = *parts_;
  // A command meets the state of its own time: leases that ran out before it have ended.
  parts.context.now = parts.timeline.own(now);
  parts.catch_up();
  if (parts.postponed.keep(caller, command)) {
    parts.context.note(Waited{caller, false});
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
  parts.context.now = parts.timeline.own(now);
  Agenda& agenda = parts.context.agenda;
  agenda.start_round();
  parts.catch_up();
  const Time next_step = parts.errands.step();
  const Time next_tick = parts.schedules.step();
  // A peek would miss a message whose chunk went between its two reads.
  const Time next_repack = parts.peeks.empty() ? parts.repacker.step() : never;
  parts.catch_up();
  const Time next_chore = parts.bucket_chores.step();
  parts.shrink_windows();
  parts.context.chunks.tidy();
  parts.records.tidy();
  parts.catalog.resume_spills();
  const Time next_timer =
      std::min({next_step, next_tick, next_repack, next_chore, parts.replies.expire(),
                parts.producers.expire(), parts.originals.tidy(), parts.breakers.next_timer(),
                agenda.needs_another_round() ? parts.context.now.time : agenda.next_timer()});
  return {parts.journal.take_answers(), parts.journal.take_reads(),
          std::exchange(parts.context.log, {}), parts.timeline.callers(next_timer),
          std::exchange(parts.context.events, {})};
}

std::optional<storage::Batch> Core::take_batch() {
  Parts& parts = *parts_;
  if (!parts.journal.touched()) {
    return std::nullopt;
  }
  storage::Batch& batch = parts.journal.batch();
  const std::size_t erased_bytes = parts.context.chunks.write_changes(batch);
  parts.context.spilled_bytes -= std::min(parts.context.spilled_bytes, erased_bytes);
  for (const QueueId queue : std::exchange(parts.context.changed, {})) {
    Backlog& backlog = *parts.catalog.find_backlog(queue);
    backlog.write_changes(batch);
    parts.repacker.note(backlog);
    parts.context.agenda.wake_after(queue, parts.journal.open());
  }
  parts.timeline.write_changes(batch, parts.context.now);
  parts.producers.write_changes(batch);
  parts.originals.write_changes(batch);
  parts.buckets.write_changes(batch);
  parts.records.write_changes(batch);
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
  parts_->context.spilled_bytes = 0;
}

Usage Core::usage() const {
  const Context& context = parts_->context;
  const Records& records = parts_->records;
  return {context.transient.bytes(), context.temporary.bytes(),
          context.chunks.uncommitted_bytes() + records.uncommitted_bytes(),
          context.chunks.cache_bytes() + records.cache_bytes(), context.persistent.bytes()};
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
