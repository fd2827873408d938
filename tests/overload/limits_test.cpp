#include <functional>
#include <string>
#include <vector>

#include "tests/overload/load.h"

namespace weir::test {
namespace {

/// The reason for which the first message was refused, if it was.
std::string refusal_of(const Stubs& stubs, const v1::PublishBatchRequest& batch) {
  const auto answered = stubs.call(&Data::PublishBatch, batch);
  if (!answered.status.ok()) {
    return answered.reason.empty() ? answered.status.error_message() : answered.reason;
  }
  const v1::PublishResult& result = answered.response.results(0);
  return result.has_error() ? v1::Reason_Name(result.error().reason()) : "";
}

std::string refusal_to_subscribe(const Stubs& stubs, const std::string& request) {
  RawCall call(stubs.channel, "/weir.v1.Broker/Subscribe");
  call.write(proto<v1::SubscribeRequest>(request));
  return call.finish().ok() ? "" : call.context.reason();
}

struct Limit {
  std::string name;
  std::size_t most;
  std::string reason;
  /// Returns the reason for the refusal, if there was one.
  std::function<std::string(std::size_t)> attempt;
};

std::vector<Limit> limits_of(const Stubs& stubs) {
  const auto publish = [&](const std::function<void(v1::Message&, std::size_t)>& shape) {
    return [&stubs, shape](std::size_t amount) {
      auto batch = batch_of("jobs", 1, 0);
      shape(*batch.mutable_messages(0), amount);
      return refusal_of(stubs, batch);
    };
  };
  const auto text = [](std::size_t bytes) { return std::string(bytes, 'x'); };
  return {
      {"a message with its headers", mib, "MESSAGE_TOO_LARGE",
       publish([=](v1::Message& message, std::size_t bytes) {
         (*message.mutable_headers())["k"] = "v";
         message.set_body(text(bytes - 2));
       })},
      {"the largest message", 64 * mib, "MESSAGE_TOO_LARGE",
       [&](std::size_t bytes) { return refusal_of(stubs, batch_of("large", 1, bytes)); }},
      {"headers", 128, "INVALID_MESSAGE", publish([](v1::Message& message, std::size_t count) {
         while (message.headers().size() < count) {
           (*message.mutable_headers())[std::to_string(message.headers().size())];
         }
       })},
      {"bytes of headers", 64 * kib, "INVALID_MESSAGE",
       publish([=](v1::Message& message, std::size_t bytes) {
         (*message.mutable_headers())["k"] = text(bytes - 1);
       })},
      {"a property", kib, "INVALID_MESSAGE", publish([=](v1::Message& message, std::size_t bytes) {
         message.set_correlation_id(text(bytes));
       })},
      {"a name", 127, "INVALID_NAME",
       [&stubs, text](std::size_t bytes) {
         return stubs.call(&Admin::CreateTopic, "name: '" + text(bytes) + "'").reason;
       }},
      {"a frame", 65 * mib, "Received message larger than max (68157441 vs. 68157440)",
       [&](std::size_t bytes) {
         auto batch = batch_of("large", 2, 32 * mib);
         batch.mutable_messages(0)->mutable_body()->append(bytes - batch.ByteSizeLong(), 'x');
         return refusal_of(stubs, batch);
       }},
      {"settlements in a frame", 10'000, "FRAME_TOO_LARGE",
       [&](std::size_t count) {
         v1::SettleBatchRequest request;
         for (std::size_t i = 0; i < count; ++i) {
           request.add_settlements();
         }
         return stubs.call(&Data::SettleBatch, request).reason;
       }},
      {"a transaction", 10'000, "FRAME_TOO_LARGE",
       [&](std::size_t count) {
         v1::TransactRequest request;
         for (std::size_t i = 0; i < count; ++i) {
           request.add_publishes()->set_destination("jobs");
         }
         return stubs.call(&Data::Transact, request).reason;
       }},
      {"a receive", 10'000, "INVALID_REQUEST",
       [&](std::size_t count) {
         return stubs
             .call(&Data::Receive, "queue: 'empty' wait {} max_messages: " + std::to_string(count))
             .reason;
       }},
      {"prefetch", 65'535, "INVALID_REQUEST",
       [&](std::size_t count) {
         return refusal_to_subscribe(
             stubs, "start { source: 'empty' } prefetch: " + std::to_string(count));
       }},
      {"bytes of prefetch", 256 * mib, "INVALID_REQUEST", [&](std::size_t bytes) {
         return refusal_to_subscribe(
             stubs, "start { source: 'empty' prefetch_bytes: " + std::to_string(bytes) + " }");
       }}};
}

}  // namespace

TEST_CASE("each limit can be reached, and one past it is refused and changes nothing") {
  Broker broker;
  const Stubs stubs(broker);
  Bystander bystander(broker);
  stubs.must(&Admin::CreateQueue, "name: 'jobs'");
  stubs.must(&Admin::CreateQueue, "name: 'empty'");
  stubs.must(&Admin::CreateQueue, "name: 'large' settings { max_message_bytes: 67108864 }");
  const auto contents = [&] {
    return stubs.queue("jobs").ready() + stubs.queue("large").ready() +
           stubs.must(&Admin::ListTopics, "").topics_size();
  };
  for (const Limit& limit : limits_of(stubs)) {
    INFO(limit.name);
    const auto before = contents();
    CHECK(limit.attempt(limit.most + 1) == limit.reason);
    CHECK(contents() == before);
    CHECK(limit.attempt(limit.most) == "");
    bystander.be_served();
  }
  CHECK(stubs.queue("jobs").ready() == 10'004);
  CHECK(stubs.queue("large").ready() == 3);

  Context context;
  v1::ReceiveResponse received;
  REQUIRE(v1::Broker::Stub(narrow_channel(broker.address()))
              .Receive(&context, proto<v1::ReceiveRequest>("queue: 'large'"), &received)
              .ok());
  CHECK(received.deliveries(0).message().body().size() == 64 * mib);
  check_peak_below(broker, 1000 * mib);
}

TEST_CASE("an error's text is kept up to 4 KiB, and cut there") {
  const Broker broker;
  const Stubs stubs(broker);
  stubs.must(&Admin::CreateQueue, "name: 'jobs'");
  for (const std::size_t bytes : {4 * kib, (4 * kib) + 1}) {
    stubs.must(&Data::Publish, "destination: 'jobs'");
    auto reject = proto<v1::SettleRequest>("settlement { action: REJECT }");
    reject.mutable_settlement()->set_receipt(
        stubs.must(&Data::Receive, "queue: 'jobs'").deliveries(0).receipt());
    reject.mutable_settlement()->mutable_error()->set_text(std::string(bytes, 'x'));
    stubs.must(&Data::Settle, reject);
    const auto dead = stubs.must(&Data::Receive, "queue: 'jobs.dead'");
    CHECK(dead.deliveries(0).last_error().text().size() == 4 * kib);
  }
}

}  // namespace weir::test
