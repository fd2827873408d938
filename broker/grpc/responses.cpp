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

/// The fields of a `v1::Delivery` other than its message. Neighbours in a frame mostly differ only
/// in their ids and the ends of their receipts, so those are patched and the rest is kept.
class Envelope {
 public:
  /// Valid until the next call.
  std::string_view of(const core::Delivery& delivery) {
    const std::string_view id = ids_.of(delivery.chunk->id(delivery.slot));
    const core::Receipt& receipt = delivery.receipt;
    if (last_ != nullptr && last_->chunk == delivery.chunk && last_->history == delivery.history &&
        last_->receipt.reference == receipt.reference && receipt.turn != 0) {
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

Encoded encode_deliveries(const core::Delivered& delivered, int field) {
  // Below this, a copy costs less than a slice of its own.
  constexpr std::size_t least_loan_bytes = 16 * wire::kib;
  const auto is_lent = [](std::string_view message) { return message.size() >= least_loan_bytes; };
  std::size_t own_bytes = delivered.wire_bytes;
  for (const core::Delivery& delivery : delivered.deliveries) {
    const std::string_view message = delivery.chunk->message(delivery.slot);
    own_bytes -= is_lent(message) ? message.size() : 0;
  }
  Encoded frame;
  frame.bytes.reserve(own_bytes);
  Envelope envelope;
  auto chunk = delivered.chunks.begin();
  for (const core::Delivery& delivery : delivered.deliveries) {
    chunk += chunk->get() == delivery.chunk ? 0 : 1;
    const std::string_view message = delivery.chunk->message(delivery.slot);
    const std::string_view rest = envelope.of(delivery);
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
  return std::get<core::Published>(reply).runs.front().first.map([](core::MessageId id) {
    return Encoded{one_field(v1::PublishResponse::kIdFieldNumber, IdText().of(id))};
  });
}

Result<Encoded> encode_publish_batch(const core::Reply& reply) {
  constexpr int results = v1::PublishBatchResponse::kResultsFieldNumber;
  std::string frame;
  IdText ids;
  for (const auto& [count, first] : std::get<core::Published>(reply).runs) {
    const std::string refusal =
        first ? "" : one_field(results, failed_item<v1::PublishResult>(first.error()));
    for (std::uint32_t i = 0; i < count; ++i) {
      if (first) {
        wire::start_nested(frame, results, v1::PublishResult::kIdFieldNumber, ids.of(*first + i),
                           0);
      } else {
        frame += refusal;
      }
    }
  }
  return Encoded{std::move(frame)};
}

Result<Encoded> encode_settle(const core::Reply& reply) {
  if (const auto& refusals = std::get<core::Settled>(reply).refusals; !refusals.empty()) {
    return tl::unexpected(refusals.front().error);
  }
  return Encoded{};
}

Result<Encoded> encode_settle_batch(const core::Reply& reply) {
  constexpr int results = v1::SettleBatchResponse::kResultsFieldNumber;
  const auto& [count, refusals] = std::get<core::Settled>(reply);
  std::string frame;
  wire::Writer writer(frame);
  auto refusal = refusals.begin();
  for (std::uint32_t i = 0; i < count; ++i) {
    if (refusal != refusals.end() && refusal->index == i) {
      put_bytes(writer, results, failed_item<v1::SettleResult>(refusal++->error));
    } else {
      put_bytes(writer, results, "");
    }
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
    return encode_deliveries(*delivered, Fields::kDeliveriesFieldNumber);
  }
  if (std::holds_alternative<core::Settled>(reply)) {
    return Encoded{one_field(Fields::kSettledFieldNumber, encode_settle_batch(reply)->bytes)};
  }
  v1::SubscribeResponse response;
  if (const auto* dropped = std::get_if<core::Dropped>(&reply)) {
    response.set_dropped(dropped->count);
  } else if (const auto* breaker = std::get_if<v1::Breaker>(&reply)) {
    *response.mutable_breaker() = *breaker;
  } else {
    *response.mutable_subscribed() = std::get<v1::Subscribed>(reply);
  }
  return Encoded{response.SerializeAsString()};
}

Result<Encoded> encode_proto(const core::Reply& reply) {
  return Encoded{std::get<core::Response>(reply)->SerializeAsString()};
}

}  // namespace weir::rpc
