#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <atomic>
#include <functional>
#include <list>
#include <set>
#include <thread>
#include <vector>

#include "grpc/health/v1/health.grpc.pb.h"
#include "tests/overload/load.h"

namespace weir::test {
namespace {

void allow_many_files() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

/// A client with a connection of its own, and the ids of its messages.
struct Peer {
  std::unique_ptr<Data> stub;
  LongContext context;
  std::unique_ptr<grpc::ClientReaderWriter<v1::SubscribeRequest, v1::SubscribeResponse>> stream;
  std::string published;
  std::string delivered;
};

/// Many at a time, since each mostly waits.
void for_all(std::vector<Peer>& peers, const std::function<void(Peer&)>& act) {
  std::atomic<std::size_t> next = 0;
  std::array<std::jthread, 32> threads;
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (std::size_t i = next++; i < peers.size(); i = next++) {
        act(peers[i]);
      }
    });
  }
}

/// Calls on one connection that wait at the broker.
class Crowd {
 public:
  explicit Crowd(const Broker& broker) : stubs_(broker) {}
  ~Crowd() {
    for (Member& member : members_) {
      member.context.TryCancel();
    }
    queue_.Shutdown();
    void* tag = nullptr;
    for (bool ok = false; queue_.Next(&tag, &ok);) {
    }
  }

  void add_long_poll(const v1::ReceiveRequest& request) {
    Member& member = members_.emplace_back();
    stubs_.broker->AsyncReceive(&member.context, request, &queue_)
        ->Finish(&member.response, &member.status, &member);
  }

  void add_stream() {
    Member& member = members_.emplace_back();
    member.stream = stubs_.broker->AsyncPublishStream(&member.context, &queue_, nullptr);
    member.stream->Finish(&member.status, &member);
  }

  /// Waits for a call to end.
  std::string next_reason() {
    void* tag = nullptr;
    for (bool ok = false; tag == nullptr;) {
      REQUIRE(queue_.Next(&tag, &ok));
    }
    return static_cast<Member*>(tag)->context.reason();
  }

 private:
  struct Member {
    LongContext context;
    v1::ReceiveResponse response;
    grpc::Status status;
    std::unique_ptr<
        grpc::ClientAsyncReaderWriter<v1::PublishBatchRequest, v1::PublishBatchResponse>>
        stream;
  };

  Stubs stubs_;
  grpc::CompletionQueue queue_;
  std::list<Member> members_;
};

}  // namespace

TEST_CASE("2,000 connections each subscribe, publish and get a message") {
  allow_many_files();
  Broker broker;
  const Stubs stubs(broker);
  Bystander bystander(broker);
  stubs.must(&Admin::CreateQueue, "name: 'jobs' settings { lease { seconds: 600 } }");
  std::vector<Peer> peers(2000);
  const auto start = proto<v1::SubscribeRequest>("start { source: 'jobs' }");
  for_all(peers, [&](Peer& peer) {
    peer.stub = v1::Broker::NewStub(narrow_channel(broker.address()));
    peer.stream = peer.stub->Subscribe(&peer.context);
    peer.stream->Write(start);
  });
  REQUIRE(eventually([&] { return stubs.queue("jobs").subscribers() == peers.size(); }));

  // Nobody reads until all have published, so together these must fit the budget for responses.
  const auto batch = batch_of("jobs", 1, 64 * kib);
  for_all(peers, [&](Peer& peer) {
    Context context;
    v1::PublishBatchResponse response;
    if (peer.stub->PublishBatch(&context, batch, &response).ok()) {
      peer.published = response.results(0).id();
    }
  });
  bystander.be_served();
  REQUIRE(std::ranges::count(peers, "", &Peer::published) == 0);
  for_all(peers, [](Peer& peer) {
    for (v1::SubscribeResponse response; peer.delivered.empty() && peer.stream->Read(&response);) {
      peer.delivered = response.deliveries().empty() ? "" : response.deliveries(0).id();
    }
  });
  std::set<std::string> missing;
  for (const Peer& peer : peers) {
    missing.insert(peer.published);
  }
  CHECK(missing.size() == peers.size());
  for (Peer& peer : peers) {
    missing.erase(peer.delivered);
    peer.context.TryCancel();
  }
  CHECK(missing.empty());
  check_peak_below(broker, 800 * mib);
}

TEST_CASE("past 10,000 waiting receives, one more gets what is ready but may not wait") {
  Broker broker;
  const Stubs stubs(broker);
  Bystander bystander(broker);
  stubs.must(&Admin::CreateQueue, "name: 'empty'");
  stubs.must(&Admin::CreateQueue, "name: 'jobs'");
  {
    Crowd crowd(broker);
    const auto request = proto<v1::ReceiveRequest>("queue: 'empty' wait { seconds: 600 }");
    for (int i = 0; i < 10'001; ++i) {
      crowd.add_long_poll(request);
    }
    REQUIRE(crowd.next_reason() == "BROKER_BUSY");
    CHECK(stubs.call(&Data::Receive, "queue: 'jobs'").reason == "BROKER_BUSY");
    CHECK(stubs.must(&Data::Receive, "queue: 'jobs' wait {}").deliveries().empty());
    stubs.must(&Data::Publish, "destination: 'jobs'");
    CHECK(stubs.must(&Data::Receive, "queue: 'jobs'").deliveries_size() == 1);
    bystander.be_served();
    check_peak_below(broker, 400 * mib);
  }
  CHECK(eventually([&] {
    return stubs.call(&Data::Receive, "queue: 'jobs' wait { nanos: 1000 }").status.ok();
  }));
}

TEST_CASE("past 30,000 streams one more is refused, until some close") {
  Broker broker;
  Bystander bystander(broker);
  {
    Crowd crowd(broker);
    for (int i = 0; i < 30'000; ++i) {
      crowd.add_stream();
    }
    REQUIRE(crowd.next_reason() == "BROKER_BUSY");
    bystander.be_served();
    check_peak_below(broker, 900 * mib);
  }
  const auto channel = narrow_channel(broker.address());
  CHECK(
      eventually([&] { return RawCall(channel, "/weir.v1.Broker/PublishStream").finish().ok(); }));
}

TEST_CASE("watchers of health cannot take threads without end") {
  Broker broker;
  Bystander bystander(broker);
  const auto health = grpc::health::v1::Health::NewStub(narrow_channel(broker.address()));
  std::list<LongContext> contexts;
  std::list<std::unique_ptr<grpc::ClientReader<grpc::health::v1::HealthCheckResponse>>> watchers;
  grpc::health::v1::HealthCheckResponse response;
  do {
    REQUIRE(watchers.size() < 300);
    watchers.push_back(health->Watch(&contexts.emplace_back(), {}));
  } while (watchers.back()->Read(&response));
  CHECK(watchers.size() == 201);
  LongContext checking;
  CHECK(health->Check(&checking, {}, &response).ok());
  CHECK(watchers.back()->Finish().error_code() == grpc::RESOURCE_EXHAUSTED);
  bystander.be_served();
  check_peak_below(broker, 200 * mib);
}

TEST_CASE("connections cannot take the store's descriptors, and are accepted again afterwards") {
  allow_many_files();
  const Scratch scratch;
  const std::string address = free_address();
  Process broker(fmt::format("ulimit -n 200; exec weir serve --data '{}' --listen {}",
                             (scratch / "data").string(), address));
  REQUIRE(eventually([&] { return broker.out().find("serving") != std::string::npos; }));
  const auto channel = narrow_channel(address);
  v1::Queue queue;
  Context creating;
  REQUIRE(v1::Admin::Stub(channel)
              .CreateQueue(&creating, proto<v1::CreateQueueRequest>("name: 'jobs'"), &queue)
              .ok());
  const auto batch = batch_of("jobs", 4, 1000 * kib);
  const auto publishes = [&](const std::shared_ptr<grpc::Channel>& through) {
    Context context;
    v1::PublishBatchResponse response;
    return v1::Broker::Stub(through).PublishBatch(&context, batch, &response).ok() &&
           !response.results(0).has_error();
  };
  {
    asio::io_context context;
    const asio::ip::tcp::endpoint endpoint(asio::ip::address_v4::loopback(),
                                           std::stoi(address.substr(address.find(':') + 1)));
    std::list<asio::ip::tcp::socket> silent;
    while (silent.size() < 300) {
      silent.emplace_back(context).connect(endpoint);
    }
    CHECK(eventually([&] { return broker.err().find("ulimit -n") != std::string::npos; }));
    // Enough for the store to need new files.
    for (int i = 0; i < 40; ++i) {
      REQUIRE(publishes(channel));
    }
  }
  CHECK(eventually([&] { return publishes(narrow_channel(address)); }));
  CHECK(broker.err().find("storage failed") == std::string::npos);
}

}  // namespace weir::test
