#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "proto/wire/limits.h"
#include "tests/end_to_end/stubs.h"
#include "weir/v1/namespaces.grpc.pb.h"

namespace weir::test {
namespace {

using Spaces = v1::Namespaces::Stub;
using Names = std::vector<std::string>;

std::string named(const std::string& name) {
  return fmt::format("name: '{}'", name);
}

std::string in(const std::string& space, std::string_view rest) {
  return fmt::format("namespace: '{}' {}", space, rest);
}

Names listed(const Stubs& stubs) {
  Names names;
  const auto response = stubs.must(&Spaces::ListNamespaces, "");
  for (const v1::Namespace& each : response.namespaces()) {
    names.push_back(each.name());
  }
  return names;
}

/// With a queue named `jobs`.
void create(const Stubs& stubs, const std::string& space, const std::string& settings = {}) {
  CHECK(stubs.must(&Spaces::CreateNamespace, named(space)).name() == space);
  stubs.must(&Admin::CreateQueue, in(space, "name: 'jobs' settings {" + settings + "}"));
}

v1::Queue jobs(const Stubs& stubs, const std::string& space) {
  return stubs.must(&Admin::GetQueue, in(space, "name: 'jobs'"));
}

/// Publishes a message whose body is the namespace's name, and returns its id.
std::string publish(const Stubs& stubs, const std::string& space) {
  return stubs
      .must(&Data::Publish, in(space, "destination: 'jobs' message { body: '" + space + "' }"))
      .id();
}

v1::Delivery receive(const Stubs& stubs, const std::string& space) {
  const auto received = stubs.must(&Data::Receive, in(space, "queue: 'jobs' max_messages: 9"));
  REQUIRE(received.deliveries_size() == 1);
  return received.deliveries(0);
}

/// The reason for which it is refused, if it is.
std::string ack(const Stubs& stubs, const std::string& space, const v1::Delivery& delivery) {
  auto request = proto<v1::SettleRequest>(in(space, "settlement { action: ACK }"));
  request.mutable_settlement()->set_receipt(delivery.receipt());
  return stubs.call(&Data::Settle, request).reason;
}

/// A subscription to `jobs` that the broker has taken.
struct Subscriber {
  Subscriber(const Stubs& stubs, const std::string& space)
      : stream(stubs.broker->Subscribe(&context)) {
    stream->Write(proto<v1::SubscribeRequest>("start {" + in(space, "source: 'jobs'") + "}"));
    v1::SubscribeResponse response;
    REQUIRE(stream->Read(&response));
  }

  /// Reads to the end, and gives its reason.
  [[nodiscard]] std::string ending() const {
    for (v1::SubscribeResponse response; stream->Read(&response);) {
    }
    CHECK_FALSE(stream->Finish().ok());
    return context.reason();
  }

  Context context;
  std::unique_ptr<grpc::ClientReaderWriter<v1::SubscribeRequest, v1::SubscribeResponse>> stream;
};

}  // namespace

TEST_CASE("namespaces keep equal names apart, across a kill too") {
  Broker broker;
  const Names names{"A", "a", "b", "c", "default"};
  {
    const Stubs stubs(broker);
    CHECK(listed(stubs) == Names{"default"});
    for (const std::string& name : names) {
      create(stubs, name);
      publish(stubs, name);
      stubs.must(&Spaces::CreateNamespace, named(name));
    }
    CHECK(ack(stubs, "a", receive(stubs, "a")).empty());
    publish(stubs, "a");
  }
  broker.crash_and_restart();
  const Stubs stubs(broker);
  CHECK(listed(stubs) == names);
  for (const std::string& name : names) {
    CHECK(receive(stubs, name).message().body() == name);
  }
  CHECK(stubs.queue("jobs").leased() == 1);
}

TEST_CASE("a namespace that is created again starts empty, and repeats no id or receipt") {
  Broker broker;
  const Stubs stubs(broker);
  create(stubs, "shop");
  const std::string old_id = publish(stubs, "shop");
  const v1::Delivery old_delivery = receive(stubs, "shop");
  stubs.must(&Spaces::DeleteNamespace, named("shop"));
  CHECK(listed(stubs) == Names{"default"});
  CHECK(stubs.call(&Admin::ListQueues, in("shop", "")).reason == "NAMESPACE_NOT_FOUND");

  stubs.must(&Spaces::CreateNamespace, named("shop"));
  CHECK(stubs.must(&Admin::ListQueues, in("shop", "")).queues().empty());
  create(stubs, "shop");
  CHECK(publish(stubs, "shop") > old_id);
  const v1::Delivery delivery = receive(stubs, "shop");
  CHECK(ack(stubs, "shop", old_delivery) == "LEASE_LOST");
  CHECK(ack(stubs, "shop", delivery).empty());
}

TEST_CASE("deleting a namespace ends its publishers, subscribers and long polls, and no others") {
  Broker broker;
  const Stubs stubs(broker);
  const Names doomed{"a", "b", "c"};
  for (const std::string& space : doomed) {
    create(stubs, space);
  }
  create(stubs, "default");
  Subscriber bystander(stubs, "default");
  for (const std::string& space : doomed) {
    stubs.must(&Admin::CreateQueue, in(space, "name: 'empty'"));
    Subscriber subscriber(stubs, space);
    std::string polled;
    std::jthread poller([&] {
      polled = stubs.call(&Data::Receive, in(space, "queue: 'empty' wait { seconds: 600 }")).reason;
    });
    Context context;
    const auto stream = stubs.broker->PublishStream(&context);
    const auto batch = proto<v1::PublishBatchRequest>(in(space, "destination: 'jobs' messages {}"));
    std::size_t sent = 0;
    std::jthread writer([&] {
      for (++sent; stream->Write(batch); ++sent) {
      }
    });

    std::size_t confirmed = 0;
    std::string last_id;
    for (v1::PublishBatchResponse response; stream->Read(&response);) {
      REQUIRE(response.results_size() == 1);
      CHECK(std::exchange(last_id, response.results(0).id()) < response.results(0).id());
      if (++confirmed == 100) {
        stubs.must(&Spaces::DeleteNamespace, named(space));
      }
    }
    writer.join();
    poller.join();
    CHECK(confirmed <= sent);
    CHECK(stream->Finish().error_code() == grpc::NOT_FOUND);
    CHECK(context.reason() == "NAMESPACE_NOT_FOUND");
    CHECK(subscriber.ending() == "NAMESPACE_NOT_FOUND");
    CHECK(polled == "NAMESPACE_NOT_FOUND");
  }
  CHECK(jobs(stubs, "default").subscribers() == 1);
  CHECK(broker.stop().status == 0);
}

TEST_CASE("a stream stays in the namespace of its first frame") {
  const Broker broker;
  const Stubs stubs(broker);
  create(stubs, "default");
  create(stubs, "shop");
  Context context;
  const auto stream = stubs.broker->PublishStream(&context);
  for (const char* space : {"shop", "", "shop", "default"}) {
    stream->Write(proto<v1::PublishBatchRequest>(in(space, "destination: 'jobs' messages {}")));
  }
  int answers = 0;
  for (v1::PublishBatchResponse response; stream->Read(&response);) {
    ++answers;
  }
  CHECK(answers == 3);
  CHECK(stream->Finish().error_code() == grpc::INVALID_ARGUMENT);
  CHECK(jobs(stubs, "shop").ready() == 3);
  CHECK(jobs(stubs, "default").ready() == 0);
}

TEST_CASE("timers run and broken streams are noticed in every namespace") {
  const Broker broker;
  const Stubs stubs(broker);
  for (const char* space : {"a", "b", "c"}) {
    create(stubs, space);
    CHECK(stubs.must(&Data::Receive, in(space, "queue: 'jobs' wait { nanos: 20000000 }"))
              .deliveries()
              .empty());
    Subscriber subscriber(stubs, space);
    subscriber.context.TryCancel();
    CHECK(eventually([&] { return jobs(stubs, space).subscribers() == 0; }));
  }
}

TEST_CASE("SIGTERM tells the consumers of every namespace, and a stream that has named none") {
  Broker broker;
  const Stubs stubs(broker);
  Context context;
  const auto silent = stubs.broker->PublishStream(&context);
  create(stubs, "a");
  create(stubs, "b");
  Subscriber first(stubs, "a");
  Subscriber second(stubs, "b");
  CHECK(broker.stop().status == 0);
  CHECK(first.ending() == "SHUTTING_DOWN");
  CHECK(second.ending() == "SHUTTING_DOWN");
  CHECK(silent->Finish().error_code() == grpc::UNAVAILABLE);
  CHECK(context.reason() == "SHUTTING_DOWN");
}

TEST_CASE("a kill leaves each namespace whole or gone, and keeps every change that was answered") {
  Broker broker;
  for (int round = 0; round < 8; ++round) {
    CAPTURE(round);
    constexpr int count = 12;
    const auto name = [&](std::string_view kind, int number) {
      return fmt::format("{}-{}-{}", kind, round, number);
    };
    std::atomic<int> created = 0;
    std::atomic<int> deleted = 0;
    {
      const Stubs stubs(broker);
      for (int number = 0; number < count; ++number) {
        create(stubs, name("old", number));
        publish(stubs, name("old", number));
      }
      const std::jthread creator([&] {
        while (created < count &&
               stubs.call(&Spaces::CreateNamespace, named(name("new", created))).status.ok()) {
          ++created;
        }
      });
      const std::jthread deleter([&] {
        while (deleted < count &&
               stubs.call(&Spaces::DeleteNamespace, named(name("old", deleted))).status.ok()) {
          ++deleted;
        }
      });
      CHECK(eventually([&] { return deleted > round; }));
      broker.kill();
    }
    broker.start();
    const Stubs stubs(broker);
    const Names names = listed(stubs);
    for (int number = 0; number < count; ++number) {
      // The request that the kill cut off may have gone either way.
      const bool has_new = std::ranges::binary_search(names, name("new", number));
      const bool has_old = std::ranges::binary_search(names, name("old", number));
      CHECK((number == created || has_new == (number < created)));
      CHECK((number == deleted || has_old == (number > deleted)));
      if (has_old) {
        const auto page = stubs.must(&Admin::Peek, in(name("old", number), "queue: 'jobs'"));
        CHECK(page.messages_size() == 1);
      }
    }
  }
}

TEST_CASE("all namespaces share --max-transient-bytes, and a deleted one gives its part back") {
  const Broker broker("--max-transient-bytes 1048576");
  const Stubs stubs(broker);
  const auto fill = [&](const std::string& space, int most) {
    auto request = proto<v1::PublishRequest>(in(space, "destination: 'jobs'"));
    request.mutable_message()->set_body(std::string(100 * wire::kib, 'x'));
    for (int taken = 0; taken < most; ++taken) {
      if (const auto answered = stubs.call(&Data::Publish, request); !answered.status.ok()) {
        CHECK(answered.reason == "TRANSIENT_FULL");
        return taken;
      }
    }
    return most;
  };
  for (const char* space : {"default", "a", "b"}) {
    create(stubs, space, "transient: true");
  }
  CHECK(fill("a", 6) == 6);
  CHECK(fill("b", 2) == 2);
  CHECK(fill("default", 99) == 2);
  CHECK(fill("a", 99) == 0);
  stubs.must(&Spaces::DeleteNamespace, named("a"));
  CHECK(fill("b", 99) == 6);
}

TEST_CASE("a broker has at most 1,000 namespaces, and starts with that many") {
  Broker broker;
  {
    const Stubs stubs(broker);
    for (int number = 1; number < 1000; ++number) {
      stubs.must(&Spaces::CreateNamespace, named(std::to_string(number)));
    }
  }
  CHECK(broker.stop().status == 0);
  broker.start();
  const Stubs stubs(broker);
  const auto refused = stubs.call(&Spaces::CreateNamespace, named("more"));
  CHECK(refused.reason == "TOO_MANY_NAMES");
  CHECK(refused.status.error_code() == grpc::FAILED_PRECONDITION);
  stubs.must(&Spaces::CreateNamespace, named("999"));
  stubs.must(&Spaces::DeleteNamespace, named("1"));
  create(stubs, "more");
  CHECK(listed(stubs).size() == 1000);
}

TEST_CASE("a bad name, a missing namespace and deleting the default are refused") {
  const Broker broker;
  const Stubs stubs(broker);
  for (const std::string& name : Names{"", "a b", "a/b", "é", std::string(128, 'x')}) {
    CHECK(stubs.call(&Spaces::CreateNamespace, named(name)).reason == "INVALID_NAME");
    CHECK(stubs.call(&Spaces::DeleteNamespace, named(name)).reason == "INVALID_NAME");
  }
  CHECK(stubs.call(&Spaces::DeleteNamespace, named("Default")).reason == "NAMESPACE_NOT_FOUND");
  const auto refused = stubs.call(&Spaces::DeleteNamespace, named("default"));
  CHECK(refused.reason == "INVALID_REQUEST");
  CHECK(refused.status.error_message().find("cannot be deleted") != std::string::npos);
  CHECK(listed(stubs) == Names{"default"});
  create(stubs, std::string(127, 'x'));
}

}  // namespace weir::test
