#include <atomic>
#include <csignal>
#include <thread>

#include "tests/folder/damaged.h"
#include "tests/support/eventually.h"

namespace weir::test {
namespace {

std::string backup_to(const std::filesystem::path& folder) {
  return fmt::format("exec weir backup '{}'", folder.string());
}

void publish_megabytes(Client& client, int megabytes) {
  REQUIRE(client.create_queue("ballast"));
  Publisher publisher = client.publisher("ballast");
  for (int i = 0; i < 10 * megabytes; ++i) {
    publisher.send({.body = std::string(100'000, 'x')});
  }
  REQUIRE(publisher.flush());
}

TEST_CASE_FIXTURE(Damaged, "a backup opens with all that its broker had, and new ids follow") {
  const Broker broker({}, data);
  const Finished made = broker.run(backup_to(copy));
  REQUIRE_MESSAGE(made.status == 0, made.err);
  CHECK(check(copy).status == 0);
  CHECK((serve_and_read(copy).value() == original.contents));

  const std::string later = client_of(broker.address()).publish("audit", {}).value().id;
  const Broker restored({}, copy);
  Client client = client_of(restored.address());
  CHECK(client.publish("audit", {}).value().id > later);
  CHECK(client.publish("events", {.dedup_id = "third 0 0"}).value().duplicate);
  check_buckets_and_schedules(client);
}

TEST_CASE("a backup of a busy broker has each message once, as of one moment") {
  const Broker broker;
  Client client = client_of(broker.address());
  publish_megabytes(client, 8);
  // Each is always in exactly one of the two queues.
  constexpr std::size_t tokens = 200;
  std::atomic<std::size_t> moves = 0;
  std::vector<Subscription> movers;
  for (const auto& [from, to] : {std::pair("a", "z"), std::pair("z", "a")}) {
    REQUIRE(client.create_queue(from));
    REQUIRE(client.create_queue(to));
    const auto move = [&moves, target = to](const Delivery& token) {
      ++moves;
      return ack().and_publish(target, {.body = std::string(token.body())});
    };
    movers.push_back(client.subscribe(from, {.prefetch = 7}, move).value());
  }
  for (std::size_t i = 0; i < tokens; ++i) {
    REQUIRE(client.publish("a", {.body = std::to_string(i) + std::string(5000, '.')}));
  }
  for (int round = 0; round < 3; ++round) {
    const std::size_t before = moves;
    REQUIRE(eventually([&] { return moves > before; }));
    const Scratch copy;
    REQUIRE(broker.run(backup_to(copy.path())).status == 0);
    CHECK(Damaged::check(copy.path()).status == 0);
    Contents contents = serve_and_read(copy.path()).value();
    CHECK(contents.extract("default/ballast").mapped().size() == 80);
    CHECK(contents.at("default/a").size() + contents.at("default/z").size() == tokens);
    CHECK(bodies_of(contents).size() == tokens);
  }
}

TEST_CASE("a message of the largest size is backed up") {
  const Broker broker;
  Client client = client_of(broker.address());
  const std::string body(std::size_t{64} << 20, 'x');
  REQUIRE(client.create_queue("large", {.max_message_bytes = body.size()}));
  REQUIRE(client.publish("large", {.body = std::string(500'000, 'y')}));
  REQUIRE(client.publish("large", {.body = body}));
  const Scratch copy;
  REQUIRE(broker.run(backup_to(copy.path())).status == 0);
  CHECK(says(Damaged::check(copy.path()).out, "queue large: 2 messages"));
}

TEST_CASE("a backup has a value of the largest size, and its entries expire and schedules tick") {
  using namespace std::chrono_literals;
  const Broker broker;
  Client client = client_of(broker.address());
  const std::string value(std::size_t{1} << 20, 'x');
  REQUIRE(client.create_queue("ticks"));
  REQUIRE(client.create_schedule("often", {.destination = "ticks", .interval = 100ms}));
  REQUIRE(client.create_bucket("files"));
  REQUIRE(client.bucket("files").put("largest", value));
  REQUIRE(client.bucket("files").put("brief", value, {.ttl = 500ms}));
  const Scratch copy;
  REQUIRE(broker.run(backup_to(copy.path())).status == 0);

  const Broker restored({}, copy.path());
  client = client_of(restored.address());
  const auto ticks = [&] { return client.get_schedule("often").value().ticks; };
  CHECK(eventually([&, before = ticks()] { return ticks() > before; }));
  CHECK(eventually([&] { return client.get_bucket("files").value().entries == 1; }));
  CHECK((client.bucket("files").get("largest").value().value().value == value));
}

TEST_CASE("a backup that is cut short is never taken for a data folder") {
  Broker broker;
  Client client = client_of(broker.address());
  publish_megabytes(client, 60);
  const Scratch copy;
  Process backup(broker.aimed(backup_to(copy.path())));
  const auto has_begun = [&] {
    return !backup.running() || std::stoi("0" + run("du -sm " + copy.path().string()).out) > 4;
  };
  REQUIRE(eventually(has_begun));
  // With the broker frozen it cannot finish, unless it already has.
  broker.freeze();
  SUBCASE("by a kill") {
    backup.signal(SIGKILL);
    backup.wait();
    broker.thaw();
    const auto served = serve_and_read(copy.path());
    CHECK((served ? served->at("default/ballast").size() == 600
                  : says(served.error(), "cut short") &&
                        says(Damaged::check(copy.path(), "--salvage").err, "cut short") &&
                        broker.run(backup_to(copy.path())).status == 0));
  }
  SUBCASE("by a restart of the broker") {
    broker.crash_and_restart();
    if (const Finished ended = backup.wait(); ended.status != 0) {
      CHECK(says(ended.err, "start again"));
      CHECK(is_empty(copy.path()));
      CHECK(broker.run(backup_to(copy.path())).status == 0);
    }
  }
  CHECK(says(Damaged::check(copy.path()).out, "with 600 messages"));
}

TEST_CASE("a backup keeps the folder that was prepared for it") {
  const Broker broker;
  const Scratch copy;
  permissions(copy.path(), std::filesystem::perms::owner_all);
  REQUIRE(broker.run(backup_to(copy.path())).status == 0);
  CHECK(status(copy.path()).permissions() == std::filesystem::perms::owner_all);
}

TEST_CASE("a backup refuses a folder that holds anything, the broker's own too") {
  const Broker broker;
  const Scratch taken;
  write_file(taken / "notes.txt", "mine");
  const Finished refused = broker.run(backup_to(taken.path()));
  CHECK(refused.status == 1);
  CHECK(says(refused.err, "already holds notes.txt"));
  CHECK(files_in(taken.path()).size() == 1);
  CHECK(says(broker.run(backup_to(broker.data())).err, "in use"));
  CHECK(broker.run("weir queue create orders").status == 0);
}

}  // namespace
}  // namespace weir::test
