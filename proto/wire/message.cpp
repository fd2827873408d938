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

Result<> parse_fields(std::string_view encoded, MessageView& view) {
  constexpr int last_field = v1::Message::kCorrelationIdFieldNumber;
  std::bitset<last_field + 1> seen;
  Reader reader = read(encoded);
  for (std::size_t left = reader.length(); reader.next(); left = reader.length()) {
    const int number = static_cast<int>(reader.tag());
    if (number > last_field) {
      return refuse(v1::INVALID_MESSAGE,
                    "the message sets field {}, which this version of Weir does not know", number);
    }
    const auto value = take_plain_field(reader, left);
    if (!value || (seen[number] && number != v1::Message::kHeadersFieldNumber)) {
      return malformed();
    }
    seen[number] = true;
    if (number == v1::Message::kBodyFieldNumber) {
      view.body = *value;
    } else if (auto taken = number == v1::Message::kHeadersFieldNumber
                                ? add_header(*value, view)
                                : set_property(number, *value, view);
               !taken) {
      return taken;
    }
  }
  return {};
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
         reply_to.size() + correlation_id.size();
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

}  // namespace weir::wire
