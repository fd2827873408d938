#include "weir/message.h"

#include <utility>

#include "client/src/durations.h"
#include "client/src/enums.h"
#include "client/src/fields.h"
#include "client/src/parcel.h"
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

std::uint32_t number_field(std::string_view encoded, int number) {
  wire::Reader reader = wire::read(encoded);
  const auto tag = static_cast<protozero::pbf_tag_type>(number);
  return reader.next(tag, protozero::pbf_wire_type::varint) ? reader.get_uint32() : 0;
}

std::optional<Duration> duration_field(std::string_view encoded, int number) {
  const auto duration = proto_field<google::protobuf::Duration>(encoded, number);
  return duration ? std::optional(detail::from_proto(*duration)) : std::nullopt;
}

std::optional<Timestamp> time_field(std::string_view encoded, int number) {
  const auto time = proto_field<google::protobuf::Timestamp>(encoded, number);
  return time ? std::optional(detail::from_proto(*time)) : std::nullopt;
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

Delivery::Delivery(std::shared_ptr<const detail::Held> held) : held_(std::move(held)) {}

std::string_view Delivery::id() const {
  return held_->received.id;
}

std::string_view Delivery::body() const {
  return held_->received.body;
}

std::optional<std::string_view> Delivery::header(std::string_view name) const {
  std::optional<std::string_view> found;
  for_each_header(held_->received.message, [&](std::string_view key, std::string_view value) {
    if (key == name) {
      found = value;
    }
  });
  return found;
}

Headers Delivery::headers() const {
  Headers all;
  for_each_header(held_->received.message, [&](std::string_view key, std::string_view value) {
    all[std::string(key)] = value;
  });
  return all;
}

std::string_view Delivery::routing_key() const {
  return text_field(held_->received.message, v1::Message::kRoutingKeyFieldNumber);
}

std::string_view Delivery::content_type() const {
  return text_field(held_->received.message, v1::Message::kContentTypeFieldNumber);
}

std::string_view Delivery::reply_to() const {
  return text_field(held_->received.message, v1::Message::kReplyToFieldNumber);
}

std::string_view Delivery::correlation_id() const {
  return text_field(held_->received.message, v1::Message::kCorrelationIdFieldNumber);
}

std::string_view Delivery::message_group() const {
  return text_field(held_->received.message, v1::Message::kMessageGroupFieldNumber);
}

std::string_view Delivery::dedup_id() const {
  return text_field(held_->received.message, v1::Message::kDedupIdFieldNumber);
}

std::uint32_t Delivery::priority() const {
  return number_field(held_->received.message, v1::Message::kPriorityFieldNumber);
}

std::optional<Duration> Delivery::delay() const {
  return duration_field(held_->received.message, v1::Message::kDelayFieldNumber);
}

std::optional<Timestamp> Delivery::due_time() const {
  return time_field(held_->received.message, v1::Message::kDueTimeFieldNumber);
}

std::optional<Duration> Delivery::ttl() const {
  return duration_field(held_->received.message, v1::Message::kTtlFieldNumber);
}

std::uint32_t Delivery::attempt() const {
  return held_->received.attempt;
}

Timestamp Delivery::publish_time() const {
  return time_field(held_->received.encoded, v1::Delivery::kPublishTimeFieldNumber)
      .value_or(Timestamp());
}

std::optional<Failure> Delivery::last_error() const {
  const auto failure =
      proto_field<v1::Failure>(held_->received.encoded, v1::Delivery::kLastErrorFieldNumber);
  if (!failure) {
    return std::nullopt;
  }
  return Failure{failure->type(), failure->text()};
}

std::optional<DeadLetter> Delivery::dead_letter() const {
  const auto letter =
      proto_field<v1::DeadLetter>(held_->received.encoded, v1::Delivery::kDeadLetterFieldNumber);
  if (!letter) {
    return std::nullopt;
  }
  return DeadLetter{letter->source(), detail::reason_name(letter->reason()), letter->attempts(),
                    detail::from_proto(letter->time())};
}

std::optional<State> Delivery::state() const {
  const std::uint32_t state =
      number_field(held_->received.encoded, v1::Delivery::kStateFieldNumber);
  return state != 0 ? std::optional(detail::enum_from_proto<State>(state)) : std::nullopt;
}

std::optional<Timestamp> Delivery::ready_time() const {
  return time_field(held_->received.encoded, v1::Delivery::kReadyTimeFieldNumber);
}

std::optional<Timestamp> Delivery::expire_time() const {
  return time_field(held_->received.encoded, v1::Delivery::kExpireTimeFieldNumber);
}

std::stop_token Delivery::stop_token() const {
  return held_->stop_source().get_token();
}

}  // namespace weir
