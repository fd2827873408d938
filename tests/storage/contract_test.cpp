#include <doctest/doctest.h>

#include <atomic>
#include <chrono>
#include <set>
#include <thread>
#include <vector>

#include "tests/storage/calls.h"
#include "tests/storage/contract.h"

namespace weir::test {
namespace {

using namespace storage;
using namespace std::string_literals;
using Keys = std::vector<std::string>;

struct Opened {
  void reopen() {
    store.reset();
    store = open_store(place);
    owner = Owner(*store);
  }

  Scratch place;
  std::unique_ptr<Store> store = open_store(place);
  Owner owner{*store};
};

Keys keys_in(const Owner& owner, const std::string& from, const std::string& to) {
  Keys keys;
  for (const auto& record : must(owner.read({.range = Range{from, to, 1 << 20}})).page) {
    keys.push_back(record.key);
  }
  return keys;
}

TEST_CASE_FIXTURE(Opened, "a read answers each key in order, and tells empty from absent") {
  owner.put("a\0\xff"s, "\0binary\xff"s);
  owner.put("empty", "");
  const auto result = must(owner.read(
      {.keys = {{Table::records, "empty"}, {Table::records, "a"}, {Table::records, "a\0\xff"s}}}));
  CHECK(result.values == decltype(result.values){"", std::nullopt, "\0binary\xff"s});
}

TEST_CASE_FIXTURE(Opened, "the writes of a batch take effect in order") {
  Batch batch;
  batch.put("rewritten", "first");
  batch.put("rewritten", "second");
  batch.put("erased", "value");
  batch.erase("erased");
  batch.erase("revived");
  batch.put("revived", "value");
  must(owner.commit(batch));
  CHECK(owner.get("rewritten") == "second");
  CHECK(owner.get("erased") == std::nullopt);
  CHECK(owner.get("revived") == "value");
}

TEST_CASE_FIXTURE(Opened, "tables and namespaces do not share keys") {
  const Owner other(*store, "other");
  owner.put("key", "record");
  owner.put("key", "payload", Table::payloads);
  owner.put("only a payload", "payload", Table::payloads);
  other.put("other key", "record");
  CHECK(owner.get("key") == "record");
  CHECK(owner.get("key", Table::payloads) == "payload");
  CHECK(other.get("key") == std::nullopt);
  CHECK(other.get("key", Table::payloads) == std::nullopt);
  CHECK(keys_in(owner, "", "\xff") == Keys{"key"});
  CHECK(keys_in(other, "", "\xff") == Keys{"other key"});
}

TEST_CASE_FIXTURE(Opened, "a range holds its start and not its end, in the order of bytes") {
  for (const auto* key : {"\x80", "c", "a", "b", "bb", "\xf0"}) {
    owner.put(key, "value");
  }
  CHECK(keys_in(owner, "b", "\xf0") == Keys{"b", "bb", "c", "\x80"});
  CHECK(keys_in(owner, "b", "b").empty());
  CHECK(keys_in(owner, "c", "a").empty());
}

TEST_CASE_FIXTURE(Opened, "a page ends with the record that fills it, and is never empty") {
  for (const auto* key : {"a", "b", "c"}) {
    owner.put(key, "123456789");
  }
  const auto page = [&](const std::string& from, std::size_t bytes) {
    return must(owner.read({.range = Range{from, "z", bytes}}));
  };
  CHECK(page("a", 0).page.size() == 1);
  CHECK(page("a", 10).page.size() == 1);
  CHECK(page("a", 11).page.size() == 2);
  CHECK(page("a", 11).more);
  CHECK(page("c", 11).page.at(0).value == "123456789");
  CHECK_FALSE(page("c", 11).more);
  CHECK_FALSE(page("d", 0).more);
}

TEST_CASE_FIXTURE(Opened, "what was committed is there after reopening") {
  const auto largest = noise(std::size_t{64} << 20, 1);
  owner.put("largest", largest, Table::payloads);
  owner.put("repacked", noise(1000, 2), Table::payloads);
  owner.put("erased", noise(1000, 3), Table::payloads);
  owner.put("record", "value");
  reopen();
  auto batch = putting("repacked", noise(500, 4), Table::payloads);
  batch.erase(Table::payloads, "erased");
  must(owner.commit(batch));
  reopen();
  CHECK((owner.get("largest", Table::payloads) == largest));
  CHECK(owner.get("repacked", Table::payloads) == noise(500, 4));
  CHECK(owner.get("erased", Table::payloads) == std::nullopt);
  CHECK(owner.get("record") == "value");
}

TEST_CASE_FIXTURE(Opened, "a namespace keeps its id, and no other gets it") {
  const auto first = owner.ownership.namespace_id;
  const auto second = must(acquire(*store, "second")).namespace_id;
  reopen();
  const auto third = must(acquire(*store, "a third")).namespace_id;
  CHECK(owner.ownership.namespace_id == first);
  CHECK(must(acquire(*store, "second")).namespace_id == second);
  CHECK((first != second && second != third && third != first));
}

TEST_CASE_FIXTURE(Opened, "each epoch is above the last, and at least the Unix time") {
  using namespace std::chrono;
  auto last = owner.ownership.epoch;
  for (int round = 0; round < 50; ++round) {
    const std::uint64_t now =
        duration_cast<milliseconds>(system_clock::now().time_since_epoch()).count();
    const auto epoch = must(acquire(*store)).epoch;
    CHECK(epoch > last);
    CHECK(epoch >= now);
    last = epoch;
  }
  reopen();
  CHECK(owner.ownership.epoch > last);
}

TEST_CASE_FIXTURE(Opened, "acquiring shuts out the last owner of that namespace only") {
  const Owner bystander(*store, "other");
  const Owner successor(*store);
  CHECK(failed_as(owner.commit(putting("key", "stale")), Failure::Kind::fenced));
  CHECK(failed_as(owner.commit({}), Failure::Kind::fenced));
  CHECK(successor.get("key") == std::nullopt);
  CHECK(successor.commit(putting("key", "fresh")));
  CHECK(bystander.commit(putting("key", "fresh")));
}

TEST_CASE_FIXTURE(Opened, "the list has what was acquired and not erased, in order") {
  for (const char* name : {"z", "erased", "A"}) {
    must(acquire(*store, name));
  }
  CHECK(erase(*store, "erased"));
  CHECK(erase(*store, "never made"));
  CHECK(list(*store) == Keys{"A", "default", "z"});
  reopen();
  CHECK(list(*store) == Keys{"A", "default", "z"});
}

TEST_CASE_FIXTURE(Opened, "erasing shuts out the owner and takes all its data, and nobody else's") {
  const Owner erased(*store, "erased");
  const Owner next(*store, "next");
  const Keys edges{"", "\xff\xff"};
  for (const Owner& each : {owner, erased, next}) {
    for (const std::string& key : edges) {
      each.put(key, "record");
      each.put(key, "payload", Table::payloads);
    }
  }
  REQUIRE(erase(*store, "erased"));
  CHECK(failed_as(erased.commit(putting("key", "stale")), Failure::Kind::fenced));
  const Owner again(*store, "erased");
  CHECK(failed_as(erased.commit({}), Failure::Kind::fenced));
  for (const std::string& key : edges) {
    for (const Table table : {Table::records, Table::payloads}) {
      CHECK_FALSE(erased.get(key, table));
      CHECK_FALSE(again.get(key, table));
      CHECK(owner.get(key, table));
      CHECK(next.get(key, table));
    }
  }
}

TEST_CASE_FIXTURE(Opened, "erasing follows an acquire that was asked for before it") {
  store->acquire("brief", [](const auto&) {});
  CHECK(erase(*store, "brief"));
  CHECK(list(*store) == Keys{"default"});
}

TEST_CASE_FIXTURE(Opened, "no id or epoch comes twice, under one name or two, erased or not") {
  std::set<std::uint32_t> ids{owner.ownership.namespace_id};
  std::uint64_t last_epoch = 0;
  for (int round = 0; round < 6; ++round) {
    const Ownership first = must(acquire(*store, "again"));
    CHECK(ids.insert(first.namespace_id).second);
    CHECK(first.epoch > last_epoch);
    // On a quick disk this takes the epoch ahead of the clock.
    for (int load = 0; load < 30; ++load) {
      last_epoch = must(acquire(*store, "again")).epoch;
    }
    const Ownership other = must(acquire(*store, numbered(round)));
    CHECK(ids.insert(other.namespace_id).second);
    CHECK(other.epoch > last_epoch);
    last_epoch = other.epoch;
    REQUIRE(erase(*store, "again"));
    if (round % 2 == 0) {
      REQUIRE(erase(*store, numbered(round)));
    }
    if (round % 3 != 0) {
      reopen();
    }
  }
}

TEST_CASE_FIXTURE(Opened, "a new owner reads the outcome of every commit sent before") {
  std::vector<std::future<Result<Committed>>> answers(100);
  for (std::size_t number = 0; number < answers.size(); ++number) {
    answers[number] = owner.send(putting(numbered(number), "value"));
  }
  const auto seen = keys_in(Owner(*store), "", "\xff");
  Keys confirmed;
  for (std::size_t number = 0; number < answers.size(); ++number) {
    if (answers[number].get()) {
      confirmed.push_back(numbered(number));
    }
  }
  CHECK(seen == confirmed);
}

TEST_CASE_FIXTURE(Opened, "commits from many threads keep each owner's order") {
  constexpr std::size_t commits = 200;
  const std::vector<Owner> owners{owner, Owner(*store, "second"), Owner(*store, "third")};
  std::vector<std::jthread> threads;
  threads.reserve(owners.size());
  for (const auto& each : owners) {
    threads.emplace_back([&each] {
      for (std::size_t number = 1; number <= commits; ++number) {
        auto batch = putting(numbered(number), "value");
        batch.erase(numbered(number - 1));
        each.store->commit(each.ownership, batch, [](const auto&) {});
      }
    });
  }
  threads.clear();
  for (const auto& each : owners) {
    must(each.commit({}));
    CHECK(keys_in(each, "", "\xff") == Keys{numbered(commits)});
  }
}

TEST_CASE_FIXTURE(Opened, "closing first finishes what was asked for, by callbacks too") {
  std::atomic<int> finished = 0;
  for (int number = 0; number < 20; ++number) {
    owner.store->commit(owner.ownership, putting(numbered(number), "value"), [&](const auto&) {
      owner.store->read(owner.ownership, {}, [&](const auto&) {
        owner.store->commit(owner.ownership, putting("last", "value"),
                            [&](const auto& result) { finished += result ? 1 : 0; });
      });
    });
  }
  store.reset();
  CHECK(finished == 20);
  reopen();
  CHECK(keys_in(owner, "", "\xff").size() == 21);
}

}  // namespace
}  // namespace weir::test
