#include "broker/grpc/responses.h"

#include <cstdint>
#include <utility>

#include "broker/core/id_text.h"
#include "proto/wire/fields.h"
#include "proto/wire/time.h"

namespace weir::rpc {
namespace {

using core::IdText;
using wire::put_bytes;

// Each pair is written by the same code.
static_assert(int{v1::PublishBatchResponse::kResultsFieldNumber} ==
              v1::TransactResponse::kPublishedFieldNumber);
static_assert(int{v1::SettleResult::kPublishedFieldNumber} ==
              v1::SettleResponse::kPublishedFieldNumber);
static_assert(int{v1::TransactResponse::kRevisionFieldNumber} ==
              v1::WriteEntryResponse::kRevisionFieldNumber);
static_assert(int{v1::SettleResult::kRevisionFieldNumber} ==
              v1::SettleResponse::kRevisionFieldNumber);

std::string encode_sighting(const core::Sighting& sighting) {
  v1::Delivery fields;
  fields.set_state(sighting.state);
  if (sighting.ready != core::never) {
    *fields.mutable_ready_time() = wire::to_proto(sighting.ready);
  }
  if (sighting.expires != core::never) {
    *fields.mutable_expire_time() = wire::to_proto(sighting.expires);
  }
  return fields.SerializeAsString();
}

/// Appends a `v1::PublishResult` as that field.
void put_accepted(std::string& frame, int field, std::string_view id, bool duplicate) {
  constexpr std::size_t flag_bytes = 2;
  wire::start_nested(frame, field, v1::PublishResult::kIdFieldNumber, id,
                     duplicate ? flag_bytes : 0);
  if (duplicate) {
    wire::Writer(frame).add_bool(v1::PublishResult::kDuplicateFieldNumber, true);
  }
}

/// The fields of a `v1::Delivery` other than its message. Neighbours in a frame mostly differ only
/// in their ids and the ends of their receipts, so those are patched and the rest is kept.
class Envelope {
 public:
  /// Valid until the next call.
  std::string_view of(const core::Delivery& delivery) {
    const std::string_view id = ids_.of(delivery.chunk->id(delivery.slot));
    const core::Receipt& receipt = delivery.receipt;
    if (last_ != nullptr && last_->chunk == delivery.chunk && last_->history == delivery.history &&
        last_->receipt.reference == receipt.reference && receipt.turn != 0 &&
        last_->receipt.turn == receipt.turn) {
      id.copy(bytes_.data() + wire::field_size(0), id.size());
      core::EncodedReceipt::set_entry(bytes_.data() + bytes_.size(), receipt);
    } else {
      encode(delivery, id);
    }
    last_ = &delivery;
    return bytes_;
  }

 private:
  /// The id comes first and the receipt last.
  void encode(const core::Delivery& delivery, std::string_view id) {
    using Fields = v1::Delivery;
    const auto& history =
        delivery.history ? *delivery.history : stored::History::default_instance();
    bytes_.clear();
    wire::Writer writer(bytes_);
    put_bytes(writer, Fields::kIdFieldNumber, id);
    writer.add_uint32(Fields::kAttemptFieldNumber, history.attempts() + 1);
    put_bytes(writer, Fields::kPublishTimeFieldNumber,
              wire::to_proto(delivery.chunk->published()).SerializeAsString());
    if (history.has_last_error()) {
      put_bytes(writer, Fields::kLastErrorFieldNumber, history.last_error().SerializeAsString());
    }
    if (history.has_dead_letter()) {
      put_bytes(writer, Fields::kDeadLetterFieldNumber, history.dead_letter().SerializeAsString());
    }
    if (delivery.receipt.turn != 0) {
      put_bytes(writer, Fields::kReceiptFieldNumber,
                core::EncodedReceipt(delivery.receipt).bytes());
    }
  }

  IdText ids_;
  const core::Delivery* last_ = nullptr;
  std::string bytes_;
};

Encoded encode_deliveries(const core::Delivered& delivered, int field,
                          std::string_view before = {}) {
  // Below this, a copy costs less than a slice of its own.
  constexpr std::size_t least_loan_bytes = 16 * wire::kib;
  const auto is_lent = [](std::string_view message) { return message.size() >= least_loan_bytes; };
  std::size_t own_bytes = delivered.wire_bytes;
  for (const core::Delivery& delivery : delivered.deliveries) {
    const std::string_view message = delivery.chunk->message(delivery.slot);
    own_bytes -= is_lent(message) ? message.size() : 0;
  }
  Encoded frame;
  frame.bytes.reserve(before.size() + own_bytes);
  frame.bytes.append(before);
  Envelope envelope;
  auto chunk = delivered.chunks.begin();
  auto sighting = delivered.sightings.begin();
  std::string peeked;
  for (const core::Delivery& delivery : delivered.deliveries) {
    chunk += chunk->get() == delivery.chunk ? 0 : 1;
    const std::string_view message = delivery.chunk->message(delivery.slot);
    std::string_view rest = envelope.of(delivery);
    if (sighting != delivered.sightings.end()) {
      rest = peeked.assign(rest).append(encode_sighting(*sighting++));
    }
    wire::put_nested_heads(frame.bytes, field, v1::Delivery::kMessageFieldNumber, message.size(),
                           rest.size());
    if (is_lent(message)) {
      frame.loans.push_back({frame.bytes.size(), message, *chunk});
    } else {
      frame.bytes.append(message);
    }
    frame.bytes.append(rest);
  }
  return frame;
}

/// A result whose only field is `error`, under the number that its type gives it.
template <typename ItemResult>
std::string failed_item(const v1::Error& error) {
  ItemResult result;
  *result.mutable_error() = error;
  return result.SerializeAsString();
}

std::string one_field(int field, std::string_view value) {
  std::string frame;
  wire::Writer writer(frame);
  put_bytes(writer, field, value);
  return frame;
}

}  // namespace

std::size_t Encoded::size() const {
  std::size_t size = bytes.size();
  for (const Loan& loan : loans) {
    size += loan.message.size();
  }
  return size;
}

Result<Encoded> encode_publish(const core::Reply& reply) {
  const core::Published::Run& only = std::get<core::Published>(reply).runs.front();
  return only.first.map([&](core::MessageId id) {
    v1::PublishResponse response;
    response.set_id(std::string(IdText().of(id)));
    response.set_duplicate(only.duplicate);
    return Encoded{response.SerializeAsString()};
  });
}

Result<Encoded> encode_publish_batch(const core::Reply& reply) {
  constexpr int results = v1::PublishBatchResponse::kResultsFieldNumber;
  std::string frame;
  IdText ids;
  const auto& [runs, revision] = std::get<core::Published>(reply);
  for (const auto& [count, first, duplicate] : runs) {
    const std::string refusal =
        first ? "" : one_field(results, failed_item<v1::PublishResult>(first.error()));
    for (std::uint32_t i = 0; i < count; ++i) {
      if (first) {
        put_accepted(frame, results, ids.of(*first + i), duplicate);
      } else {
        frame += refusal;
      }
    }
  }
  if (revision != 0) {
    wire::Writer(frame).add_uint64(v1::TransactResponse::kRevisionFieldNumber, revision);
  }
  return Encoded{std::move(frame)};
}

Result<Encoded> encode_settle(const core::Reply& reply) {
  const auto& [count, refusals, publications, revisions] = std::get<core::Settled>(reply);
  if (!refusals.empty()) {
    return tl::unexpected(refusals.front().error);
  }
  Encoded frame;
  IdText ids;
  for (const auto& [index, accepted] : publications) {
    put_accepted(frame.bytes, v1::SettleResponse::kPublishedFieldNumber, ids.of(accepted.id),
                 accepted.duplicate);
  }
  for (const auto& [index, revision] : revisions) {
    wire::Writer(frame.bytes).add_uint64(v1::SettleResponse::kRevisionFieldNumber, revision);
  }
  return frame;
}

Result<Encoded> encode_settle_batch(const core::Reply& reply) {
  constexpr int results = v1::SettleBatchResponse::kResultsFieldNumber;
  const auto& [count, refusals, publications, revisions] = std::get<core::Settled>(reply);
  std::string frame;
  wire::Writer writer(frame);
  auto refusal = refusals.begin();
  auto publication = publications.begin();
  auto revision = revisions.begin();
  IdText ids;
  std::string result;
  for (std::uint32_t i = 0; i < count; ++i) {
    result.clear();
    if (refusal != refusals.end() && refusal->index == i) {
      result = failed_item<v1::SettleResult>(refusal++->error);
    }
    for (; publication != publications.end() && publication->index == i; ++publication) {
      const auto& [id, duplicate] = publication->accepted;
      put_accepted(result, v1::SettleResult::kPublishedFieldNumber, ids.of(id), duplicate);
    }
    if (revision != revisions.end() && revision->first == i) {
      wire::Writer(result).add_uint64(v1::SettleResult::kRevisionFieldNumber, revision++->second);
    }
    put_bytes(writer, results, result);
  }
  return Encoded{std::move(frame)};
}

Result<Encoded> encode_receive(const core::Reply& reply) {
  return encode_deliveries(std::get<core::Delivered>(reply),
                           v1::ReceiveResponse::kDeliveriesFieldNumber);
}

Result<Encoded> encode_peek(const core::Reply& reply) {
  const auto& page = std::get<core::Delivered>(reply);
  Encoded frame = encode_deliveries(page, v1::PeekResponse::kMessagesFieldNumber);
  frame.bytes += one_field(v1::PeekResponse::kNextPageTokenFieldNumber, page.next_page_token);
  return frame;
}

Result<Encoded> encode_subscribe(const core::Reply& reply) {
  using Fields = v1::SubscribeResponse;
  if (const auto* delivered = std::get_if<core::Delivered>(&reply)) {
    // These go first, so that a reader can take the deliveries in one go.
    v1::SubscribeResponse batches;
    for (const auto& [size, partial] : delivered->batches) {
      v1::Batch& batch = *batches.add_batches();
      batch.set_size(size);
      batch.set_partial(partial);
    }
    return encode_deliveries(*delivered, Fields::kDeliveriesFieldNumber,
                             batches.SerializeAsString());
  }
  if (std::holds_alternative<core::Settled>(reply)) {
    return Encoded{one_field(Fields::kSettledFieldNumber, encode_settle_batch(reply)->bytes)};
  }
  v1::SubscribeResponse response;
  if (const auto* dropped = std::get_if<core::Dropped>(&reply)) {
    response.set_dropped(dropped->count);
  } else if (const auto* demand = std::get_if<core::Demand>(&reply)) {
    response.set_demand(demand->count);
  } else if (const auto* breaker = std::get_if<v1::Breaker>(&reply)) {
    *response.mutable_breaker() = *breaker;
  } else {
    *response.mutable_subscribed() = std::get<v1::Subscribed>(reply);
  }
  return Encoded{response.SerializeAsString()};
}

Result<Encoded> encode_ask(const core::Reply& reply) {
  const auto& replied = std::get<core::Replied>(reply);
  v1::AskResponse rest;
  rest.mutable_repliers()->Add(replied.repliers.begin(), replied.repliers.end());
  rest.set_reached(replied.reached);
  rest.set_dropped(replied.dropped);
  return encode_deliveries(replied.replies, v1::AskResponse::kRepliesFieldNumber,
                           rest.SerializeAsString());
}

Result<Encoded> encode_entry(const core::Reply& reply) {
  const auto& [entry, large_value] = std::get<core::Found>(reply);
  Encoded frame{entry.SerializeAsString()};
  if (wire::Writer writer(frame.bytes); large_value) {
    put_bytes(writer, v1::Entry::kValueFieldNumber, *large_value);
  }
  return frame;
}

Result<Encoded> encode_watch(const core::Reply& reply) {
  const auto* changed = std::get_if<core::Changed>(&reply);
  if (changed == nullptr) {
    return encode_proto(reply);
  }
  v1::WatchResponse response;
  for (const v1::Change& change : *changed->changes) {
    if (!changed->has(change)) {
      continue;
    }
    v1::Change& told = *response.add_changes();
    if (!changed->keys_only) {
      told = change;
      continue;
    }
    const v1::Entry& entry = change.entry();
    told.set_kind(change.kind());
    told.mutable_entry()->set_key(entry.key());
    told.mutable_entry()->set_revision(entry.revision());
    told.mutable_entry()->set_size(entry.size());
    if (entry.has_expire_time()) {
      *told.mutable_entry()->mutable_expire_time() = entry.expire_time();
    }
  }
  return Encoded{response.SerializeAsString()};
}

void append_answer(Encoded& frame, std::uint64_t id, int field, Result<Encoded> response) {
  using Answer = v1::MultiplexResponse::Answer;
  Encoded body = response ? std::move(*response) : Encoded{response.error().SerializeAsString()};
  std::string id_field;
  wire::Writer(id_field).add_uint64(Answer::kIdFieldNumber, id);
  wire::put_nested_heads(frame.bytes, v1::MultiplexResponse::kAnswersFieldNumber,
                         response ? field : Answer::kErrorFieldNumber, body.size(),
                         id_field.size());
  for (Encoded::Loan& loan : body.loans) {
    loan.at += frame.bytes.size();
    frame.loans.push_back(std::move(loan));
  }
  frame.bytes.append(body.bytes).append(id_field);
}

Result<Encoded> encode_proto(const core::Reply& reply) {
  return Encoded{std::get<core::Response>(reply)->SerializeAsString()};
}

}  // namespace weir::rpc
