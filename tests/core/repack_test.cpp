#include <fmt/core.h>

#include "tests/core/rig.h"

namespace weir::test {
namespace {

constexpr int sparse_chunks = 20;
/// What one message from each chunk may take, where the chunks take 5 MB.
constexpr std::size_t repacked_bytes = 2000 * sparse_chunks;

/// Each frame makes one chunk, with one message in the middle that has `rare` for its fields.
/// Returns the bodies of those.
Strings publish_with_rare(Rig& rig, const std::string& destination, const std::string& common,
                          const std::string& rare) {
  Strings rare_bodies;
  for (int frame = 0; frame < sparse_chunks; ++frame) {
    Strings messages = with(common, Strings(250, std::string(1000, 'x')));
    rare_bodies.push_back(fmt::format("rare{:996}", frame));
    messages[100 + frame] = with(rare, {rare_bodies.back()}).front();
    rig.put(destination, messages);
  }
  return rare_bodies;
}

/// Acks all that can be taken but the rare messages, and returns those.
std::vector<Got> ack_common(Rig& rig, const std::string& queue) {
  std::vector<Got> rare;
  for (auto taken = rig.take(queue); !taken.empty(); taken = rig.take(queue)) {
    std::vector<Got> common;
    for (Got& each : taken) {
      (each.message.body().starts_with("rare") ? rare : common).push_back(std::move(each));
    }
    rig.settle_all(common, v1::ACK);
  }
  return rare;
}

void route_rare_to_slow(Rig& rig) {
  rig.create_topic("work");
  for (const char* name : {"fast", "slow"}) {
    rig.create_queue(name);
    rig.bind("work", fmt::format("queue: '{0}' routing_key: '{0}'", name));
  }
}

}  // namespace

TEST_CASE("a slow queue that gets little of a topic does not keep the rest on disk") {
  Rig rig;
  route_rare_to_slow(rig);
  const Strings rare = publish_with_rare(rig, "work", "routing_key: 'fast'", "routing_key: 'slow'");
  rig.drain("fast");
  REQUIRE(rig.stored_payload_bytes() > 100 * repacked_bytes);
  SUBCASE("while it runs") {}
  SUBCASE("after a restart") {
    rig.restart(0s);
  }
  rig.pass(10s);
  CHECK(rig.stored_payload_bytes() < repacked_bytes);
  const std::size_t work = rig.commits() + rig.reads();
  rig.pass(1min);
  CHECK(rig.reads() + rig.commits() == work);
  rig.restart();
  CHECK((rig.drain("slow") == rare));
  CHECK(rig.stored_payload_bytes() == 0);
}

TEST_CASE("a held message does not keep its chunk on disk, and its receipt stays good") {
  Rig rig;
  rig.create_queue("jobs");
  publish_with_rare(rig, "jobs", "", "");
  const std::vector<Got> held = ack_common(rig, "jobs");
  rig.pass(10s);
  CHECK(rig.stored_payload_bytes() < repacked_bytes);
  SUBCASE("while it runs") {}
  SUBCASE("after a restart") {
    rig.restart(0s);
  }
  rig.settle_all(held, v1::ACK);
  CHECK(rig.stored_payload_bytes() == 0);
}

TEST_CASE("messages that wait behind a stuck group do not keep their chunks on disk") {
  core::Budgets budgets;
  SUBCASE("blocked in memory") {}
  SUBCASE("parked") {
    budgets.window_bytes = 2000;
  }
  Rig rig(budgets);
  rig.create_queue("jobs");
  const Strings rare = publish_with_rare(rig, "jobs", "", "message_group: 'stuck'");
  rig.settle_all(ack_common(rig, "jobs"), v1::NACK, "delay { seconds: 60 }");
  rig.pass(10s);
  CHECK(rig.stored_payload_bytes() < repacked_bytes);
  rig.restart(1min);
  CHECK((rig.drain("jobs") == rare));
}

TEST_CASE("messages that a purge passes over do not keep their chunks on disk") {
  Rig rig;
  rig.create_queue("jobs");
  const Strings rare = publish_with_rare(rig, "jobs", "headers { key: 'junk' value: '' }", "");
  rig.purge("jobs", "filter { where: 'junk exists' }");
  rig.pass(10s);
  CHECK(rig.stored_payload_bytes() < repacked_bytes);
  CHECK((rig.drain("jobs") == rare));
}

TEST_CASE("a chunk that many queues share is not copied for each") {
  Rig rig;
  route_rare_to_slow(rig);
  for (int number = 0; number < 100; ++number) {
    rig.create_queue(fmt::format("slow{}", number));
    rig.bind("work", fmt::format("queue: 'slow{}' routing_key: 'slow'", number));
  }
  publish_with_rare(rig, "work", "routing_key: 'fast'", "routing_key: 'slow'");
  const std::size_t shared_bytes = rig.stored_payload_bytes();
  rig.pass(10s);
  CHECK(rig.stored_payload_bytes() == shared_bytes);

  rig.drain("fast");
  for (int number = 0; number < 100; ++number) {
    rig.delete_queue(fmt::format("slow{}", number));
  }
  rig.pass(10s);
  CHECK(rig.stored_payload_bytes() < repacked_bytes);
}

TEST_CASE("a kill while sparse chunks are repacked leaves every message whole, once") {
  for (std::size_t commits = 0; commits < 4; ++commits) {
    Rig rig({.read_ahead_bytes = 5000});
    route_rare_to_slow(rig);
    const Strings rare =
        publish_with_rare(rig, "work", "routing_key: 'fast'", "routing_key: 'slow'");
    rig.purge("fast");
    rig.hold_disk_after(commits);
    rig.pass(10s);
    REQUIRE(rig.disk_is_held());
    rig.restart();
    CHECK((rig.drain("slow") == rare));
    CHECK(rig.stored_payload_bytes() == 0);
  }
}

}  // namespace weir::test
