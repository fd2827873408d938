#include "client/src/encoding.h"

#include <fmt/core.h>

#include <array>
#include <cstdint>
#include <utility>

#include "client/src/durations.h"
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
    std::pair{int{v1::Message::kMessageGroupFieldNumber}, &Message::message_group},
    std::pair{int{v1::Message::kDedupIdFieldNumber}, &Message::dedup_id},
};

/// Leaves room for the request's other fields.
constexpr std::size_t max_encoded_bytes = wire::max_frame_bytes - (64 * wire::kib);

std::size_t header_size(const std::string& name, const std::string& value) {
  return field_size(name.size()) + field_size(value.size());
}

bool has_numbers(const Message& message) {
  return message.priority != 0 || message.delay || message.due_time || message.ttl;
}

/// A message's priority and times, encoded on the stack.
class Numbers {
 public:
  explicit Numbers(const Message& message) {
    if (message.priority != 0) {
      put(wire::number_field(v1::Message::kPriorityFieldNumber));
      put(message.priority);
    }
    if (message.delay) {
      put_time(v1::Message::kDelayFieldNumber, to_wire(*message.delay));
    }
    if (message.due_time) {
      put_time(v1::Message::kDueTimeFieldNumber, to_wire(*message.due_time).time_since_epoch());
    }
    if (message.ttl) {
      put_time(v1::Message::kTtlFieldNumber, to_wire(*message.ttl));
    }
  }

  [[nodiscard]] std::string_view encoded() const { return {bytes_.data(), size_}; }

 private:
  void put(std::uint64_t varint) {
    size_ += protozero::add_varint_to_buffer(bytes_.data() + size_, varint);
  }

  /// A Duration and a Timestamp have the same two fields.
  void put_time(int field, wire::Duration time) {
    using Proto = google::protobuf::Duration;
    const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
    put(wire::bytes_field(field));
    const std::size_t length_at = size_++;
    put(wire::number_field(Proto::kSecondsFieldNumber));
    put(static_cast<std::uint64_t>(seconds.count()));
    put(wire::number_field(Proto::kNanosFieldNumber));
    put(static_cast<std::uint64_t>(std::chrono::nanoseconds(time - seconds).count()));
    bytes_[length_at] = static_cast<char>(size_ - length_at - 1);
  }

  /// A priority takes at most 6, and a time 19.
  std::array<char, 64> bytes_{};
  std::size_t size_ = 0;
};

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
  if (has_numbers(message)) {
    encoded_bytes_ += Numbers(message).encoded().size();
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

void Encoding::append_to(std::string& frame, int field) const {
  const std::size_t rest_bytes = encoded_bytes_ - field_size(message_.body.size());
  wire::start_nested(frame, field, v1::Message::kBodyFieldNumber, message_.body, rest_bytes);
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
  if (has_numbers(message_)) {
    frame.append(Numbers(message_).encoded());
  }
}

void append_publication(std::string& request, int field, std::string_view destination,
                        const Message& message) {
  const Encoding encoding(message);
  request.reserve(request.size() + field_size(field_size(destination.size()) + encoding.size()));
  wire::start_nested(request, field, v1::Publication::kDestinationFieldNumber, destination,
                     encoding.size());
  encoding.append_to(request, v1::Publication::kMessageFieldNumber);
}

void append_write(std::string& request, int field, const WriteView& write) {
  wire::Writer outer(request);
  wire::Writer fields(outer, static_cast<protozero::pbf_tag_type>(field));
  wire::put_bytes(fields, v1::Write::kBucketFieldNumber, write.bucket);
  wire::put_bytes(fields, v1::Write::kKeyFieldNumber, write.key);
  if (write.options.if_revision) {
    fields.add_uint64(v1::Write::kIfRevisionFieldNumber, *write.options.if_revision);
  }
  if (write.options.ttl) {
    wire::put_bytes(fields, v1::Write::kTtlFieldNumber,
                    to_proto(*write.options.ttl).SerializeAsString());
  }
  if (write.action == Write::Action::put) {
    wire::put_bytes(fields, v1::Write::kPutFieldNumber, write.value);
  } else {
    fields.add_bool(write.action == Write::Action::erase ? v1::Write::kEraseFieldNumber
                                                         : v1::Write::kCheckFieldNumber,
                    true);
  }
}

Result<> check_transaction(std::size_t items, std::size_t encoded_bytes) {
  if (items <= wire::max_frame_items && encoded_bytes <= max_encoded_bytes) {
    return {};
  }
  return fail(
      v1::FRAME_TOO_LARGE,
      fmt::format(
          "the transaction has {} acks, messages and writes in {} bytes, and the limits are "
          "{} and {}; split it",
          items, encoded_bytes, wire::max_frame_items, max_encoded_bytes));
}

}  // namespace weir::detail
