#include <grpcpp/generic/generic_stub.h>

#include <array>
#include <ctime>
#include <set>
#include <vector>

#include "grpc/health/v1/health.grpc.pb.h"
#include "grpc/reflection/v1alpha/reflection.grpc.pb.h"
#include "proto/wire/limits.h"
#include "proto/wire/transport.h"
#include "tests/end_to_end/stubs.h"
#include "tests/support/sanitized.h"

namespace weir::test {
namespace {

v1::SettleRequest settlement(const v1::Delivery& delivery, v1::Action action) {
  v1::SettleRequest request;
  request.mutable_settlement()->set_receipt(delivery.receipt());
  request.mutable_settlement()->set_action(action);
  return request;
}

/// Sends bytes that no stub would.
Answered<grpc::ByteBuffer> call_raw(const Stubs& stubs, const std::string& method,
                                    std::string frame) {
  const grpc::Slice slice = wire::to_slice(std::move(frame));
  grpc::GenericStub stub(stubs.channel);
  grpc::CompletionQueue queue;
  Context context;
  Answered<grpc::ByteBuffer> answered;
  const auto call = stub.PrepareUnaryCall(&context, method, grpc::ByteBuffer(&slice, 1), &queue);
  call->StartCall();
  call->Finish(&answered.response, &answered.status, &context);
  void* tag = nullptr;
  bool ok = false;
  queue.Next(&tag, &ok);
  answered.reason = context.reason();
  return answered;
}

}  // namespace

TEST_CASE("stock stubs publish, receive and ack, and an answered ack survives a kill") {
  Broker broker;
  const Stubs stubs(broker);
  stubs.must(&Admin::CreateQueue, "name: 'jobs'");
  const auto published =
      stubs.must(&Data::Publish,
                 "destination: 'jobs' message { body: 'one' headers { key: 'k' value: 'v' } }");
  stubs.must(&Data::Publish, "destination: 'jobs'");

  const auto received = stubs.must(&Data::Receive, "queue: 'jobs'");
  REQUIRE(received.deliveries_size() == 1);
  const v1::Delivery& job = received.deliveries(0);
  CHECK(job.id() == published.id());
  CHECK(job.message().body() == "one");
  CHECK(job.message().headers().at("k") == "v");
  CHECK(job.attempt() == 1);
  CHECK(std::abs(job.publish_time().seconds() - std::time(nullptr)) < 600);
  stubs.must(&Data::Settle, settlement(job, v1::ACK));
  const auto again = stubs.call(&Data::Settle, settlement(job, v1::ACK));
  CHECK(again.status.error_code() == grpc::FAILED_PRECONDITION);
  CHECK(again.reason == "LEASE_LOST");

  broker.crash_and_restart();
  const auto left = Stubs(broker).must(&Admin::Peek, "queue: 'jobs'");
  REQUIRE(left.messages_size() == 1);
  CHECK(left.messages(0).id() > published.id());
  CHECK(left.messages(0).message().body().empty());
}

TEST_CASE("stock stubs ack and publish as one, by Transact or by Settle") {
  Broker broker;
  const Stubs stubs(broker);
  stubs.must(&Admin::CreateQueue, "name: 'in'");
  stubs.must(&Admin::CreateQueue, "name: 'out'");
  stubs.must(&Data::PublishBatch, "destination: 'in' messages {} messages {}");
  const auto held = stubs.must(&Data::Receive, "queue: 'in' max_messages: 2").deliveries();
  const auto result = proto<v1::Publication>("destination: 'out' message { dedup_id: 'a' }");

  v1::TransactRequest request;
  request.add_acks(held.at(0).receipt());
  *request.add_publishes() = result;
  request.add_publishes()->set_destination("missing");
  const auto refused = stubs.call(&Data::Transact, request);
  CHECK(refused.status.error_code() == grpc::NOT_FOUND);
  CHECK(stubs.queue("in").leased() == 2);
  for (int i = 0; i < 9'998; ++i) {
    request.add_publishes();
  }
  CHECK(stubs.call(&Data::Transact, request).reason == "FRAME_TOO_LARGE");
  request.mutable_publishes()->DeleteSubrange(1, 9'999);
  const auto first = stubs.must(&Data::Transact, request).published().at(0);
  CHECK_FALSE(first.duplicate());
  CHECK(stubs.call(&Data::Transact, request).reason == "LEASE_LOST");

  auto ack = settlement(held.at(1), v1::ACK);
  *ack.mutable_settlement()->add_publishes() = result;
  const auto second = stubs.must(&Data::Settle, ack).published().at(0);
  CHECK(second.duplicate());
  CHECK(second.id() == first.id());
  CHECK(stubs.queue("in").leased() == 0);
  CHECK(stubs.queue("out").ready() == 1);
}

TEST_CASE("health and reflection describe the broker") {
  const Broker broker;
  const Stubs stubs(broker);
  namespace health = grpc::health::v1;
  CHECK(stubs.must(&health::Health::Stub::Check, "").status() ==
        health::HealthCheckResponse::SERVING);
  CHECK(stubs.call(&health::Health::Stub::Check, "service: 'other'").status.error_code() ==
        grpc::NOT_FOUND);
  Context watching;
  health::HealthCheckResponse watched;
  REQUIRE(health::Health::NewStub(stubs.channel)->Watch(&watching, {})->Read(&watched));
  CHECK(watched.status() == health::HealthCheckResponse::SERVING);

  namespace reflection = grpc::reflection::v1alpha;
  Context context;
  const auto stream =
      reflection::ServerReflection::NewStub(stubs.channel)->ServerReflectionInfo(&context);
  const auto ask = [&](const std::string& request) {
    reflection::ServerReflectionResponse response;
    REQUIRE(stream->Write(proto<reflection::ServerReflectionRequest>(request)));
    REQUIRE(stream->Read(&response));
    return response;
  };
  const auto listed = ask("list_services: ''");
  std::set<std::string> services;
  for (const auto& service : listed.list_services_response().service()) {
    services.insert(service.name());
    CHECK(ask("file_containing_symbol: '" + service.name() + "'").has_file_descriptor_response());
  }
  for (const char* name : {"weir.v1.Broker", "weir.v1.Admin", "grpc.health.v1.Health"}) {
    CHECK(services.contains(name));
  }
}

TEST_CASE("a long poll whose client went away takes nothing from a live consumer") {
  const Broker broker;
  const Stubs stubs(broker);
  stubs.must(&Admin::CreateQueue, "name: 'jobs'");
  grpc::CompletionQueue queue;
  Context context;
  v1::ReceiveResponse response;
  grpc::Status status;
  const auto poll = stubs.broker->AsyncReceive(
      &context, proto<v1::ReceiveRequest>("queue: 'jobs' wait { seconds: 600 }"), &queue);
  poll->Finish(&response, &status, &context);
  // Calls on one connection reach the broker in order, so these two enclose the parked poll's end.
  static_cast<void>(stubs.queue("jobs"));
  context.TryCancel();
  void* tag = nullptr;
  bool ok = false;
  queue.Next(&tag, &ok);
  static_cast<void>(stubs.queue("jobs"));

  stubs.must(&Data::Publish, "destination: 'jobs'");
  const auto received = Stubs(broker).must(&Data::Receive, "queue: 'jobs'");
  REQUIRE(received.deliveries_size() == 1);
  CHECK(received.deliveries(0).attempt() == 1);
}

TEST_CASE("a subscription that is closed returns its message free, and one that breaks pays") {
  const Broker broker;
  const Stubs stubs(broker);
  stubs.must(&Admin::CreateQueue, "name: 'jobs' settings { lease { seconds: 300 } }");
  stubs.must(&Data::PublishBatch, "destination: 'jobs' messages {} messages {}");
  Context context;
  const auto stream = stubs.broker->Subscribe(&context);
  v1::SubscribeResponse response;
  stream->Write(proto<v1::SubscribeRequest>("start { source: 'jobs' }"));
  REQUIRE(stream->Read(&response));
  CHECK(response.subscribed().lease().seconds() == 300);
  REQUIRE(stream->Read(&response));
  CHECK(response.deliveries_size() == 1);

  std::uint32_t attempt = 1;
  SUBCASE("closed") {
    stream->WritesDone();
    CHECK(stream->Finish().ok());
  }
  SUBCASE("broken") {
    context.TryCancel();
    attempt = 2;
  }
  REQUIRE(eventually([&] { return stubs.queue("jobs").ready() == 2; }));
  CHECK(stubs.must(&Data::Receive, "queue: 'jobs'").deliveries(0).attempt() == attempt);
}

TEST_CASE("a bad message fails alone, and its stream goes on") {
  const Broker broker;
  const Stubs stubs(broker);
  stubs.must(&Admin::CreateQueue, "name: 'jobs'");
  Context context;
  const auto stream = stubs.broker->PublishStream(&context);
  auto batch =
      proto<v1::PublishBatchRequest>("destination: 'jobs' messages {} messages {} messages {}");
  {
    const google::protobuf::LogSilencer quiet;
    batch.mutable_messages(1)->set_routing_key("\xff");
    stream->Write(batch);
  }
  stream->Write(proto<v1::PublishBatchRequest>("destination: 'nowhere' messages {}"));
  stream->Write(proto<v1::PublishBatchRequest>("destination: 'jobs' messages {}"));
  stream->WritesDone();

  std::vector<v1::Reason> reasons;
  for (v1::PublishBatchResponse response; stream->Read(&response);) {
    for (const v1::PublishResult& result : response.results()) {
      reasons.push_back(result.error().reason());
      CHECK(result.id().empty() == result.has_error());
    }
  }
  constexpr v1::Reason none = v1::REASON_UNSPECIFIED;
  CHECK(reasons == std::vector{none, v1::INVALID_MESSAGE, none, v1::NAME_NOT_FOUND, none});
  CHECK(stream->Finish().ok());
  CHECK(stubs.must(&Data::Receive, "queue: 'jobs' max_messages: 9").deliveries_size() == 3);
}

TEST_CASE("an answer and the delivery that it made room for come in one response") {
  const Broker broker;
  const Stubs stubs(broker);
  stubs.must(&Admin::CreateQueue, "name: 'jobs' settings { transient: true }");
  stubs.must(&Data::Publish, "destination: 'jobs'");
  Context context;
  const auto stream = stubs.broker->Subscribe(&context);
  stream->Write(proto<v1::SubscribeRequest>("start { source: 'jobs' }"));
  v1::SubscribeResponse response;
  REQUIRE(stream->Read(&response));
  for (int round = 0; round < 50; ++round) {
    REQUIRE(stream->Read(&response));
    REQUIRE(response.deliveries_size() == 1);
    CHECK(response.settled_size() == std::min(round, 1));
    v1::SubscribeRequest release;
    *release.add_settlements() = settlement(response.deliveries(0), v1::RELEASE).settlement();
    stream->Write(release);
  }
}

TEST_CASE("a request past a limit, or not a request at all, is refused and changes nothing") {
  Broker broker;
  const Stubs stubs(broker);
  stubs.must(&Admin::CreateQueue, "name: 'jobs'");
  const auto empty_messages = [](std::size_t count) {
    std::string frame = "\x12\x04jobs";
    for (std::size_t i = 0; i < count; ++i) {
      frame.append("\x1a\0", 2);
    }
    return frame;
  };
  const std::string batch = "/weir.v1.Broker/PublishBatch";
  CHECK(call_raw(stubs, batch, empty_messages(10'001)).reason == "FRAME_TOO_LARGE");
  CHECK(call_raw(stubs, batch, empty_messages(10'000'000)).reason == "FRAME_TOO_LARGE");
  if (memory_is_measurable) {
    CHECK(broker.process().peak_resident_bytes() < 200 * wire::mib);
  }
  CHECK(call_raw(stubs, batch, std::string(66 * wire::mib, 'x')).status.error_code() ==
        grpc::RESOURCE_EXHAUSTED);
  for (const char* method : {"Broker/Publish", "Broker/Settle", "Broker/Receive", "Admin/Bind"}) {
    CHECK(call_raw(stubs, std::string("/weir.v1.") + method, "\x12\x7f").reason ==
          "INVALID_REQUEST");
  }
  CHECK(stubs.call(&Data::Publish, "namespace: 'other' destination: 'jobs'").reason ==
        "NAMESPACE_NOT_FOUND");
  CHECK(stubs.call(&Data::Receive, "queue: 'jobs' max_messages: 0").reason == "INVALID_REQUEST");
  CHECK(stubs.call(&Data::Settle, "").reason == "INVALID_REQUEST");
  CHECK(stubs.queue("jobs").ready() == 0);
  CHECK(call_raw(stubs, batch, empty_messages(10'000)).status.ok());
  CHECK(stubs.queue("jobs").ready() == 10'000);
}

TEST_CASE("responses fit a stock client's 4 MiB however much is asked for") {
  const Broker broker;
  const Stubs stubs(broker);
  stubs.must(&Admin::CreateQueue, "name: 'jobs'");
  auto request = proto<v1::PublishRequest>("destination: 'jobs'");
  request.mutable_message()->set_body(std::string(wire::mib, 'x'));
  for (int i = 0; i < 6; ++i) {
    stubs.must(&Data::Publish, request);
  }
  const auto page = stubs.must(&Admin::Peek, "queue: 'jobs'");
  CHECK(page.messages_size() == 3);
  CHECK_FALSE(page.next_page_token().empty());
  CHECK(stubs.must(&Data::Receive, "queue: 'jobs' max_messages: 6").deliveries_size() == 3);
}

TEST_CASE("subscribers that never read take bounded memory, and publishers and consumers go on") {
  Broker broker;
  const Stubs stubs(broker);
  stubs.must(&Admin::CreateTopic, "name: 'news'");
  stubs.must(&Admin::CreateQueue, "name: 'jobs' settings { transient: true }");
  stubs.must(&Admin::Bind, "topic: 'news' binding { queue: 'jobs' }");

  // Their leases keep running out and they keep asking for more, but they read nothing.
  const Stubs deaf(broker);
  std::array<Context, 2> contexts;
  const std::array streams{deaf.broker->Subscribe(&contexts[0]),
                           deaf.broker->Subscribe(&contexts[1])};
  const std::string terms = "' lease { nanos: 100000000 } } prefetch: 65535";
  streams[0]->Write(proto<v1::SubscribeRequest>("start { source: 'news" + terms));
  streams[1]->Write(proto<v1::SubscribeRequest>("start { source: 'jobs" + terms));
  REQUIRE(eventually([&] {
    return stubs.queue("jobs").subscribers() == 1 &&
           stubs.must(&Admin::GetTopic, "name: 'news'").listeners() == 1;
  }));

  auto batch = proto<v1::PublishBatchRequest>("destination: 'news'");
  for (int i = 0; i < 30; ++i) {
    batch.add_messages()->set_body(std::string(100 * wire::kib, 'x'));
  }
  std::set<std::string> done;
  const auto work = [&] {
    v1::SettleBatchRequest acks;
    const auto jobs = stubs.must(&Data::Receive, "queue: 'jobs' max_messages: 100 wait {}");
    for (const v1::Delivery& job : jobs.deliveries()) {
      *acks.add_settlements() = settlement(job, v1::ACK).settlement();
      done.insert(job.id());
    }
    stubs.must(&Data::SettleBatch, acks);
    return !jobs.deliveries().empty();
  };
  constexpr std::size_t rounds = 300;
  for (std::size_t round = 0; round < rounds; ++round) {
    REQUIRE_FALSE(stubs.must(&Data::PublishBatch, batch).results().rbegin()->has_error());
    for (const auto& stream : streams) {
      stream->Write({});
    }
    // What the deaf subscriber has abandoned twice comes one at a time.
    while (work()) {
    }
  }
  CHECK(eventually([&] {
    work();
    return done.size() == rounds * 30;
  }));
  // Nearly 900 MiB went by each of them.
  if (memory_is_measurable) {
    CHECK(broker.process().peak_resident_bytes() < 300 * wire::mib);
  }
}

}  // namespace weir::test
