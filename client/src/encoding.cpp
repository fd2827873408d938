#include "client/src/encoding.h"

#include <fmt/core.h>

#include <array>
#include <utility>

#include "client/src/errors.h"
#include "client/src/fields.h"
#include "proto/wire/limits.h"
#include "weir/v1/broker.pb.h"

namespace weir::detail {
namespace {

using wire::field_size;

constexpr std::array properties{
    std::pair{int{v1::Message::kRoutingKeyFieldNumber}, &Message::routing_key},
    std::pair{int{v1::Message::kContentTypeFieldNumber}, &Message::content_type},
    std::pair{int{v1::Message::kReplyToFieldNumber}, &Message::reply_to},
    std::pair{int{v1::Message::kCorrelationIdFieldNumber}, &Message::correlation_id},
};

/// Leaves room for the request's other fields.
constexpr std::size_t max_encoded_bytes = wire::max_frame_bytes - (64 * wire::kib);

std::size_t header_size(const std::string& name, const std::string& value) {
  return field_size(name.size()) + field_size(value.size());
}

}  // namespace

Encoding::Encoding(const Message& message)
    : message_(message),
      content_bytes_(message.body.size()),
      encoded_bytes_(field_size(message.body.size())) {
  for (const auto& [name, value] : message.headers) {
    content_bytes_ += name.size() + value.size();
    encoded_bytes_ += field_size(header_size(name, value));
  }
  for (const auto& [number, member] : properties) {
    if (const std::size_t bytes = (message.*member).size(); bytes > 0) {
      content_bytes_ += bytes;
      encoded_bytes_ += field_size(bytes);
    }
  }
}

std::size_t Encoding::size() const {
  return field_size(encoded_bytes_);
}

bool Encoding::fits_a_frame() const {
  return content_bytes_ <= wire::largest_message_bytes && encoded_bytes_ <= max_encoded_bytes;
}

Error Encoding::too_large() const {
  return make_error(
      v1::MESSAGE_TOO_LARGE,
      fmt::format("the message takes {} bytes and no queue accepts more than {}; split it",
                  content_bytes_ > wire::largest_message_bytes ? content_bytes_ : encoded_bytes_,
                  wire::largest_message_bytes));
}

void Encoding::append_to(std::string& frame) const {
  const std::size_t rest_bytes = encoded_bytes_ - field_size(message_.body.size());
  wire::start_nested(frame, v1::PublishBatchRequest::kMessagesFieldNumber,
                     v1::Message::kBodyFieldNumber, message_.body, rest_bytes);
  wire::Writer fields(frame);
  for (const auto& [name, value] : message_.headers) {
    wire::start_nested(frame, v1::Message::kHeadersFieldNumber, map_key_field, name,
                       field_size(value.size()));
    wire::put_bytes(fields, map_value_field, value);
  }
  for (const auto& [number, member] : properties) {
    if (!(message_.*member).empty()) {
      wire::put_bytes(fields, number, message_.*member);
    }
  }
}

}  // namespace weir::detail
