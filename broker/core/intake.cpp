#include "broker/core/intake.h"

#include <algorithm>
#include <utility>

#include "broker/core/admission.h"
#include "broker/core/settings.h"
#include "proto/wire/text.h"

namespace weir::core {

using wire::quote;

Intake::Intake(Context& context, Catalog& catalog, Producers& producers, Originals& originals,
               Replies& replies)
    : context_(context),
      catalog_(catalog),
      producers_(producers),
      originals_(originals),
      replies_(replies),
      next_id_{context.epoch, 0} {
  auto history = std::make_shared<stored::History>();
  history->set_request(true);
  request_history_ = std::move(history);
}

Result<Published> Intake::publish(const Publish& command) {
  aim(command.destination, command.kind);
  const auto count = static_cast<std::uint32_t>(command.messages.size());

  Result<Producer*> producer = nullptr;
  // Transactions keep their numbers under the empty name.
  if (command.producer && !name_.empty()) {
    producer = producers_.use(name_, *command.producer, static_cast<bool>(destination_));
  }
  if (!producer) {
    if (producer.error().reason() == v1::INVALID_REQUEST) {
      return pass_on(producer);
    }
    return Published{{{count, pass_on(producer)}}};
  }

  Published published;
  for (std::uint32_t i = 0; i < count; ++i) {
    const std::string_view encoded = command.messages[i];
    remaining_ = count - i;
    if (*producer == nullptr) {
      published.add(take(encoded));
    } else if (const std::uint64_t sequence = command.producer->sequence() + i;
               sequence <= (*producer)->next()) {
      published.add(take_in_sequence(encoded, **producer, sequence));
    } else {
      published.runs.push_back({count - i, out_of_sequence((*producer)->next())});
      break;
    }
  }
  if (seal() && *producer != nullptr) {
    producers_.change(**producer);
  }
  return published;
}

Result<Destination> Intake::destination(std::string_view name) const {
  if (const Destination found = catalog_.find_destination(name)) {
    return found;
  }
  return Catalog::not_found("queue or topic", name);
}

std::size_t Intake::reach(const Publication& request) {
  aim(request.destination, Publish::Kind::request);
  return read(request.message) ? targets_.size() : 0;
}

void Intake::aim(std::string_view name, Publish::Kind kind) {
  name_ = name;
  destination_ = catalog_.find_destination(name);
  destination_.dedup.by_content = destination_.dedup.by_content && kind == Publish::Kind::plain;
  requesting_ = kind == Publish::Kind::request;
  replying_ = !destination_ && name.starts_with(wire::reply_prefix);
  replier_ = {};
  remaining_ = 0;
}

Result<Accepted> Intake::take_in_sequence(std::string_view encoded, Producer& producer,
                                          std::uint64_t sequence) {
  if (sequence == producer.next()) {
    Result<Accepted> accepted = take(encoded);
    if (accepted) {
      producer.accept_next(*accepted);
    } else if (!accepted.error().retryable()) {
      producer.refuse_next();
    }
    return accepted;
  }
  Result<Accepted> earlier = producer.answer_to(sequence);
  // Refusals are not stored. The cause is most likely still there to be found.
  if (!earlier && earlier.error().reason() == v1::REFUSED_EARLIER) {
    if (const Result<> checked = read(encoded).and_then([this] { return check_room(); });
        !checked && !checked.error().retryable()) {
      return pass_on(checked);
    }
  }
  return earlier;
}

Result<Accepted> Intake::take(std::string_view encoded) {
  if (const Result<> well_formed = read(encoded); !well_formed) {
    return pass_on(well_formed);
  }
  if (const Result<> room = check_room(); !room) {
    return pass_on(room);
  }
  return gather(encoded);
}

Result<bool> Intake::rehearse(std::span<const Publication> publications,
                              std::span<const Leaving> leaving) {
  for (const auto& [queue, size] : leaving) {
    planned_[queue->id()].net += {-1, -std::int64_t{size}};
    planned_transient_bytes_ -= queue->persistent() || queue->temporary() ? 0 : size;
  }
  Result<> verdict;
  bool stores = false;
  // They go in at once, so no budget can push back between them.
  constexpr std::size_t most_copies = 1'000'000;
  std::size_t copies = 0;
  for (const auto& [name, encoded] : publications) {
    aim(name);
    Result<> planned = read(encoded).and_then([&] { return plan(!leaving.empty()); });
    stores = stores || std::ranges::any_of(targets_, &Queue::persistent) ||
             (!original_ && !dedup_key_.empty() && destination_.dedup.persistent);
    copies += targets_.size();
    if (copies > most_copies) {
      planned =
          refuse(v1::FRAME_TOO_LARGE,
                 "the transaction's topics would make more than {} copies; split it", most_copies);
    }
    if (!planned) {
      verdict = std::move(planned);
      // A lasting refusal goes first, or the caller would wait for room in vain.
      if (!verdict.error().retryable()) {
        break;
      }
    }
  }
  planned_.clear();
  planned_transient_bytes_ = 0;
  return verdict.map([stores] { return stores; });
}

Result<> Intake::plan(bool acking) {
  Result<> room = check_room(acking);
  bool transient = false;
  for (const Queue* queue : targets_) {
    Planned& planned = planned_[queue->id()];
    planned.net += {1, size_};
    if (Result<> fits = check_fits_at_all(*queue, planned.coming += {1, size_});
        !fits && (room || room.error().retryable())) {
      return fits;
    }
    transient = transient || (!queue->persistent() && !queue->temporary());
  }
  planned_transient_bytes_ += transient ? size_ : 0;
  return room;
}

Accepted Intake::take_rehearsed(const Publication& publication, std::string_view replier) {
  aim(publication.destination);
  replier_ = replier;
  ensure(read(publication.message));
  return gather(publication.message);
}

Result<> Intake::read(std::string_view encoded) {
  targets_.clear();
  dedup_key_.clear();
  original_.reset();
  if (Result<> parsed = wire::parse_message(encoded, view_); !parsed) {
    return parsed;
  }
  if (view_.due_time && *view_.due_time > context_.now.wall + Duration(wire::max_wait)) {
    return refuse(v1::INVALID_MESSAGE, "due_time is more than {} years away",
                  wire::max_wait.count());
  }
  size_ = static_cast<std::uint32_t>(view_.size());
  if (destination_ && destination_.dedup.applies(view_.dedup_id)) {
    dedup_key_ = destination_.dedup.key(view_.dedup_id, view_.body);
    original_ = originals_.find(dedup_key_);
  }
  return original_ || replying_ ? Result<>() : route();
}

Result<> Intake::route() {
  if (destination_.queue != nullptr) {
    targets_.assign(1, destination_.queue);
    return {};
  }
  Topic* topic = destination_.topic;
  if (topic == nullptr) {
    return Catalog::not_found("queue or topic", name_);
  }
  topic->match(view_, targets_);
  if (!std::ranges::all_of(targets_, &Queue::temporary)) {
    return {};
  }
  const v1::TopicSettings& settings = topic->settings();
  if (settings.unrouted() == v1::TopicSettings::DROP ||
      (!targets_.empty() && !topic->has_lasting_bindings())) {
    return {};
  }
  if (!settings.has_unrouted_queue()) {
    return refuse(v1::UNROUTED,
                  "no binding of topic {} matches routing key {} and the message's headers; bind "
                  "a queue that takes it",
                  quote(name_), quote(view_.routing_key));
  }
  Queue* fallback = catalog_.find_queue(settings.unrouted_queue());
  if (fallback == nullptr) {
    return refuse(v1::UNROUTED,
                  "no binding of topic {} matches, and its unrouted_queue {} has been deleted; "
                  "create that again",
                  quote(name_), quote(settings.unrouted_queue()));
  }
  targets_.push_back(fallback);
  return {};
}

Result<> Intake::check_room(bool acking) const {
  Result<> verdict;
  bool transient = false;
  bool persistent = false;
  for (const Queue* queue : targets_) {
    if (queue->temporary()) {
      continue;
    }
    const auto planned = planned_.empty() ? planned_.end() : planned_.find(queue->id());
    if (Result<> room = check_admission(*queue, view_, size_, shares_.of(*queue),
                                        planned == planned_.end() ? Amount() : planned->second.net);
        !room) {
      // A lasting refusal goes first, or the publisher would wait for room in vain.
      if (!room.error().retryable()) {
        return room;
      }
      verdict = std::move(room);
    }
    persistent = persistent || queue->persistent();
    transient = transient || !queue->persistent();
  }
  if (!original_ && !persistent && !transient && size_ > default_max_message_bytes) {
    return refuse(v1::MESSAGE_TOO_LARGE,
                  "the message is {} bytes, and the limit is {} for a reply or a listener; only a "
                  "lasting queue's max_message_bytes can raise it",
                  size_, default_max_message_bytes);
  }
  if (const std::int64_t growth = planned_transient_bytes_ + size_;
      transient && (!acking || growth > 0) &&
      !has_transient_room(context_, transient_bytes_, growth)) {
    return transient_full();
  }
  persistent = persistent || (!original_ && !dedup_key_.empty() && destination_.dedup.persistent);
  if (persistent) {
    if (Result<> disk = check_disk(context_, shares_.persistent_bytes(), acking); !disk) {
      return disk;
    }
  }
  return verdict;
}

Accepted Intake::gather(std::string_view encoded) {
  if (original_) {
    if (destination_.queue != nullptr) {
      destination_.queue->meters().duplicates.add(context_.now.time);
    }
    return {*original_, true};
  }
  const Budgets& budgets = context_.budgets;
  if (bytes_ + encoded.size() > budgets.chunk_bytes || messages_.size() == budgets.chunk_messages ||
      shares_.most_references() >= budgets.chunk_references) {
    seal_chunk();
  }
  const auto slot = static_cast<std::uint16_t>(messages_.size());
  // Exact for a queue's messages of one size, and so worth guessing for it alone.
  const std::size_t expected = slot != 0 || destination_.queue == nullptr
                                   ? 0
                                   : std::min({remaining_, budgets.chunk_messages,
                                               1 + (budgets.chunk_bytes / (encoded.size() + 1))});
  bool counted = false;
  for (Queue* queue : targets_) {
    Entry& entry =
        shares_.add(*queue, placement_in(*queue, view_, context_.now), size_, slot, expected);
    if (requesting_) {
      entry.history = request_history_;
      // A queue's delay does not put off the timeout.
      entry.expires = std::min(entry.expires, context_.now.time + *view_.ttl);
    }
    if (!queue->persistent() && !queue->temporary()) {
      transient_bytes_ += sizeof(Entry) + (std::exchange(counted, true) ? 0 : size_);
    }
  }
  // A message that goes nowhere still has an id, and so a slot.
  messages_.push_back(targets_.empty() ? "" : encoded);
  bytes_ += messages_.back().size();
  const MessageId id = next_id_ + slot;
  if (replying_) {
    replies_.take(name_, id, encoded, replier_);
  }
  if (!dedup_key_.empty()) {
    originals_.record(std::move(dedup_key_), id, destination_.dedup);
    stored_any_ = stored_any_ || destination_.dedup.persistent;
  }
  return {id, false};
}

bool Intake::seal() {
  seal_chunk();
  return std::exchange(stored_any_, false);
}

void Intake::seal_chunk() {
  const MessageId first = std::exchange(next_id_, next_id_ + messages_.size());
  if (!shares_.empty() &&
      shares_.hand_out(context_, Chunk::make(first, context_.now.wall, messages_))) {
    stored_any_ = true;
  }
  messages_.clear();
  bytes_ = 0;
  transient_bytes_ = 0;
}

}  // namespace weir::core
