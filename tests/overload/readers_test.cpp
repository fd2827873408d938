#include <list>
#include <set>
#include <thread>

#include "proto/wire/transport.h"
#include "tests/overload/load.h"

namespace weir::test {

TEST_CASE("hundreds of listeners that never read are ended, and one that reads misses nothing") {
  Broker broker;
  const Stubs stubs(broker);
  stubs.must(&Admin::CreateTopic, "name: 'news'");
  const auto listeners = [&] { return stubs.must(&Admin::GetTopic, "name: 'news'").listeners(); };
  const auto start = proto<v1::SubscribeRequest>(
      "start { source: 'news' prefetch_bytes: 268435456 } prefetch: 65535");
  std::list<RawCall> deaf;
  while (deaf.size() < scaled(200, 1000)) {
    deaf.emplace_back(narrow_channel(broker.address()), "/weir.v1.Broker/Subscribe").write(start);
  }
  LongContext context;
  const auto reader = stubs.broker->Subscribe(&context);
  reader->Write(start);
  REQUIRE(eventually([&] { return listeners() == deaf.size() + 1; }));

  // Messages this small are copied for each listener.
  const auto batch = batch_of("news", 64, 4 * kib);
  for (int round = 0; round < 48; ++round) {
    const auto published = stubs.must(&Data::PublishBatch, batch);
    v1::SubscribeResponse response;
    for (int next = 0; next < published.results_size();) {
      REQUIRE(reader->Read(&response));
      REQUIRE(response.settled().empty());
      for (const v1::Delivery& delivery : response.deliveries()) {
        REQUIRE(delivery.id() == published.results(next++).id());
      }
    }
  }
  CHECK(eventually([&] { return listeners() <= deaf.size(); }));
  check_peak_below(broker, scaled(900, 1400) * mib);

  std::set<grpc::StatusCode> codes;
  for (auto call = deaf.begin(); call != deaf.end() && !codes.contains(grpc::UNAVAILABLE); ++call) {
    codes.insert(call->finish().error_code());
  }
  codes.erase(grpc::OK);
  CHECK(codes == std::set{grpc::UNAVAILABLE});
}

TEST_CASE(
    "a subscriber that reads gets all its messages while others use up the memory for responses") {
  Broker broker;
  const Stubs stubs(broker);
  stubs.must(&Admin::CreateTopic, "name: 'news'");
  stubs.must(&Admin::CreateQueue, "name: 'archive'");
  stubs.must(&Data::PublishBatch, batch_of("archive", 900, 4 * kib));
  LongContext context;
  const auto reader = stubs.broker->Subscribe(&context);
  reader->Write(proto<v1::SubscribeRequest>("start { source: 'news' } prefetch: 65535"));
  v1::SubscribeResponse response;
  REQUIRE(reader->Read(&response));

  const auto channel = narrow_channel(broker.address());
  const auto peek = proto<v1::PeekRequest>("queue: 'archive' page_size: 1000");
  std::list<RawCall> deaf;
  REQUIRE(eventually([&] {
    for (int i = 0; i < 100; ++i) {
      deaf.emplace_back(channel, "/weir.v1.Admin/Peek").write(peek);
    }
    return stubs.call(&Admin::Peek, peek).reason == "BROKER_BUSY";
  }));
  for (int round = 0; round < 3; ++round) {
    stubs.must(&Data::PublishBatch, batch_of("news", 100, 4 * kib));
    for (int delivered = 0; delivered < 100; delivered += response.deliveries_size()) {
      REQUIRE(reader->Read(&response));
      CHECK(response.settled().empty());
    }
  }
}

TEST_CASE("peeks and receives that are never read take bounded memory, and lose no message") {
  Broker broker;
  const Stubs stubs(broker);
  Bystander bystander(broker);
  stubs.must(&Admin::CreateQueue, "name: 'jobs' settings { lease { seconds: 600 } }");
  stubs.must(&Data::PublishBatch, batch_of("jobs", 900, 4 * kib));
  const auto channel = narrow_channel(broker.address());
  const auto peek = proto<v1::PeekRequest>("queue: 'jobs' page_size: 1000");
  std::list<RawCall> deaf;
  while (deaf.size() < scaled(400, 4000)) {
    deaf.emplace_back(channel, "/weir.v1.Admin/Peek").write(peek);
  }
  bystander.be_served();

  // One that is refused gives its messages back, and room returns by itself.
  Answered<v1::ReceiveResponse> received;
  REQUIRE(eventually([&] {
    received = stubs.call(&Data::Receive, "queue: 'jobs' max_messages: 900");
    return received.reason != "BROKER_BUSY";
  }));
  REQUIRE(received.response.deliveries_size() == 900);
  CHECK(received.response.deliveries(0).attempt() == 1);
  check_peak_below(broker, 800 * mib);
}

TEST_CASE("publishers that never read their refusals take bounded memory") {
  Broker broker;
  Bystander bystander(broker);
  // Each of these few bytes earns a long refusal.
  const auto batch = batch_of("nowhere", wire::max_frame_items, 0);
  const grpc::Slice slice = wire::to_slice(batch.SerializeAsString());
  std::list<RawCall> deaf;
  {
    std::list<std::jthread> threads;
    while (deaf.size() < scaled(60, 300)) {
      RawCall& call =
          deaf.emplace_back(narrow_channel(broker.address()), "/weir.v1.Broker/PublishStream");
      threads.emplace_back([&] {
        for (int i = 0; i < 24 && call.write(grpc::ByteBuffer(&slice, 1)); ++i) {
        }
      });
      bystander.be_served();
    }
    // Those that the broker no longer reads from may still be writing.
    CHECK(eventually([&] {
      bystander.be_served();
      return broker.process().err().find("were not reading") != std::string::npos;
    }));
    for (RawCall& call : deaf) {
      call.context.TryCancel();
    }
  }
  check_peak_below(broker, 900 * mib);
}

}  // namespace weir::test
