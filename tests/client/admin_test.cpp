#include "tests/client/fixture.h"

namespace weir::test {
namespace {

TEST_CASE_FIXTURE(Served, "a queue keeps every setting that it was given") {
  must(client.create_queue("q", {.transient = true,
                                 .lease = 1500ms,
                                 .max_attempts = unlimited,
                                 .backoff = 20ms,
                                 .max_backoff = 3s,
                                 .dead_letter = "graveyard",
                                 .max_message_bytes = 100,
                                 .max_messages = 7,
                                 .max_bytes = 900}));
  const QueueSettings settings = queue().settings;
  CHECK(settings.transient.value());
  CHECK(settings.lease.value().count() == 1500);
  CHECK(settings.max_attempts.value() == unlimited);
  CHECK(settings.backoff.value().count() == 20);
  CHECK(settings.max_backoff.value().count() == 3000);
  CHECK(settings.dead_letter.value() == "graveyard");
  CHECK(settings.max_message_bytes.value() == 100);
  CHECK(settings.max_messages.value() == 7);
  CHECK(settings.max_bytes.value() == 900);

  must(client.create_queue("q"));
  const auto differing = client.create_queue("q", {.max_messages = 8});
  REQUIRE(reason_of(differing) == "SETTINGS_DIFFER");
  CHECK(differing.error().code == Code::already_exists);
  CHECK(differing.error().message.find("max_messages") != std::string::npos);

  must(client.delete_queue("q"));
  CHECK(reason_of(client.get_queue("q")) == "NAME_NOT_FOUND");
  CHECK(reason_of(client.delete_queue("q")) == "NAME_NOT_FOUND");
}

TEST_CASE_FIXTURE(Served, "a topic routes by its bindings until they are removed") {
  fill(0);
  must(client.create_topic("t", {.unrouted = Unrouted::drop}));
  const Binding binding{.queue = "q", .routing_key = "eu.*", .where = {"amount>=100"}};
  must(client.bind("t", binding));
  const TopicInfo topic = must(client.get_topic("t"));
  CHECK(topic.settings.unrouted.value() == Unrouted::drop);
  REQUIRE(topic.bindings.size() == 1);
  CHECK(topic.bindings[0].routing_key == binding.routing_key);
  CHECK(topic.bindings[0].where == binding.where);

  must(client.publish("t", {.body = "yes", .headers = {{"amount", "100"}}, .routing_key = "eu.a"}));
  must(client.publish("t", {.body = "no", .headers = {{"amount", "99"}}, .routing_key = "eu.a"}));
  must(client.unbind("t", binding));
  must(client.publish("t", {.body = "no", .headers = {{"amount", "100"}}, .routing_key = "eu.a"}));
  CHECK(bodies() == Strings{"yes"});
  CHECK(reason_of(client.unbind("t", binding)) == "BINDING_NOT_FOUND");

  CHECK(must(client.create_topic("u", {.unrouted_queue = "q"})).settings.unrouted_queue == "q");
  must(client.delete_topic("t"));
  const auto topics = must(client.list_topics());
  REQUIRE(topics.size() == 1);
  CHECK(topics[0].name == "u");
}

TEST_CASE_FIXTURE(Served, "a list holds every queue however many pages it takes") {
  constexpr std::size_t threads = 16;
  constexpr std::size_t each = 63;
  {
    std::vector<std::jthread> creators(threads);
    for (std::size_t thread = 0; thread < threads; ++thread) {
      creators[thread] = std::jthread([&, thread] {
        for (const std::string& name : numbers(thread * each, (thread + 1) * each)) {
          CHECK(client.create_queue(name).has_value());
        }
      });
    }
  }
  CHECK(must(client.list_queues()).size() == threads * each);
}

TEST_CASE("text that is not UTF-8 and options that make no sense are refused with no broker") {
  const std::string bad = "\xff";
  Client client = connect(free_address());
  const Handler handler = Log().acker();
  CHECK(reason_of(client.create_queue(bad)) == "INVALID_NAME");
  CHECK(reason_of(client.create_queue("q", {.dead_letter = bad})) == "INVALID_NAME");
  CHECK(reason_of(client.bind("t", {.queue = "q", .where = {"a=b", bad}})) == "INVALID_SETTING");
  CHECK(reason_of(client.publish(bad, {})) == "INVALID_NAME");
  CHECK(reason_of(client.subscribe(bad, {}, handler)) == "INVALID_NAME");
  CHECK(reason_of(client.subscribe("t", {.routing_key = bad}, handler)) == "INVALID_SETTING");
  CHECK(reason_of(Client({.servers = {free_address()}, .namespace_name = bad}).publish("q", {})) ==
        "INVALID_NAME");

  CHECK(reason_of(client.subscribe("q", {.prefetch = 0}, handler)) == "INVALID_SETTING");
  CHECK(reason_of(client.subscribe("q", {.concurrency = 0}, handler)) == "INVALID_SETTING");
  CHECK(reason_of(client.subscribe("q", {.ack_mode = AckMode::manual}, handler)) ==
        "INVALID_SETTING");
  CHECK(reason_of(client.subscribe("q", {}, [](Lease /*lease*/) {})) == "INVALID_SETTING");
  CHECK(reason_of(client.create_topic("t", {.unrouted = Unrouted::drop, .unrouted_queue = "q"})) ==
        "INVALID_SETTING");
}

TEST_CASE("with no broker every call fails as unreachable") {
  Client client = connect(free_address(), 100ms);
  CHECK(reason_of(client.health()) == "BROKER_UNREACHABLE");
  CHECK(reason_of(client.list_queues()) == "BROKER_UNREACHABLE");
  CHECK(reason_of(client.publish("q", {})) == "BROKER_UNREACHABLE");
  CHECK(reason_of(client.subscribe("q", {}, Log().acker())) == "BROKER_UNREACHABLE");
}

TEST_CASE_FIXTURE(Served, "servers are tried in turn, for as long as the timeout says") {
  Client patient({.servers = {free_address(), broker.address()}, .timeout = Duration::max()});
  must(patient.health());
  must(patient.create_queue("q"));
  must(patient.publish("q", {}));
}

TEST_CASE_FIXTURE(Served, "a namespace that does not exist fails at once") {
  Client stranger({.servers = {broker.address()}, .namespace_name = "other", .timeout = patience});
  CHECK(reason_of(stranger.list_queues()) == "NAMESPACE_NOT_FOUND");
  CHECK(reason_of(stranger.publish("q", {})) == "NAMESPACE_NOT_FOUND");
  CHECK(reason_of(stranger.subscribe("q", {}, Log().acker())) == "NAMESPACE_NOT_FOUND");
}

}  // namespace
}  // namespace weir::test
