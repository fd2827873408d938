#include <future>
#include <map>

#include "proto/wire/limits.h"
#include "tests/end_to_end/stubs.h"
#include "weir/v1/bucket.grpc.pb.h"
#include "weir/v1/namespaces.grpc.pb.h"

namespace weir::test {

using Buckets = v1::Buckets::Stub;

TEST_CASE("stock stubs write, read and watch a bucket, with their sending side closed") {
  const Broker broker;
  const Stubs stubs(broker);
  stubs.must(&Buckets::CreateBucket, "name: 'b'");
  Context context;
  const auto watch = Buckets(stubs.channel).Watch(&context);
  watch->WriteLast(proto<v1::WatchRequest>("bucket: 'b' keys_only: true"), {});
  v1::WatchResponse told;
  REQUIRE(watch->Read(&told));

  const std::string write = "write { bucket: 'b' key: 'k' put: 'v' if_revision: 0 }";
  const std::uint64_t revision = stubs.must(&Buckets::WriteEntry, write).revision();
  CHECK(stubs.call(&Buckets::WriteEntry, write).reason == "CONDITION_FAILED");
  CHECK(stubs.call(&Buckets::WriteEntry, "").reason == "INVALID_REQUEST");
  CHECK(stubs.must(&Buckets::GetEntry, "bucket: 'b' key: 'k'").value() == "v");
  CHECK(stubs.call(&Buckets::GetEntry, "bucket: 'b' key: 'x'").status.error_code() ==
        grpc::NOT_FOUND);
  REQUIRE(watch->Read(&told));
  CHECK(told.changes(0).entry().revision() == revision);
  CHECK(told.changes(0).entry().value().empty());
  context.TryCancel();
  CHECK(eventually([&] { return stubs.must(&Buckets::GetBucket, "name: 'b'").watchers() == 0; }));
}

TEST_CASE("a watcher that does not read is ended, and writers go on") {
  const Broker broker;
  const Stubs stubs(broker);
  stubs.must(&Buckets::CreateBucket, "name: 'b' settings { transient: true }");
  Context context;
  const auto watch = Buckets(stubs.channel).Watch(&context);
  watch->Write(proto<v1::WatchRequest>("bucket: 'b'"));
  v1::WatchResponse told;
  REQUIRE(watch->Read(&told));
  auto write = proto<v1::WriteEntryRequest>("write { bucket: 'b' key: 'k' }");
  write.mutable_write()->set_put(std::string(wire::max_value_bytes, 'x'));
  const Stubs writer(broker);
  REQUIRE(eventually([&] {
    writer.must(&Buckets::WriteEntry, write);
    return writer.must(&Buckets::GetBucket, "name: 'b'").watchers() == 0;
  }));
  while (watch->Read(&told)) {
  }
  watch->Finish();
  CHECK(context.reason() == "BROKER_BUSY");
}

TEST_CASE("stock stubs ask, and reply with the ack") {
  const Broker broker;
  const Stubs stubs(broker);
  stubs.must(&Admin::CreateQueue, "name: 'q'");
  auto asked = std::async([&] { return stubs.call(&Data::Ask, "destination: 'q'"); });
  const v1::Delivery request =
      stubs.must(&Data::Receive, "queue: 'q' wait { seconds: 50 }").deliveries(0);
  auto settle =
      proto<v1::SettleRequest>("settlement { action: ACK publishes { message { body: 'pong' } } }");
  settle.mutable_settlement()->set_receipt(request.receipt());
  settle.mutable_settlement()->mutable_publishes(0)->set_destination(request.message().reply_to());
  stubs.must(&Data::Settle, settle);
  const v1::AskResponse response = asked.get().response;
  REQUIRE(response.replies_size() == 1);
  CHECK(response.replies(0).message().body() == "pong");
  CHECK(response.repliers(0) == "q");
  CHECK(stubs.call(&Data::Ask, "destination: 'q' timeout { nanos: 1000000 }").status.error_code() ==
        grpc::DEADLINE_EXCEEDED);
}

TEST_CASE("multiplexed calls fail alone, are bounded, and end with their broker") {
  Broker broker;
  const Stubs stubs(broker);
  std::string space = "default";
  SUBCASE("on the network thread") {}
  SUBCASE("on a namespace's own") {
    space = stubs.must(&v1::Namespaces::Stub::CreateNamespace, "name: 'n'").name();
  }
  const std::string in_space = "namespace: '" + space + "' ";
  stubs.must(&Admin::CreateQueue, in_space + "name: 'q'");
  stubs.must(&Buckets::CreateBucket, in_space + "name: 'b'");
  Context context;
  const auto stream = stubs.broker->Multiplex(&context);
  std::map<std::uint64_t, v1::MultiplexResponse::Answer> answers;
  const auto read_until = [&](std::size_t count) {
    for (v1::MultiplexResponse response; answers.size() < count && stream->Read(&response);) {
      for (const auto& answer : response.answers()) {
        answers[answer.id()] = answer;
      }
    }
  };
  stream->Write(proto<v1::MultiplexRequest>(in_space + R"(
      calls { id: 1 transact { writes { bucket: 'b' key: 'k' put: 'v' } } }
      calls { id: 2 }
      calls { id: 3 get_entry { namespace: 'other' bucket: 'b' key: 'k' } })"));
  read_until(3);
  CHECK(answers[1].transact().revision() != 0);
  CHECK(answers[2].error().reason() == v1::INVALID_REQUEST);
  CHECK(answers[3].error().reason() == v1::INVALID_REQUEST);

  v1::MultiplexRequest asks;
  for (std::size_t i = 0; i < wire::max_multiplexed_calls; ++i) {
    *asks.add_calls() =
        proto<v1::MultiplexRequest::Call>("ask { destination: 'q' timeout { seconds: 600 } }");
    asks.mutable_calls()->rbegin()->set_id(100 + i);
  }
  stream->Write(asks);
  stream->Write(proto<v1::MultiplexRequest>("calls { id: 4 get_entry { bucket: 'b' key: 'k' } }"));
  read_until(4);
  CHECK(answers[4].error().reason() == v1::BROKER_BUSY);
  CHECK(broker.stop().status == 0);
  read_until(SIZE_MAX);
  CHECK(answers[100].error().reason() == v1::SHUTTING_DOWN);
  CHECK(stream->Finish().error_code() == grpc::UNAVAILABLE);
}

TEST_CASE("the refusals of a multiplexing client that reads late come in frames that it can take") {
  const Broker broker;
  const Stubs stubs(broker);
  Context context;
  const auto stream = stubs.broker->Multiplex(&context);
  v1::MultiplexRequest calls;
  for (std::size_t i = 0; i < wire::max_multiplexed_calls; ++i) {
    calls.add_calls();
  }
  constexpr std::size_t frames = 300;
  for (std::size_t i = 0; i < frames; ++i) {
    REQUIRE(stream->Write(calls));
  }
  stream->WritesDone();
  std::size_t answers = 0;
  for (v1::MultiplexResponse response; stream->Read(&response);) {
    answers += response.answers_size();
  }
  CHECK(answers == frames * wire::max_multiplexed_calls);
}

TEST_CASE("a stock subscriber is told where each batch ends") {
  const Broker broker;
  const Stubs stubs(broker);
  stubs.must(&Admin::CreateQueue, "name: 'q'");
  stubs.must(&Data::PublishBatch, "destination: 'q' messages {} messages {} messages {}");
  Context context;
  const auto stream = stubs.broker->Subscribe(&context);
  stream->Write(
      proto<v1::SubscribeRequest>("start { source: 'q' batch { size: 2 wait {} } } prefetch: 2"));
  v1::SubscribeResponse all;
  for (v1::SubscribeResponse response; all.batches_size() < 2 && stream->Read(&response);) {
    all.MergeFrom(response);
  }
  REQUIRE(all.deliveries_size() == 3);
  CHECK(all.batches(0).ShortDebugString() == "size: 2");
  CHECK(all.batches(1).ShortDebugString() == "size: 1 partial: true");
  for (const v1::Delivery& delivery : all.deliveries()) {
    auto settle = proto<v1::SettleRequest>("settlement { action: ACK }");
    settle.mutable_settlement()->set_receipt(delivery.receipt());
    stubs.must(&Data::Settle, settle);
  }
  context.TryCancel();
}

}  // namespace weir::test
