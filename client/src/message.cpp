#include "weir/message.h"

#include <absl/strings/ascii.h>

#include <utility>

#include "client/src/fields.h"
#include "client/src/parcel.h"
#include "proto/wire/time.h"
#include "weir/v1/message.pb.h"

namespace weir {
namespace {

std::string_view text_field(std::string_view encoded, int number) {
  return detail::find_field(encoded, number).value_or("");
}

template <typename Proto>
std::optional<Proto> proto_field(std::string_view encoded, int number) {
  const auto field = detail::find_field(encoded, number);
  Proto proto;
  if (!field || !proto.ParseFromArray(field->data(), static_cast<int>(field->size()))) {
    return std::nullopt;
  }
  return proto;
}

/// As in any Protobuf map, the last of a repeated name is the one that counts.
template <typename Visit>
void for_each_header(std::string_view message, Visit visit) {
  wire::Reader reader = wire::read(message);
  while (detail::next_field(reader, v1::Message::kHeadersFieldNumber)) {
    const std::string_view entry = wire::take_bytes(reader);
    visit(text_field(entry, detail::map_key_field), text_field(entry, detail::map_value_field));
  }
}

}  // namespace

Delivery::Delivery(std::shared_ptr<const detail::Received> received)
    : received_(std::move(received)) {}

std::string_view Delivery::id() const {
  return received_->id;
}

std::string_view Delivery::body() const {
  return received_->body;
}

std::optional<std::string_view> Delivery::header(std::string_view name) const {
  std::optional<std::string_view> found;
  for_each_header(received_->message, [&](std::string_view key, std::string_view value) {
    if (key == name) {
      found = value;
    }
  });
  return found;
}

Headers Delivery::headers() const {
  Headers all;
  for_each_header(received_->message, [&](std::string_view key, std::string_view value) {
    all[std::string(key)] = value;
  });
  return all;
}

std::string_view Delivery::routing_key() const {
  return text_field(received_->message, v1::Message::kRoutingKeyFieldNumber);
}

std::string_view Delivery::content_type() const {
  return text_field(received_->message, v1::Message::kContentTypeFieldNumber);
}

std::string_view Delivery::reply_to() const {
  return text_field(received_->message, v1::Message::kReplyToFieldNumber);
}

std::string_view Delivery::correlation_id() const {
  return text_field(received_->message, v1::Message::kCorrelationIdFieldNumber);
}

std::uint32_t Delivery::attempt() const {
  return received_->attempt;
}

std::chrono::system_clock::time_point Delivery::publish_time() const {
  const auto time = proto_field<google::protobuf::Timestamp>(received_->encoded,
                                                             v1::Delivery::kPublishTimeFieldNumber);
  return time ? wire::from_proto(*time) : wire::WallTime();
}

std::optional<Failure> Delivery::last_error() const {
  const auto failure =
      proto_field<v1::Failure>(received_->encoded, v1::Delivery::kLastErrorFieldNumber);
  if (!failure) {
    return std::nullopt;
  }
  return Failure{failure->type(), failure->text()};
}

std::optional<DeadLetter> Delivery::dead_letter() const {
  const auto letter =
      proto_field<v1::DeadLetter>(received_->encoded, v1::Delivery::kDeadLetterFieldNumber);
  if (!letter) {
    return std::nullopt;
  }
  return DeadLetter{letter->source(),
                    absl::AsciiStrToLower(v1::DeadLetter::Cause_Name(letter->reason())),
                    letter->attempts(), wire::from_proto(letter->time())};
}

}  // namespace weir
