#include "proto/wire/message.h"

#include <array>
#include <bitset>

#include "proto/wire/fields.h"
#include "proto/wire/limits.h"
#include "proto/wire/text.h"
#include "weir/v1/message.pb.h"

namespace weir::wire {
namespace {

struct Property {
  int number;
  std::string_view name;
  std::string_view MessageView::* member;
};

constexpr std::array properties{
    Property{v1::Message::kRoutingKeyFieldNumber, "routing_key", &MessageView::routing_key},
    Property{v1::Message::kContentTypeFieldNumber, "content_type", &MessageView::content_type},
    Property{v1::Message::kReplyToFieldNumber, "reply_to", &MessageView::reply_to},
    Property{v1::Message::kCorrelationIdFieldNumber, "correlation_id",
             &MessageView::correlation_id},
    Property{v1::Message::kMessageGroupFieldNumber, "message_group", &MessageView::message_group},
    Property{v1::Message::kDedupIdFieldNumber, "dedup_id", &MessageView::dedup_id},
};

auto malformed() {
  return refuse(v1::INVALID_MESSAGE, "the message is not a well-formed weir.v1.Message");
}

/// Protobuf's own parsers refuse a tag or length padded past five bytes, which protozero accepts.
/// No encoder pads, so a field is taken only in its shortest form.
std::optional<std::string_view> take_plain_field(Reader& reader, std::size_t length_before) {
  if (reader.wire_type() != protozero::pbf_wire_type::length_delimited) {
    return std::nullopt;
  }
  const std::string_view value = take_bytes(reader);
  const auto length_bytes = static_cast<std::size_t>(protozero::length_of_varint(value.size()));
  if (length_before - reader.length() != 1 + length_bytes + value.size()) {
    return std::nullopt;
  }
  return value;
}

Result<> add_header(std::string_view encoded, MessageView& view) {
  if (view.headers.size() == max_headers) {
    return refuse(v1::INVALID_MESSAGE, "the message has more than {} headers; send fewer",
                  max_headers);
  }
  auto& [name, value] = view.headers.emplace_back();
  Reader reader = read(encoded);
  for (std::size_t left = reader.length(); reader.next(); left = reader.length()) {
    const std::uint32_t number = reader.tag();
    const auto field = take_plain_field(reader, left);
    if (!field || number > 2) {
      return malformed();
    }
    std::string_view& target = number == 1 ? name : value;
    if (target.data() != nullptr) {
      return malformed();
    }
    target = *field;
  }
  if (name.empty()) {
    return refuse(v1::INVALID_MESSAGE, "the message has a header with no name; give it one");
  }
  if (!is_utf8(name) || !is_utf8(value)) {
    return refuse(v1::INVALID_MESSAGE, "header {} is not UTF-8; encode it, or put it in the body",
                  quote(name));
  }
  return {};
}

Result<> set_property(int number, std::string_view value, MessageView& view) {
  for (const Property& property : properties) {
    if (property.number != number) {
      continue;
    }
    if (value.size() > max_property_bytes) {
      return refuse(v1::INVALID_MESSAGE, "{} is {} bytes long; the limit is {}", property.name,
                    value.size(), max_property_bytes);
    }
    if (!is_utf8(value)) {
      return refuse(v1::INVALID_MESSAGE, "{} {} is not UTF-8", property.name, quote(value));
    }
    view.*property.member = value;
  }
  return {};
}

template <typename Proto>
auto read_time(std::string_view encoded) {
  // Two tags and two numbers. Anything more would be stored without counting in the message's size.
  constexpr std::size_t longest = 22;
  Proto proto;
  if (encoded.size() > longest ||
      !proto.ParseFromArray(encoded.data(), static_cast<int>(encoded.size()))) {
    throw protozero::exception();
  }
  return from_proto(proto);
}

Result<> set_field(int number, std::string_view value, MessageView& view) {
  switch (number) {
    case v1::Message::kHeadersFieldNumber:
      return add_header(value, view);
    case v1::Message::kDelayFieldNumber:
      view.delay = read_time<google::protobuf::Duration>(value);
      return {};
    case v1::Message::kDueTimeFieldNumber:
      view.due_time = read_time<google::protobuf::Timestamp>(value);
      return {};
    case v1::Message::kTtlFieldNumber:
      view.ttl = read_time<google::protobuf::Duration>(value);
      return {};
    default:
      return set_property(number, value, view);
  }
}

Result<> take_priority(Reader& reader, std::size_t length_before, MessageView& view) {
  if (reader.wire_type() != protozero::pbf_wire_type::varint) {
    return malformed();
  }
  const std::uint64_t priority = reader.get_uint64();
  if (priority > max_priority) {
    return refuse(v1::INVALID_MESSAGE, "priority is {}; it must be from 0 to {}", priority,
                  max_priority);
  }
  if (length_before - reader.length() != 2) {
    return malformed();
  }
  view.priority = static_cast<std::uint32_t>(priority);
  return {};
}

Result<> check_features(const MessageView& view) {
  if (view.delay && (*view.delay < Duration(0) || *view.delay > max_wait)) {
    return refuse(v1::INVALID_MESSAGE, "delay must be from 0 to {} years", max_wait.count());
  }
  if (view.ttl && (*view.ttl < std::chrono::milliseconds(1) || *view.ttl > max_wait)) {
    return refuse(v1::INVALID_MESSAGE, "ttl must be from 1 ms to {} years", max_wait.count());
  }
  if (view.delay && view.due_time) {
    return refuse(v1::FEATURES_CONFLICT, "the message has both a delay and a due_time; give one");
  }
  if (view.priority != 0 && !view.message_group.empty()) {
    return refuse(v1::FEATURES_CONFLICT,
                  "the message has both a message_group and a priority, which would put its group "
                  "out of order; give one");
  }
  return {};
}

Result<> parse_fields(std::string_view encoded, MessageView& view) {
  constexpr int last_field = v1::Message::kTtlFieldNumber;
  std::bitset<last_field + 1> seen;
  Reader reader = read(encoded);
  for (std::size_t left = reader.length(); reader.next(); left = reader.length()) {
    const int number = static_cast<int>(reader.tag());
    if (number > last_field) {
      return refuse(v1::INVALID_MESSAGE,
                    "the message sets field {}, which this version of Weir does not know", number);
    }
    if (seen[number] && number != v1::Message::kHeadersFieldNumber) {
      return malformed();
    }
    seen[number] = true;
    if (number == v1::Message::kPriorityFieldNumber) {
      if (auto taken = take_priority(reader, left, view); !taken) {
        return taken;
      }
    } else if (const auto value = take_plain_field(reader, left); !value) {
      return malformed();
    } else if (number == v1::Message::kBodyFieldNumber) {
      view.body = *value;
    } else if (auto taken = set_field(number, *value, view); !taken) {
      return taken;
    }
  }
  return check_features(view);
}

std::size_t header_bytes(const MessageView& view) {
  std::size_t bytes = 0;
  for (const auto& [name, value] : view.headers) {
    bytes += name.size() + value.size();
  }
  return bytes;
}

}  // namespace

std::size_t MessageView::size() const {
  return body.size() + header_bytes(*this) + routing_key.size() + content_type.size() +
         reply_to.size() + correlation_id.size() + message_group.size() + dedup_id.size();
}

std::optional<std::string_view> MessageView::header(std::string_view name) const {
  for (auto it = headers.rbegin(); it != headers.rend(); ++it) {
    if (it->first == name) {
      return it->second;
    }
  }
  return std::nullopt;
}

Result<> parse_message(std::string_view encoded, MessageView& view) {
  view.headers.clear();
  view.body = view.routing_key = view.content_type = view.reply_to = view.correlation_id = {};
  view.message_group = view.dedup_id = {};
  view.priority = 0;
  view.delay = view.ttl = std::nullopt;
  view.due_time.reset();
  try {
    if (auto parsed = parse_fields(encoded, view); !parsed) {
      return parsed;
    }
  } catch (const protozero::exception&) {
    return malformed();
  }
  if (const std::size_t bytes = header_bytes(view); bytes > max_header_bytes) {
    return refuse(v1::INVALID_MESSAGE,
                  "the headers take {} bytes and the limit is {}; move data into the body", bytes,
                  max_header_bytes);
  }
  return {};
}

std::string_view field_of(std::string_view encoded, int number) {
  try {
    Reader reader = read(encoded);
    return reader.next(number, protozero::pbf_wire_type::length_delimited) ? take_bytes(reader)
                                                                           : std::string_view();
  } catch (const protozero::exception&) {
    return {};
  }
}

}  // namespace weir::wire
