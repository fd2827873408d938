// The part of `Consumers` that serves subscribers who take batches.

#include <algorithm>
#include <utility>

#include "broker/core/consumers.h"

namespace weir::core {

Consumers::Served Consumers::serve_batches(Consumer& consumer, std::uint64_t share,
                                           std::uint64_t& dropped) {
  Delivered frame;
  const std::uint32_t held = consumer.held;
  const std::uint64_t most = std::uint64_t{consumer.terms.prefetch} * consumer.terms.batch->size;
  frame.deliveries.reserve(std::min<std::uint64_t>({share, most, context_.budgets.chunk_messages}));
  while (consumer.held - held < share && open_batch(consumer) && fill_batch(frame, dropped)) {
    const bool empty = batcher_.size() == 0;
    close_batch(frame);
    if (empty) {
      break;
    }
  }
  leave_line(consumer);
  join_line(consumer);
  send(consumer, std::move(frame), dropped);
  return consumer.held == held ? Served::passed_over : Served::all_it_can_take;
}

bool Consumers::open_batch(Consumer& consumer) {
  const Breaker* breaker = consumer.breaker;
  if (!consumer.has_credit() ||
      (breaker != nullptr && !breaker->closed() && !breaker->wants_probe())) {
    return false;
  }
  const BatchTerms& terms = *consumer.terms.batch;
  std::optional<Batcher::Choice> choice = batcher_.choose(terms, consumer.held == 0);
  if (!choice) {
    return false;
  }
  // The rate limit is waited for, unless it could never allow the whole batch.
  if (const Time allowed = limiter_.next_allowance(context_.now.time, choice->size);
      allowed != never) {
    next_allowance_ = std::min(next_allowance_, allowed);
    return false;
  }
  // A group's batch then fills at the limit's pace, or it would be taken for incomplete.
  if (!terms.by_group) {
    choice->size = std::min(choice->size, allowance());
  }
  batcher_.open(terms, *choice);
  filling_ = &consumer;
  return true;
}

bool Consumers::fill_batch(Delivered& frame, std::uint64_t& dropped) {
  Consumer& consumer = *filling_;
  const std::uint32_t before = batcher_.size();
  const bool whole = batcher_.fill(allowance(), consumer.held == 0, [&](Located message) {
    while (!deliver(consumer, message, batcher_.turn(), frame)) {
      send(consumer, std::exchange(frame, {}), dropped);
    }
  });
  limiter_.spend(context_.now.time, batcher_.size() - before);
  if (batcher_.size() != 0 && consumer.breaker != nullptr && consumer.breaker->wants_probe()) {
    consumer.breaker->probe_sent(consumer, batcher_.turn());
  }
  return whole;
}

void Consumers::resume_batch(std::uint64_t& dropped) {
  if (filling_ == nullptr) {
    return;
  }
  Consumer& consumer = *filling_;
  const Breaker* breaker = consumer.breaker;
  const bool begun = batcher_.size() != 0;
  const bool allowed = breaker == nullptr || breaker->closed() ||
                       (begun && breaker->is_probe(batcher_.turn())) ||
                       (!begun && breaker->wants_probe() && consumer.terms.gathers());
  // A group's batch stays open through a pause, or it would be taken for incomplete.
  const bool paused = stopped_ && !consumer.terms.gathers();
  if (!allowed || paused || on_standby(consumer) || handing_over() ||
      (!begun && (on_hold() || !consumer.has_credit()))) {
    cut_batch_short();
  } else if (!on_hold()) {
    Delivered frame;
    if (fill_batch(frame, dropped)) {
      close_batch(frame);
    }
    leave_line(consumer);
    join_line(consumer);
    send(consumer, std::move(frame), dropped);
  }
}

void Consumers::close_batch(Delivered& frame) {
  const Consumer& consumer = *std::exchange(filling_, nullptr);
  if (const std::uint32_t size = batcher_.size(); size != 0) {
    frame.batches.push_back({size, size < consumer.terms.batch->size});
  }
  batcher_.close();
}

void Consumers::cut_batch_short() {
  Consumer& consumer = *filling_;
  Delivered frame;
  close_batch(frame);
  std::uint64_t dropped = 0;
  send(consumer, std::move(frame), dropped);
}

void Consumers::end_lease_in_batch(Consumer& holder, std::uint64_t turn, bool tell_breaker) {
  if (filling_ != nullptr && batcher_.turn() == turn) {
    cut_batch_short();
  }
  const auto found = holder.batches.find(turn);
  if (--found->second.held != 0) {
    return;
  }
  const Consumer::Batch batch = std::move(holder.batches.extract(found).mapped());
  if (!tell_breaker) {
    return;
  }
  if (batch.acked) {
    holder.breaker->succeeded(turn);
  } else if (batch.failure) {
    holder.breaker->failed(turn, *batch.failure);
  }
  holder.breaker->lease_ended(turn);
}

void Consumers::time_batches() {
  next_batch_ = std::exchange(next_allowance_, never);
  if (batchers_ == 0) {
    return;
  }
  const auto consider = [this](const Consumer* consumer) {
    const Time due = consumer->terms.batch ? batcher_.due(*consumer->terms.batch) : never;
    // One that is due waits for a read, a commit or an ack, each of which wakes the queue.
    next_batch_ = std::min(next_batch_, due > context_.now.time ? due : never);
  };
  std::ranges::for_each(line_, consider);
  for (const auto& [key, prober] : probers_) {
    consider(prober);
  }
}

}  // namespace weir::core
