#include <algorithm>
#include <list>

#include "client/src/response.h"
#include "proto/wire/fields.h"
#include "proto/wire/limits.h"
#include "proto/wire/message.h"
#include "tests/fuzz/composer.h"
#include "tests/fuzz/session.h"
#include "tests/fuzz/targets.h"
#include "tests/support/text_proto.h"
#include "weir/message.h"

namespace weir::fuzz {
namespace {

/// Each slice has an allocation of its own, so that a read past its end is seen.
detail::Incoming sliced(std::string_view bytes, std::size_t slice_bytes) {
  const auto copies = std::make_shared<std::list<std::vector<char>>>();
  std::vector<std::string_view> slices;
  for (std::size_t at = 0; at < bytes.size(); at += slice_bytes) {
    const std::string_view slice = bytes.substr(at, slice_bytes);
    slices.emplace_back(copies->emplace_back(slice.begin(), slice.end()).data(), slice.size());
  }
  return std::make_shared<wire::Frame>(std::move(slices), copies);
}

/// What was read, in a form that can be compared.
using Reading = std::vector<std::string>;

std::string text_of(const std::optional<core::Duration>& duration) {
  return duration ? std::to_string(duration->count()) : "none";
}

std::string text_of(const core::Write& write) {
  return fmt::format("{} {} {} {} {} {} {}", write.bucket, write.key,
                     static_cast<int>(write.action), write.value, write.if_revision.has_value(),
                     write.if_revision.value_or(0), text_of(write.ttl));
}

Reading reading_of(const core::Command& command) {
  Reading all;
  const auto add_publications = [&](const std::vector<core::Publication>& publications) {
    for (const auto& [destination, message] : publications) {
      all.emplace_back(destination);
      all.emplace_back(message);
    }
  };
  const auto add_writes = [&](const std::vector<core::Write>& writes) {
    for (const core::Write& write : writes) {
      all.push_back(text_of(write));
    }
  };
  if (const auto* publish = std::get_if<core::Publish>(&command)) {
    all.assign(publish->messages.begin(), publish->messages.end());
    all.emplace_back(publish->destination);
  } else if (const auto* transact = std::get_if<core::Transact>(&command)) {
    all.assign(transact->acks.begin(), transact->acks.end());
    add_publications(transact->publications);
    add_writes(transact->writes);
  } else if (const auto* ask = std::get_if<core::Ask>(&command)) {
    all = {std::string(ask->destination), std::string(ask->message), text_of(ask->timeout),
           ask->max_replies ? std::to_string(*ask->max_replies) : "none"};
  } else if (const auto* get = std::get_if<v1::GetEntryRequest>(&command)) {
    all = {get->bucket(), get->key()};
  } else if (const auto* settle = std::get_if<core::Settle>(&command)) {
    for (const core::Settlement& each : settle->settlements) {
      all.push_back(fmt::format("{} {} {} {} {}", each.receipt, int{each.action}, each.publications,
                                each.writes, each.acks));
    }
    add_publications(settle->publications);
    add_writes(settle->writes);
    all.insert(all.end(), settle->acks.begin(), settle->acks.end());
  }
  return all;
}

/// With a Multiplex frame, its calls are decoded too.
Reading decoded(rpc::Codec::Decode decode, std::string_view bytes, std::size_t slice_bytes) {
  const detail::Incoming frame = sliced(bytes, slice_bytes);
  const auto request = decode(*frame);
  if (!request) {
    return {request.error().message()};
  }
  Reading all = request->calls.empty() ? reading_of(request->command) : Reading();
  for (const auto& [id, field, encoded] : request->calls) {
    all.push_back(fmt::format("{} {}", id, field));
    if (const rpc::Codec* codec = rpc::multiplexed_codec(field)) {
      std::ranges::move(decoded(codec->decode, encoded, encoded.size()), std::back_inserter(all));
    }
  }
  return all;
}

core::Write write_of(const v1::Write& stock) {
  using enum core::Write::Action;
  const auto other_action = stock.erase() ? erase : (stock.check() ? check : none);
  return {stock.bucket(),
          stock.key(),
          stock.has_put() ? put : other_action,
          stock.put(),
          stock.has_if_revision() ? std::optional(stock.if_revision()) : std::nullopt,
          stock.has_ttl() ? std::optional(wire::from_proto(stock.ttl())) : std::nullopt};
}

Reading reading_of(const v1::MultiplexRequest::Call& call) {
  if (call.has_ask()) {
    const v1::AskRequest& ask = call.ask();
    const std::string message = ask.message().SerializeAsString();
    return reading_of(
        core::Ask{ask.destination(),
                  message,
                  {},
                  ask.has_timeout() ? std::optional(wire::from_proto(ask.timeout())) : std::nullopt,
                  ask.has_max_replies() ? std::optional(ask.max_replies()) : std::nullopt});
  }
  if (call.has_get_entry()) {
    return reading_of(core::Command(call.get_entry()));
  }
  Reading all(call.transact().acks().begin(), call.transact().acks().end());
  for (const v1::Publication& publication : call.transact().publishes()) {
    all.push_back(publication.destination());
    all.push_back(publication.message().SerializeAsString());
  }
  for (const v1::Write& write : call.transact().writes()) {
    all.push_back(text_of(write_of(write)));
  }
  return all;
}

/// Transactions, requests and reads mean to the broker what they meant to Protobuf as it sent them.
void check_calls(std::string_view bytes, std::size_t slice_bytes) {
  v1::MultiplexRequest stock;
  // A longer one may pass a limit of the broker's.
  if (bytes.size() > 2 * wire::max_multiplexed_calls ||
      !stock.ParseFromString(std::string(bytes)) || stock.calls().empty()) {
    return;
  }
  stock.DiscardUnknownFields();
  Reading meant;
  for (const auto& call : stock.calls()) {
    meant.push_back(fmt::format("{} {}", call.id(), int{call.request_case()}));
    std::ranges::move(reading_of(call), std::back_inserter(meant));
  }
  require(decoded(rpc::decode_multiplex, stock.SerializeAsString(), slice_bytes) == meant,
          "the broker reads other calls than Protobuf");
}

template <typename Read>
std::optional<Reading> unless_malformed(Read read) {
  try {
    return read();
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
}

void check_frame(std::string_view bytes, std::size_t slice_bytes) {
  const detail::Incoming frame = sliced(bytes, slice_bytes);
  require(fmt::format("{}", fmt::join(frame->runs(), "")) == bytes && frame->whole() == bytes,
          "a frame's pieces do not add up to it");
}

void check_request(rpc::Codec::Decode decode, std::string_view bytes, std::size_t slice_bytes) {
  const auto read = [&](std::size_t size) {
    return unless_malformed([&] { return decoded(decode, bytes, size); });
  };
  require(read(slice_bytes) == read(bytes.size()), "slicing changes a request");
}

void check_response(std::string_view bytes, std::size_t slice_bytes) {
  const auto read = [&](std::size_t size) {
    return unless_malformed([&] {
      const detail::Response response = detail::read_response(sliced(bytes, size));
      Reading all{fmt::format("{} {} {}", response.dropped, response.settled.size(),
                              response.demand.value_or(0))};
      for (const v1::Batch& batch : response.batches) {
        all.push_back(batch.SerializeAsString());
      }
      for (std::size_t i = 0; response.deliveries && i < response.deliveries->messages.size();
           ++i) {
        const Delivery delivery(response.deliveries->messages[i].share());
        all.push_back(fmt::format(
            "{} {} {} {} {} {} {} {} {} {}", delivery.id(), delivery.body(), delivery.attempt(),
            delivery.headers().size(), delivery.publish_time().time_since_epoch().count(),
            delivery.ttl().value_or(Duration()).count(), delivery.ready_time().has_value(),
            delivery.last_error().value_or(Failure()).text,
            delivery.dead_letter().value_or(DeadLetter()).reason, delivery.state().has_value()));
      }
      return all;
    });
  };
  require(read(slice_bytes) == read(bytes.size()), "slicing changes a response");

  v1::PublishBatchResponse stock;
  const auto ids = unless_malformed([&] {
    Reading all;
    for (const detail::Verdict& verdict : detail::read_publish_verdicts(bytes)) {
      all.emplace_back(verdict.id);
    }
    return all;
  });
  if (ids && stock.ParseFromString(std::string(bytes))) {
    require(std::ranges::equal(*ids, stock.results(), {}, {}, &v1::PublishResult::id),
            "the SDK reads other ids than Protobuf");
  }
}

/// A message that the broker accepts must read the same to it, to Protobuf and to the SDK.
void check_message(std::string_view bytes) {
  wire::MessageView view;
  if (!wire::parse_message(bytes, view)) {
    return;
  }
  std::string frame;
  wire::start_nested(frame, v1::SubscribeResponse::kDeliveriesFieldNumber,
                     v1::Delivery::kMessageFieldNumber, bytes, 0);
  v1::SubscribeResponse response;
  require(response.ParseFromString(frame), "Protobuf refuses a message that the broker accepts");
  const v1::Message& stock = response.deliveries(0).message();
  const Delivery ours(detail::read_response(sliced(frame, 7)).deliveries->messages.at(0).share());

  const auto texts_of = [](const auto& message) {
    return std::array<std::string_view, 7>{message.body(),           message.routing_key(),
                                           message.content_type(),   message.reply_to(),
                                           message.correlation_id(), message.message_group(),
                                           message.dedup_id()};
  };
  const std::array texts{view.body,           view.routing_key,   view.content_type, view.reply_to,
                         view.correlation_id, view.message_group, view.dedup_id};
  require(texts_of(stock) == texts && texts_of(ours) == texts &&
              stock.priority() == view.priority && ours.priority() == view.priority &&
              wire::field_of(bytes, v1::Message::kDedupIdFieldNumber) == view.dedup_id,
          "a message's properties read differently");
  const auto agree = [](bool present, const auto& value, const auto& seen) {
    return present ? seen == wire::from_proto(value) : !seen;
  };
  require(agree(stock.has_delay(), stock.delay(), view.delay) &&
              agree(stock.has_due_time(), stock.due_time(), view.due_time) &&
              agree(stock.has_ttl(), stock.ttl(), view.ttl),
          "a message's times read differently");
  require(ours.headers().size() == stock.headers().size(), "the SDK counts other headers");
  for (const auto& [name, value] : stock.headers()) {
    require(view.header(name) == value && ours.header(name) == value, "header {} differs", name);
  }
}

}  // namespace

/// The first two bytes choose a method and a size of slice. The rest is tried as everything.
void fuzz_wire(Input input) {
  const rpc::Codec& codec = rpc::codec_for(input.pick(all_methods())->name());
  const std::size_t slice_bytes = 1 + input.below(64);
  const std::string_view bytes = input.rest();
  check_frame(bytes, slice_bytes);
  check_request(codec.decode, bytes, slice_bytes);
  if (codec.decode_later != nullptr) {
    check_request(codec.decode_later, bytes, slice_bytes);
  }
  check_calls(bytes, slice_bytes);
  check_response(bytes, slice_bytes);
  check_message(bytes);
}

Seeds wire_seeds() {
  Seeds seeds;
  const auto add = [&](std::size_t method, const Proto& proto) {
    seeds.push_back(std::string{static_cast<char>(method), static_cast<char>(seeds.size())} +
                    proto.SerializeAsString());
  };
  const Composer composer;
  for (const std::string& choices : random_seeds(4, 4000)) {
    Input input(choices);
    for (std::size_t method = 0; method < all_methods().size(); ++method) {
      const auto request = make_proto(all_methods()[method]->input_type());
      composer.fill(*request, input);
      if (request->ByteSizeLong() < 1000) {
        add(method, *request);
      }
    }
  }
  const std::string message = R"(
      body: 'b' headers { key: 'k' value: 'v' } routing_key: 'r' content_type: 'c' reply_to: 't'
      correlation_id: 'i' dedup_id: 'd' ttl { seconds: 1 nanos: 5 })";
  add(0, test::proto<v1::Message>(message + " message_group: 'g' delay { seconds: 1 }"));
  add(0, test::proto<v1::Message>(message + " priority: 9 due_time { seconds: 1 }"));
  add(std::ranges::find(all_methods(), "Multiplex", &Method::name) - all_methods().begin(),
      test::proto<v1::MultiplexRequest>(R"(
      calls { id: 1 transact { acks: 'r' publishes { destination: 'a' message { body: 'b' } }
                               writes { bucket: 'a' key: 'x' put: '' if_revision: 0 ttl {} }
                               writes { erase: true if_revision: 7 } writes { check: true }
                               writes { erase: false } } }
      calls { id: 2 ask { destination: 'a' message { body: 'b' } timeout { nanos: 5000 }
                          max_replies: 0 } }
      calls { get_entry { bucket: 'a' key: 'x' } } calls {})"));
  add(0, test::proto<v1::PublishBatchResponse>(
             "results { id: 'a' duplicate: true } results { error { message: 'no' } }"));
  add(0, test::proto<v1::SubscribeResponse>(R"(
      subscribed { queue: 'a' } settled { results {} results { error { reason: LEASE_LOST } } }
      dropped: 2 demand: 3 batches { size: 1 partial: true } breaker { state: OPEN }
      deliveries { id: 'a' receipt: 'r' attempt: 2 publish_time { seconds: 1 } state: READY
                   last_error { text: 'e' } dead_letter { reason: EXPIRED time { seconds: 1 } }
                   ready_time { seconds: 1 } message { )" +
                                            message + "} }"));
  return seeds;
}

}  // namespace weir::fuzz
