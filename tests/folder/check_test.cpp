#include <algorithm>

#include "tests/folder/damaged.h"
#include "tests/support/eventually.h"

namespace weir::test {
namespace {

std::size_t count_of(const Contents& contents) {
  std::size_t count = 0;
  for (const auto& [queue, messages] : queues_of(contents)) {
    count += messages.size();
  }
  return count;
}

TEST_CASE_FIXTURE(Damaged, "check counts the messages and keys of a sound folder") {
  const Finished checked = check(data);
  INFO(checked.out, checked.err);
  CHECK(checked.status == 0);
  CHECK(says(checked.out, "namespace shop\n  queue carts: 1 message\n"));
  CHECK(says(checked.out, "  queue audit: 300 messages\n"));
  CHECK(says(checked.out, "  bucket prices: 12 keys\n"));
  CHECK(says(checked.out, fmt::format("is sound, with {} messages", count_of(original.contents))));
}

TEST_CASE_FIXTURE(Damaged, "salvaging a sound folder loses nothing, dedup ids included") {
  const Salvaged salvaged = salvage();
  CHECK_MESSAGE(says(salvaged.report, "Nothing was damaged"), salvaged.report);
  CHECK((salvaged.contents == original.contents));
  const Broker broker({}, copy);
  Client client = client_of(broker.address());
  CHECK(client.publish("events", {.dedup_id = "first 0 0"}).value().duplicate);
  CHECK(client.get_circuit("gateway").value().state == BreakerState::open);
  check_buckets_and_schedules(client);
}

TEST_CASE_FIXTURE(Damaged, "a value that is lost is reported, and costs no other key") {
  const std::string text = "second large expiring value";
  for (const std::string& name : files(".sst", text)) {
    flip(name, original.files.at(name).find(text));
  }
  const Finished checked = check(data);
  CHECK(checked.status == 1);
  CHECK(says(checked.out, ".sst"));

  const Salvaged salvaged = salvage();
  CHECK_MESSAGE(says(salvaged.report, "bucket prices: 11 keys; 1 missing\n"), salvaged.report);
  Contents expected = original.contents;
  std::erase_if(expected.at("default bucket prices"),
                [&](const Kept& entry) { return entry.body.starts_with(text); });
  CHECK((salvaged.contents == expected));
}

TEST_CASE_FIXTURE(Damaged, "a damaged payload costs only its own messages, which are named") {
  const std::string name = files(".blob", "second 2 19").front();
  flip(name, original.files.at(name).find("second 2 19"));
  const Salvaged salvaged = salvage();
  INFO(salvaged.report);
  CHECK(says(salvaged.report, name + " cannot be read from byte"));
  std::vector<Kept> missing;
  std::ranges::set_difference(original.contents.at("default/audit"),
                              salvaged.contents.at("default/audit"), std::back_inserter(missing));
  REQUIRE_FALSE(missing.empty());
  CHECK(missing.size() <= 20);
  CHECK(says(
      salvaged.report,
      fmt::format("queue audit: {} messages; {} missing\n    missing ids: {} to {}\n",
                  300 - missing.size(), missing.size(), missing.front().id, missing.back().id)));

  // Its group goes on without them, and they can be published again.
  const Broker broker({}, copy);
  Client client = client_of(broker.address());
  CHECK_FALSE(client.publish("events", {.dedup_id = "second 2 19"}).value().duplicate);
  std::atomic<std::size_t> handled = 0;
  const auto worker = client.subscribe("audit", {}, [&](const Delivery&) {
    ++handled;
    return ack();
  });
  CHECK(eventually([&] { return handled == 301 - missing.size(); }));
}

TEST_CASE_FIXTURE(Damaged, "a damaged commit in the log costs no later one") {
  const std::string name = files(".log", "third 1 19").front();
  flip(name, original.files.at(name).find("third 1 19"));
  const Salvaged salvaged = salvage();
  INFO(salvaged.report);
  const auto& audit = salvaged.contents.at("default/audit");
  CHECK(audit.size() >= 280);
  CHECK(audit.back() == original.contents.at("default/audit").back());
  CHECK(says(salvaged.report, fmt::format("queue audit: {} messages; {} missing", audit.size(),
                                          300 - audit.size())));
}

TEST_CASE("a message that a damaged commit moved is saved, though no record lists it") {
  Broker broker;
  Client client = client_of(broker.address());
  REQUIRE(client.create_queue("orders"));
  const std::string pad(200, '.');
  REQUIRE(client.transact({}, {{"orders", {.body = "moved" + pad}},
                               {"orders", {.body = "acked" + pad}},
                               {"orders", {.body = "left" + pad}}}));
  REQUIRE(broker
              .run("weir sub orders --count 1 --exec 'exit 65'; "
                   "weir sub orders --count 1")
              .status == 0);
  broker.kill();
  for (auto& [name, bytes] : files_in(broker.data())) {
    // The commit that dead-letters it also makes that queue.
    if (const auto at = bytes.find("orders.dead.dead");
        name.ends_with(".log") && at != std::string::npos) {
      bytes.at(at) ^= 1;
      write_file(broker.data() / name, bytes);
    }
  }
  REQUIRE(Damaged::check(broker.data(), "--salvage").status == 0);
  CHECK(bodies_of(serve_and_read(broker.data().string() + ".salvaged").value())
            .contains("moved" + pad));
}

TEST_CASE_FIXTURE(Damaged, "with every table of records gone, the messages are still saved") {
  for (const std::string& name : files(".sst", "default")) {
    remove(data / name);
  }
  const Salvaged salvaged = salvage();
  INFO(salvaged.report);
  CHECK(
      std::ranges::includes(bodies_of(salvaged.contents), bodies_of(queues_of(original.contents))));
  CHECK(says(salvaged.report, "that no queue lists"));
  CHECK(says(salvaged.report, "whose name and settings are gone"));
}

TEST_CASE("check and salvage refuse a folder that is in use, missing or not Weir's") {
  const Broker broker;
  const Scratch other;
  write_file(other / "notes.txt", "mine");
  const Scratch place;
  const std::pair<std::filesystem::path, std::string> refusals[] = {
      {broker.data(), "in use"}, {other / "missing", "No such file"}, {other.path(), "Weir"}};
  for (const auto& [folder, cause] : refusals) {
    for (const std::string& flags : {std::string(), "--salvage --to " + (place / "to").string()}) {
      const Finished refused = Damaged::check(folder, flags);
      CHECK(refused.status == 1);
      CHECK_MESSAGE(says(refused.err, cause), refused.err);
      CHECK_FALSE(says(refused.err, "--salvage"));
    }
  }
  CHECK(files_in(other.path()).size() == 1);
  CHECK(files_in(place.path()).empty());
}

}  // namespace
}  // namespace weir::test
