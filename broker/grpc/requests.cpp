#include "broker/grpc/requests.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "proto/wire/fields.h"
#include "proto/wire/limits.h"

namespace weir::rpc {
namespace {

using wire::bytes_field;
using wire::number_field;
using wire::pass_on;
using wire::refuse;
using wire::take_bytes;

// Each pair is read by the same code.
static_assert(int{v1::PublishRequest::kMessageFieldNumber} ==
              v1::PublishBatchRequest::kMessagesFieldNumber);
static_assert(int{v1::SettleRequest::kSettlementFieldNumber} ==
              v1::SettleBatchRequest::kSettlementsFieldNumber);
static_assert(int{v1::SettleRequest::kProducerFieldNumber} ==
              v1::SettleBatchRequest::kProducerFieldNumber);
static_assert(int{v1::WriteEntryRequest::kWriteFieldNumber} ==
              v1::TransactRequest::kWritesFieldNumber);
static_assert(int{v1::WriteEntryRequest::kProducerFieldNumber} ==
              v1::TransactRequest::kProducerFieldNumber);

auto too_many(std::string_view items) {
  return refuse(v1::FRAME_TOO_LARGE, "the request has more than {} {}; split it",
                wire::max_frame_items, items);
}

/// The text is taken as it comes, even if it is not UTF-8, so that it cannot fail the settlement.
/// The core mends it before anything is stored.
void read_failure(wire::Reader reader, v1::Failure& failure) {
  while (reader.next()) {
    if (reader.tag_and_type() == bytes_field(v1::Failure::kTypeFieldNumber)) {
      failure.set_type(reader.get_string());
    } else if (reader.tag_and_type() == bytes_field(v1::Failure::kTextFieldNumber)) {
      failure.set_text(reader.get_string());
    } else {
      reader.skip();
    }
  }
}

Result<> read_duration(wire::Reader& reader, std::optional<core::Duration>& duration) {
  google::protobuf::Duration proto;
  return parse_small(take_bytes(reader), proto).map([&] { duration = wire::from_proto(proto); });
}

Result<> read_write(wire::Reader reader, core::Write& write) {
  using Action = core::Write::Action;
  const auto choose = [&](Action action) {
    write.action = reader.get_bool() ? action : Action::none;
    write.value = {};
  };
  Result<> parsed;
  while (parsed && reader.next()) {
    switch (reader.tag_and_type()) {
      case bytes_field(v1::Write::kBucketFieldNumber):
        write.bucket = take_bytes(reader);
        break;
      case bytes_field(v1::Write::kKeyFieldNumber):
        write.key = take_bytes(reader);
        break;
      case bytes_field(v1::Write::kPutFieldNumber):
        write.action = Action::put;
        write.value = take_bytes(reader);
        break;
      case number_field(v1::Write::kEraseFieldNumber):
        choose(Action::erase);
        break;
      case number_field(v1::Write::kCheckFieldNumber):
        choose(Action::check);
        break;
      case number_field(v1::Write::kIfRevisionFieldNumber):
        write.if_revision = reader.get_uint64();
        break;
      case bytes_field(v1::Write::kTtlFieldNumber):
        parsed = read_duration(reader, write.ttl);
        break;
      default:
        // It may be a condition.
        parsed = refuse(v1::INVALID_REQUEST,
                        "field {} of a write is unknown to this version of Weir", reader.tag());
    }
  }
  return parsed;
}

void add_publication(wire::Reader reader, std::vector<core::Publication>& publications) {
  core::Publication& publication = publications.emplace_back("", "");
  while (reader.next()) {
    if (reader.tag_and_type() == bytes_field(v1::Publication::kDestinationFieldNumber)) {
      publication.destination = take_bytes(reader);
    } else if (reader.tag_and_type() == bytes_field(v1::Publication::kMessageFieldNumber)) {
      publication.message = take_bytes(reader);
    } else {
      reader.skip();
    }
  }
}

Result<> add_settlement(wire::Reader reader, core::Settle& command) {
  core::Settlement& settlement = command.settlements.emplace_back();
  std::shared_ptr<v1::Settlement> made;
  const auto details = [&] {
    settlement.details = made = made ? made : std::make_shared<v1::Settlement>();
    return made.get();
  };
  Result<> parsed;
  const auto fits = [&] {
    return std::max(command.items(), command.acks.size()) <= wire::max_frame_items;
  };
  while (parsed && fits() && reader.next()) {
    switch (reader.tag_and_type()) {
      case bytes_field(v1::Settlement::kReceiptFieldNumber):
        settlement.receipt = take_bytes(reader);
        break;
      case number_field(v1::Settlement::kActionFieldNumber):
        settlement.action = static_cast<v1::Action>(reader.get_enum());
        break;
      case bytes_field(v1::Settlement::kErrorFieldNumber):
        read_failure(reader.get_message(), *details()->mutable_error());
        break;
      case bytes_field(v1::Settlement::kDelayFieldNumber):
        parsed = parse_small(take_bytes(reader), *details()->mutable_delay());
        break;
      case bytes_field(v1::Settlement::kLeaseFieldNumber):
        parsed = parse_small(take_bytes(reader), *details()->mutable_lease());
        break;
      case bytes_field(v1::Settlement::kPublishesFieldNumber):
        ++settlement.publications;
        add_publication(reader.get_message(), command.publications);
        break;
      case bytes_field(v1::Settlement::kWritesFieldNumber):
        ++settlement.writes;
        parsed = read_write(reader.get_message(), command.writes.emplace_back());
        break;
      case bytes_field(v1::Settlement::kAcksFieldNumber):
        ++settlement.acks;
        command.acks.push_back(take_bytes(reader));
        break;
      default:
        reader.skip();
    }
  }
  return fits() ? parsed : too_many("settlements, messages and writes, or further acks");
}

Multiplexed read_call(wire::Reader reader) {
  Multiplexed call;
  while (reader.next()) {
    if (reader.tag_and_type() == number_field(v1::MultiplexRequest::Call::kIdFieldNumber)) {
      call.id = reader.get_uint64();
    } else if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
      call.field = static_cast<int>(reader.tag());
      call.request = take_bytes(reader);
    } else {
      reader.skip();
    }
  }
  return call;
}

}  // namespace

Result<> parse_small(std::string_view frame, google::protobuf::Message& into) {
  if (frame.size() > wire::mib) {
    return refuse(v1::INVALID_REQUEST, "the {} is {} bytes, and the limit is 1 MiB",
                  into.GetTypeName(), frame.size());
  }
  if (!into.ParseFromArray(frame.data(), static_cast<int>(frame.size()))) {
    return refuse(v1::INVALID_REQUEST, "the {} is malformed, or has text that is not UTF-8",
                  into.GetTypeName());
  }
  return {};
}

Result<Request> decode_publish_batch(wire::Frame& frame) {
  using Fields = v1::PublishBatchRequest;
  Request request;
  auto& command = request.command.emplace<core::Publish>();
  for (wire::RunReader reader(frame.runs()); reader.next();) {
    switch (reader.tag_and_type()) {
      case bytes_field(Fields::kNamespaceFieldNumber):
        request.namespace_name = take_bytes(reader);
        break;
      case bytes_field(Fields::kDestinationFieldNumber):
        command.destination = take_bytes(reader);
        break;
      case bytes_field(Fields::kMessagesFieldNumber):
        if (command.messages.size() == wire::max_frame_items) {
          return too_many("messages");
        }
        command.messages.push_back(take_bytes(reader));
        break;
      case bytes_field(Fields::kProducerFieldNumber):
        if (const auto parsed = parse_small(take_bytes(reader), command.producer.emplace());
            !parsed) {
          return pass_on(parsed);
        }
        break;
      default:
        reader.skip();
    }
  }
  return request;
}

Result<Request> decode_publish(wire::Frame& frame) {
  Result<Request> request = decode_publish_batch(frame);
  if (request) {
    auto& messages = std::get<core::Publish>(request->command).messages;
    if (messages.size() > 1) {
      return refuse(v1::INVALID_REQUEST, "Publish takes one message; use PublishBatch for more");
    }
    messages.resize(1, "");
  }
  return request;
}

Result<Request> decode_transact(wire::Frame& frame) {
  using Fields = v1::TransactRequest;
  Request request;
  auto& command = request.command.emplace<core::Transact>();
  Result<> parsed;
  for (wire::RunReader reader(frame.runs()); parsed && reader.next();) {
    switch (reader.tag_and_type()) {
      case bytes_field(Fields::kNamespaceFieldNumber):
        request.namespace_name = take_bytes(reader);
        break;
      case bytes_field(Fields::kAcksFieldNumber):
        command.acks.push_back(take_bytes(reader));
        break;
      case bytes_field(Fields::kPublishesFieldNumber):
        add_publication(reader.get_message(), command.publications);
        break;
      case bytes_field(Fields::kWritesFieldNumber):
        parsed = read_write(reader.get_message(), command.writes.emplace_back());
        break;
      case bytes_field(Fields::kProducerFieldNumber):
        parsed = parse_small(take_bytes(reader), command.producer.emplace());
        break;
      default:
        reader.skip();
    }
    if (command.acks.size() + command.publications.size() + command.writes.size() >
        wire::max_frame_items) {
      return too_many("acks, messages and writes");
    }
  }
  return parsed.map([&] { return std::move(request); });
}

Result<Request> decode_write_entry(wire::Frame& frame) {
  Result<Request> request = decode_transact(frame);
  if (const auto* command = request ? &std::get<core::Transact>(request->command) : nullptr;
      command != nullptr &&
      (command->writes.size() != 1 || !command->acks.empty() || !command->publications.empty())) {
    return refuse(v1::INVALID_REQUEST, "WriteEntry takes one write; use Transact for more");
  }
  return request;
}

Result<Request> decode_ask(wire::Frame& frame) {
  using Fields = v1::AskRequest;
  Request request;
  auto& command = request.command.emplace<core::Ask>(core::Ask{"", ""});
  Result<> parsed;
  for (wire::RunReader reader(frame.runs()); parsed && reader.next();) {
    switch (reader.tag_and_type()) {
      case bytes_field(Fields::kNamespaceFieldNumber):
        request.namespace_name = take_bytes(reader);
        break;
      case bytes_field(Fields::kDestinationFieldNumber):
        command.destination = take_bytes(reader);
        break;
      case bytes_field(Fields::kMessageFieldNumber):
        command.message = take_bytes(reader);
        break;
      case bytes_field(Fields::kProducerFieldNumber):
        parsed = parse_small(take_bytes(reader), command.producer.emplace());
        break;
      case bytes_field(Fields::kTimeoutFieldNumber):
        parsed = read_duration(reader, command.timeout);
        break;
      case number_field(Fields::kMaxRepliesFieldNumber):
        command.max_replies = reader.get_uint32();
        break;
      default:
        reader.skip();
    }
  }
  return parsed.map([&] { return std::move(request); });
}

Result<Request> decode_multiplex(wire::Frame& frame) {
  using Fields = v1::MultiplexRequest;
  Request request;
  for (wire::RunReader reader(frame.runs()); reader.next();) {
    if (reader.tag_and_type() == bytes_field(Fields::kNamespaceFieldNumber)) {
      request.namespace_name = take_bytes(reader);
    } else if (reader.tag_and_type() != bytes_field(Fields::kCallsFieldNumber)) {
      reader.skip();
    } else if (request.calls.size() == wire::max_multiplexed_calls) {
      return refuse(v1::FRAME_TOO_LARGE, "the request has more than {} calls; split it",
                    wire::max_multiplexed_calls);
    } else {
      request.calls.push_back(read_call(reader.get_message()));
    }
  }
  return request;
}

Result<Request> decode_watch_later(wire::Frame& /*frame*/) {
  return refuse(v1::INVALID_REQUEST, "a watch takes one request; open another for the next");
}

Result<Request> decode_settle_batch(wire::Frame& frame) {
  using Fields = v1::SettleBatchRequest;
  Request request;
  auto& command = request.command.emplace<core::Settle>();
  Result<> parsed;
  for (wire::RunReader reader(frame.runs()); parsed && reader.next();) {
    switch (reader.tag_and_type()) {
      case bytes_field(Fields::kNamespaceFieldNumber):
        request.namespace_name = take_bytes(reader);
        break;
      case bytes_field(Fields::kSettlementsFieldNumber):
        parsed = add_settlement(reader.get_message(), command);
        break;
      case bytes_field(Fields::kProducerFieldNumber):
        parsed = parse_small(take_bytes(reader), command.producer.emplace());
        break;
      default:
        reader.skip();
    }
  }
  return parsed.map([&] { return std::move(request); });
}

Result<Request> decode_settle(wire::Frame& frame) {
  Result<Request> request = decode_settle_batch(frame);
  if (request && std::get<core::Settle>(request->command).settlements.size() != 1) {
    return refuse(v1::INVALID_REQUEST, "Settle takes one settlement, with a receipt and an action");
  }
  return request;
}

Result<Request> decode_subscribe_first(wire::Frame& frame) {
  v1::SubscribeRequest first;
  if (const auto parsed = parse_small(frame.whole(), first); !parsed) {
    return pass_on(parsed);
  }
  if (!first.has_start() || !first.settlements().empty()) {
    return refuse(v1::INVALID_REQUEST,
                  "the first request of a subscription needs start, and takes no settlements");
  }
  return Request{
      first.start().namespace_(),
      core::Subscribe{first.start(),
                      first.has_prefetch() ? std::optional(first.prefetch()) : std::nullopt}};
}

Result<Request> decode_subscribe_later(wire::Frame& frame) {
  using Fields = v1::SubscribeRequest;
  Request request;
  auto& command = request.command.emplace<core::Settle>();
  Result<> parsed;
  for (wire::RunReader reader(frame.runs()); parsed && reader.next();) {
    switch (reader.tag_and_type()) {
      case bytes_field(Fields::kStartFieldNumber):
        return refuse(v1::INVALID_REQUEST, "only the first request of a subscription takes start");
      case bytes_field(Fields::kSettlementsFieldNumber):
        parsed = add_settlement(reader.get_message(), command);
        break;
      case bytes_field(Fields::kProducerFieldNumber):
        parsed = parse_small(take_bytes(reader), command.producer.emplace());
        break;
      case number_field(Fields::kPrefetchFieldNumber):
        command.prefetch = reader.get_uint32();
        break;
      default:
        reader.skip();
    }
  }
  return parsed.map([&] { return std::move(request); });
}

}  // namespace weir::rpc
