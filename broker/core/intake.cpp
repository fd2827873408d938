#include "broker/core/intake.h"

#include <algorithm>
#include <utility>

#include "broker/core/settings.h"
#include "proto/wire/text.h"

namespace weir::core {
namespace {

using wire::quote;

void add_result(Published& published, Result<MessageId> result) {
  if (!published.runs.empty()) {
    Published::Run& last = published.runs.back();
    if (result ? last.first && *last.first + last.count == *result
               : !last.first && last.first.error().message() == result.error().message()) {
      ++last.count;
      return;
    }
  }
  published.runs.push_back({1, std::move(result)});
}

}  // namespace

Intake::Intake(Context& context, Catalog& catalog, Producers& producers)
    : context_(context), catalog_(catalog), producers_(producers), next_id_{context.epoch, 0} {}

Result<Published> Intake::publish(const Publish& command) {
  destination_ = command.destination;
  queue_ = catalog_.find_queue(destination_);
  topic_ = catalog_.find_topic(destination_);
  remaining_ = command.messages.size();
  stored_any_ = false;
  const auto count = static_cast<std::uint32_t>(command.messages.size());

  Result<Producer*> producer = nullptr;
  if (command.producer) {
    producer =
        producers_.use(destination_, *command.producer, queue_ != nullptr || topic_ != nullptr);
  }
  if (!producer) {
    if (producer.error().reason() == v1::INVALID_REQUEST) {
      return pass_on(producer);
    }
    return Published{{{count, pass_on(producer)}}};
  }

  Published published;
  for (std::uint32_t i = 0; i < count; ++i, --remaining_) {
    const std::string_view encoded = command.messages[i];
    if (*producer == nullptr) {
      add_result(published, take(encoded));
    } else if (const std::uint64_t sequence = command.producer->sequence() + i;
               sequence <= (*producer)->next()) {
      add_result(published, take_in_sequence(encoded, **producer, sequence));
    } else {
      published.runs.push_back({count - i, out_of_sequence((*producer)->next())});
      break;
    }
  }
  seal_chunk();
  if (*producer != nullptr && stored_any_) {
    producers_.change(**producer);
  }
  return published;
}

Result<MessageId> Intake::take_in_sequence(std::string_view encoded, Producer& producer,
                                           std::uint64_t sequence) {
  if (sequence == producer.next()) {
    Result<MessageId> id = take(encoded);
    if (id) {
      producer.accept_next(*id);
    } else if (!id.error().retryable()) {
      producer.refuse_next();
    }
    return id;
  }
  if (!producer.remembers(sequence)) {
    return refuse(v1::OUTCOME_UNKNOWN,
                  "the answer to this message is no longer known, and it was not stored again");
  }
  if (const auto id = producer.id_of(sequence)) {
    return *id;
  }
  // Refusals are not stored. The cause is most likely still there to be found.
  if (const Result<> checked = check(encoded); !checked && !checked.error().retryable()) {
    return pass_on(checked);
  }
  return refuse(v1::REFUSED_EARLIER,
                "this message was refused when it was first sent; publish it afresh");
}

Result<MessageId> Intake::take(std::string_view encoded) {
  if (bytes_ + encoded.size() > context_.budgets.chunk_bytes ||
      messages_.size() == context_.budgets.chunk_messages) {
    seal_chunk();
  }
  if (const Result<> checked = check(encoded); !checked) {
    return pass_on(checked);
  }
  const auto size = static_cast<std::uint32_t>(view_.size());
  bool counted = false;
  for (Queue* queue : targets_) {
    Share& share = shares_[queue->id()];
    if (share.queue == nullptr) {
      share.queue = queue;
      // Exact for a queue's messages of one size, and so worth guessing for it alone.
      share.entries.reserve(
          queue != queue_ ? 0
                          : std::min({remaining_, context_.budgets.chunk_messages,
                                      1 + (context_.budgets.chunk_bytes / (encoded.size() + 1))}));
    }
    share.entries.push_back({.size = size, .slot = static_cast<std::uint16_t>(messages_.size())});
    share.bytes += size;
    if (queue->persistent()) {
      persistent_entry_bytes_ += sizeof(Entry);
    } else if (!queue->temporary()) {
      transient_bytes_ += sizeof(Entry) + (std::exchange(counted, true) ? 0 : size);
    }
  }
  // A message that goes nowhere still has an id, and so a slot.
  messages_.push_back(targets_.empty() ? "" : encoded);
  bytes_ += messages_.back().size();
  return next_id_ + (messages_.size() - 1);
}

Result<> Intake::check(std::string_view encoded) {
  if (Result<> parsed = wire::parse_message(encoded, view_); !parsed) {
    return parsed;
  }
  if (Result<> routed = route(); !routed) {
    return routed;
  }
  return check_room(view_.size());
}

Result<> Intake::route() {
  if (queue_ != nullptr) {
    targets_.assign(1, queue_);
    return {};
  }
  if (topic_ == nullptr) {
    return Catalog::not_found("queue or topic", destination_);
  }
  topic_->match(view_, targets_);
  if (!std::ranges::all_of(targets_, &Queue::temporary)) {
    return {};
  }
  const v1::TopicSettings& settings = topic_->settings();
  if (settings.unrouted() == v1::TopicSettings::DROP ||
      (!targets_.empty() && !topic_->has_lasting_bindings())) {
    return {};
  }
  if (!settings.has_unrouted_queue()) {
    return refuse(v1::UNROUTED,
                  "no binding of topic {} matches routing key {} and the message's headers; bind "
                  "a queue that takes it",
                  quote(destination_), quote(view_.routing_key));
  }
  Queue* fallback = catalog_.find_queue(settings.unrouted_queue());
  if (fallback == nullptr) {
    return refuse(v1::UNROUTED,
                  "no binding of topic {} matches, and its unrouted_queue {} has been deleted; "
                  "create that again",
                  quote(destination_), quote(settings.unrouted_queue()));
  }
  targets_.push_back(fallback);
  return {};
}

Result<> Intake::check_room(std::uint64_t size) const {
  Result<> verdict;
  bool transient = false;
  bool persistent = false;
  for (const Queue* queue : targets_) {
    if (queue->temporary()) {
      continue;
    }
    const auto share = shares_.find(queue->id());
    Result<> room = share == shares_.end() ? queue->check_room(size, 0, 0)
                                           : queue->check_room(size, share->second.entries.size(),
                                                               share->second.bytes);
    // A lasting refusal goes first, or the publisher would wait for room in vain.
    if (!room && !room.error().retryable()) {
      return room;
    }
    if (!room) {
      verdict = std::move(room);
    }
    persistent = persistent || queue->persistent();
    transient = transient || !queue->persistent();
  }
  const Budgets& budgets = context_.budgets;
  if (!persistent && !transient && size > default_max_message_bytes) {
    return refuse(v1::MESSAGE_TOO_LARGE,
                  "the message is {} bytes, and the limit is {} unless it goes to a queue that has "
                  "raised max_message_bytes",
                  size, default_max_message_bytes);
  }
  // The first message always fits, or one larger than the budget would be retried for ever.
  if (const std::size_t held = context_.transient.bytes() + transient_bytes_;
      transient && held != 0 && held + size > budgets.transient_bytes) {
    return refuse(v1::TRANSIENT_FULL,
                  "transient queues have used up their {} bytes of memory; consume from them, or "
                  "use a persistent queue",
                  budgets.transient_bytes);
  }
  if (persistent && context_.space_low) {
    return refuse(v1::DISK_LOW, "the broker's disk is nearly full; consume messages or free space");
  }
  if (persistent &&
      context_.chunks.uncommitted_bytes() + persistent_entry_bytes_ > budgets.uncommitted_bytes) {
    return refuse(v1::DISK_BUSY, "the broker's disk is far behind its publishers; try again soon");
  }
  return verdict;
}

void Intake::seal_chunk() {
  const MessageId first = std::exchange(next_id_, next_id_ + messages_.size());
  if (!shares_.empty()) {
    const ChunkPtr chunk = Chunk::make(first, context_.now.wall, messages_);
    // It is stored before any queue gets it, so that the transient ones wait for the commit too.
    Chunks::Pin stored;
    if (std::ranges::any_of(shares_, [](auto& each) { return each.second.queue->persistent(); })) {
      stored = context_.chunks.store(chunk, persistent_entry_bytes_);
      stored_any_ = true;
    }
    for (auto& [id, share] : shares_) {
      const bool persistent = share.queue->persistent();
      share.queue->backlog().append({persistent ? context_.chunks.pin(stored->id) : Chunks::Pin(),
                                     persistent ? nullptr : chunk, std::move(share.entries),
                                     first});
    }
  }
  shares_.clear();
  messages_.clear();
  bytes_ = 0;
  transient_bytes_ = 0;
  persistent_entry_bytes_ = 0;
}

}  // namespace weir::core
