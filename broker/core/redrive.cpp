#include <algorithm>
#include <utility>

#include "broker/core/admission.h"
#include "broker/core/errand.h"
#include "broker/core/limiter.h"
#include "broker/core/shares.h"
#include "proto/wire/text.h"

namespace weir::core {
namespace {

class Redrive final : public Errand {
 public:
  Redrive(Context& context, Catalog& catalog, Queue& queue, v1::Job& job)
      : context_(context), catalog_(catalog), queue_(queue), job_(job) {
    // Each slice of the period gets its share, so that the pace is even.
    constexpr Duration slice = std::chrono::milliseconds(100);
    if (const std::int64_t count = job.rate().count(); count != 0 && !is_dry_run(job)) {
      const Duration period = wire::from_proto(job.rate().period());
      const std::int64_t share = std::clamp<std::int64_t>(count * slice / period, 1, count);
      pace_.set_rate(share, (period * share + Duration(count - 1)) / count);
      limit_.set_rate(count, period);
    }
  }

  [[nodiscard]] Scan::Needs needs() const override {
    return {.holders = true, .payloads = true, .every_message = !is_dry_run(job_)};
  }

  Scan::Verdict visit(Located message) override {
    const auto& [reference, entry] = message;
    if (!entry.unheld()) {
      return skip(job_, held_by_consumer);
    }
    if (!entry.history || !entry.history->has_dead_letter()) {
      return skip(
          job_,
          "a message is not a dead letter; name the queue that holds them, such as NAME.dead");
    }
    const Result<Queue*> source = catalog_.lasting_queue(entry.history->dead_letter().source());
    const Result<> admitted = source.and_then([&](const Queue* target) {
      return wire::parse_message(reference.chunk()->message(entry.slot), view_).and_then([&] {
        return admit(message, *target);
      });
    });
    if (!admitted && !admitted.error().retryable()) {
      return skip(job_, admitted.error().message());
    }
    if (!is_dry_run(job_)) {
      if (must_wait(admitted)) {
        return Scan::Verdict::not_now;
      }
      move(message, **source);
    }
    job_.set_done(job_.done() + 1);
    return Scan::Verdict::go_on;
  }

  Time end_step() override {
    hand_out();
    return std::exchange(try_again_, never);
  }

  Reply outcome() override { return respond(job_); }

 private:
  /// `never` if a message may move now.
  [[nodiscard]] Time next_allowance() const {
    return std::min(pace_.next_allowance(context_.now.time),
                    limit_.next_allowance(context_.now.time));
  }

  [[nodiscard]] Result<> admit(Located message, const Queue& source) const {
    const Amount coming = shares_.of(source);
    // Even a source that drops its oldest is waited for: a rescue must not destroy other messages.
    Result<> room = check_admission(source, view_, message.entry.size, coming).and_then([&] {
      return check_bounds(source, message.entry.size, coming);
    });
    if (room && queue_.persistent() && !source.persistent() &&
        !has_transient_room(context_, coming.bytes, message.entry.size)) {
      room = transient_full();
    }
    // What fills the source may all be waiting for this message.
    if (!room && room.error().retryable() &&
        source.backlog().groups().is_held_for(group_named(view_.message_group), message.id())) {
      return {};
    }
    return room;
  }

  bool must_wait(const Result<>& room) {
    constexpr std::chrono::milliseconds look_for_room_every{100};
    const Time now = context_.now.time;
    try_again_ = room ? next_allowance() : now + look_for_room_every;
    if (!room) {
      skip_note_ = skip_note_.value_or(job_.note());
      job_.set_note(room.error().message());
    } else if (skip_note_) {
      job_.set_note(*std::exchange(skip_note_, std::nullopt));
    }
    return try_again_ != never;
  }

  void move(Located message, Queue& source) {
    const auto& [reference, entry] = message;
    const Placement placement = placement_in(source, view_, context_.now, false);
    const auto kept_position = source.backlog().groups().take_back(placement.group, message.id());
    if (reference.chunk() != chunk_ || kept_position) {
      hand_out();
      chunk_ = reference.chunk();
      stored_ = reference.same_chunk(context_.chunks).stored;
    }
    shares_.add(source, placement, entry.size, entry.slot).history = cleared(entry.history);
    pace_.spend(context_.now.time, 1);
    limit_.spend(context_.now.time, 1);
    queue_.discard(message, Moved::Cause::redriven);
    if (kept_position) {
      hand_out(kept_position);
    }
  }

  void hand_out(std::optional<std::uint64_t> position = {}) {
    if (chunk_) {
      shares_.hand_out(context_, std::exchange(chunk_, nullptr), std::move(stored_), position);
    }
  }

  /// Only its last error is left.
  HistoryPtr cleared(const HistoryPtr& history) {
    if (std::exchange(last_history_, history) != history) {
      auto fresh = history->has_last_error() ? std::make_shared<stored::History>() : nullptr;
      if (fresh) {
        *fresh->mutable_last_error() = history->last_error();
      }
      last_cleared_ = std::move(fresh);
    }
    return last_cleared_;
  }

  Context& context_;
  Catalog& catalog_;
  Queue& queue_;
  v1::Job& job_;
  Limiter pace_;
  /// The slices need not divide the period, and then the last would overshoot.
  Limiter limit_;
  Time try_again_ = never;
  /// Set while the job's note says what it waits for.
  std::optional<std::string> skip_note_;

  wire::MessageView view_;
  HistoryPtr last_history_;
  HistoryPtr last_cleared_;
  /// The messages of one chunk that have left the queue, and have yet to be appended.
  ChunkPtr chunk_;
  Chunks::Pin stored_;
  Shares shares_;
};

}  // namespace

std::unique_ptr<Errand> errand_to_redrive(Context& context, Catalog& catalog, Queue& queue,
                                          v1::Job& job) {
  return std::make_unique<Redrive>(context, catalog, queue, job);
}

}  // namespace weir::core
