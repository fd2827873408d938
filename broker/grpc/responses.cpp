#include "broker/grpc/responses.h"

#include <array>
#include <cstdint>
#include <utility>

#include "proto/wire/fields.h"
#include "proto/wire/time.h"

namespace weir::rpc {
namespace {

using wire::put_bytes;

/// A message's id as users see it: hexadecimal of a fixed width, so that ids sort as they rise.
class IdText {
 public:
  explicit IdText(core::MessageId id) {
    write(id.epoch, 0, epoch_digits);
    write(id.number, epoch_digits, text_.size());
  }

  [[nodiscard]] std::string_view view() const { return {text_.data(), text_.size()}; }

 private:
  static constexpr std::size_t epoch_digits = 12;

  void write(std::uint64_t number, std::size_t begin, std::size_t end) {
    for (; end != begin; number >>= 4) {
      text_[--end] = "0123456789abcdef"[number & 0xf];
    }
  }

  std::array<char, epoch_digits + 16> text_;
};

/// Appends one `v1::Delivery` as field `field`, copying its message once.
void put_delivery(wire::Writer& frame, int field, const core::Delivery& delivery,
                  std::string_view publish_time, std::string& envelope) {
  using Fields = v1::Delivery;
  const std::string_view message = delivery.chunk->message(delivery.slot);
  envelope.clear();
  wire::Writer writer(envelope);
  put_bytes(writer, Fields::kIdFieldNumber, IdText(delivery.chunk->id(delivery.slot)).view());
  if (delivery.receipt.turn != 0) {
    put_bytes(writer, Fields::kReceiptFieldNumber, core::EncodedReceipt(delivery.receipt).bytes());
  }
  const stored::History* history = delivery.history.get();
  writer.add_uint32(Fields::kAttemptFieldNumber, history != nullptr ? history->attempts() + 1 : 1);
  put_bytes(writer, Fields::kPublishTimeFieldNumber, publish_time);
  if (history != nullptr && history->has_last_error()) {
    put_bytes(writer, Fields::kLastErrorFieldNumber, history->last_error().SerializeAsString());
  }
  if (history != nullptr && history->has_dead_letter()) {
    put_bytes(writer, Fields::kDeadLetterFieldNumber, history->dead_letter().SerializeAsString());
  }
  protozero::add_varint_to_buffer(&envelope, wire::bytes_field(Fields::kMessageFieldNumber));
  protozero::add_varint_to_buffer(&envelope, message.size());
  frame.add_bytes_vectored(field, envelope, message);
}

std::string encode_deliveries(const core::Delivered& delivered, int field) {
  std::string frame;
  frame.reserve(delivered.wire_bytes);
  wire::Writer writer(frame);
  std::string envelope;
  std::string publish_time;
  const core::Chunk* chunk = nullptr;
  for (const core::Delivery& delivery : delivered.deliveries) {
    if (std::exchange(chunk, delivery.chunk) != delivery.chunk) {
      publish_time = wire::to_proto(chunk->published()).SerializeAsString();
    }
    put_delivery(writer, field, delivery, publish_time, envelope);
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

Result<std::string> encode_publish(const core::Reply& reply) {
  return std::get<core::Published>(reply).runs.front().first.map([](core::MessageId id) {
    return one_field(v1::PublishResponse::kIdFieldNumber, IdText(id).view());
  });
}

Result<std::string> encode_publish_batch(const core::Reply& reply) {
  constexpr int results = v1::PublishBatchResponse::kResultsFieldNumber;
  std::string frame;
  wire::Writer writer(frame);
  for (const auto& [count, first] : std::get<core::Published>(reply).runs) {
    std::string item = first ? one_field(v1::PublishResult::kIdFieldNumber, IdText(*first).view())
                             : failed_item<v1::PublishResult>(first.error());
    for (std::uint32_t i = 0; i < count; ++i) {
      if (first) {
        // Ids have one width, so each takes the place of the last.
        const IdText id(*first + i);
        id.view().copy(item.data() + item.size() - id.view().size(), id.view().size());
      }
      put_bytes(writer, results, item);
    }
  }
  return frame;
}

Result<std::string> encode_settle(const core::Reply& reply) {
  if (const auto& refusals = std::get<core::Settled>(reply).refusals; !refusals.empty()) {
    return tl::unexpected(refusals.front().error);
  }
  return std::string();
}

Result<std::string> encode_settle_batch(const core::Reply& reply) {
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
  return frame;
}

Result<std::string> encode_receive(const core::Reply& reply) {
  return encode_deliveries(std::get<core::Delivered>(reply),
                           v1::ReceiveResponse::kDeliveriesFieldNumber);
}

Result<std::string> encode_peek(const core::Reply& reply) {
  const auto& page = std::get<core::Delivered>(reply);
  return encode_deliveries(page, v1::PeekResponse::kMessagesFieldNumber) +
         one_field(v1::PeekResponse::kNextPageTokenFieldNumber, page.next_page_token);
}

Result<std::string> encode_subscribe(const core::Reply& reply) {
  using Fields = v1::SubscribeResponse;
  if (const auto* delivered = std::get_if<core::Delivered>(&reply)) {
    return encode_deliveries(*delivered, Fields::kDeliveriesFieldNumber);
  }
  if (std::holds_alternative<core::Settled>(reply)) {
    return one_field(Fields::kSettledFieldNumber, *encode_settle_batch(reply));
  }
  v1::SubscribeResponse response;
  if (const auto* dropped = std::get_if<core::Dropped>(&reply)) {
    response.set_dropped(dropped->count);
  } else {
    *response.mutable_subscribed() = std::get<v1::Subscribed>(reply);
  }
  return response.SerializeAsString();
}

Result<std::string> encode_proto(const core::Reply& reply) {
  return std::get<core::Response>(reply)->SerializeAsString();
}

}  // namespace weir::rpc
