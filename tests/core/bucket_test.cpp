#include <fmt/core.h>

#include "tests/core/rig.h"

namespace weir::test {
namespace {

using Action = core::Write::Action;

core::Write put_of(std::string_view key, std::string_view value,
                   std::optional<std::uint64_t> if_revision = {},
                   std::optional<core::Duration> ttl = {}) {
  return {"b", key, Action::put, value, if_revision, ttl};
}

/// Has a bucket "b".
struct Bucketed : Rig {
  explicit Bucketed(const std::string& settings = {}, const core::Budgets& budgets = cramped)
      : Rig(budgets) {
    create(settings);
  }

  v1::Reason create(const std::string& settings = {}) {
    return refusal_of<v1::CreateBucketRequest>("name: 'b' settings { " + settings + " }");
  }
  v1::Bucket bucket() { return ask<v1::Bucket, v1::GetBucketRequest>("name: 'b'"); }

  /// Gives the revision.
  tl::expected<std::uint64_t, v1::Reason> run(const core::Transact& command) {
    const core::Reply reply = call(command);
    if (const auto* error = std::get_if<v1::Error>(&reply)) {
      return tl::unexpected(error->reason());
    }
    return std::get<core::Published>(reply).revision;
  }
  auto write(const core::Write& one) { return run({.writes = {one}}); }

  static v1::GetEntryRequest getting(const std::string& key) {
    return proto<v1::GetEntryRequest>("bucket: 'b' key: '" + key + "'");
  }
  /// Or the reason that there is none.
  static std::string value_in(const core::Reply& reply) {
    if (const auto* error = std::get_if<v1::Error>(&reply)) {
      return v1::Reason_Name(error->reason());
    }
    const auto& [entry, large] = std::get<core::Found>(reply);
    return large ? *large : entry.value();
  }
  std::string get(const std::string& key) { return value_in(call(getting(key))); }

  Strings keys(const std::string& prefix = {}) {
    auto request =
        proto<v1::ListEntriesRequest>("bucket: 'b' page_size: 3 prefix: '" + prefix + "'");
    Strings all;
    do {
      const auto page = response<v1::ListEntriesResponse>(call(request));
      std::ranges::transform(page.entries(), std::back_inserter(all), &v1::Entry::key);
      request.set_page_token(page.next_page_token());
    } while (!request.page_token().empty());
    return all;
  }

  /// As in "PUT k=v".
  Strings changes(CallerId watcher) {
    Strings all;
    for (const core::Reply& reply : replies(watcher)) {
      const auto* changed = std::get_if<core::Changed>(&reply);
      for (std::size_t i = 0; changed != nullptr && i < changed->changes->size(); ++i) {
        if (const v1::Change& each = (*changed->changes)[i]; changed->has(each)) {
          all.push_back(fmt::format("{} {}={}", v1::Change::Kind_Name(each.kind()),
                                    each.entry().key(), each.entry().value()));
        }
      }
    }
    return all;
  }
};

std::string either_durability() {
  std::string settings;
  SUBCASE("persistent") {}
  SUBCASE("transient") {
    settings = "transient: true";
  }
  return settings;
}

}  // namespace

TEST_CASE("a put holds only if the key is absent, or at the revision that it names") {
  Bucketed rig(either_durability());
  const std::uint64_t first = rig.write(put_of("k", "1", 0)).value();
  CHECK(rig.write(put_of("k", "2", 0)).error() == v1::CONDITION_FAILED);
  const std::uint64_t second = rig.write(put_of("k", "2", first)).value();
  CHECK(rig.write(put_of("k", "3", first)).error() == v1::CONDITION_FAILED);
  CHECK(rig.write({"b", "k", Action::erase, {}, first}).error() == v1::CONDITION_FAILED);
  CHECK(rig.get("k") == "2");
  CHECK(rig.write({"b", "k", Action::erase, {}, second}));
  CHECK(rig.get("k") == "ENTRY_NOT_FOUND");
  rig.restart();
  CHECK(rig.write(put_of("k", "", 0)).value() > second);
  CHECK(rig.get("k").empty());
}

TEST_CASE("small and large values survive a restart, and what they replace leaves no record") {
  Bucketed rig;
  const std::size_t records = rig.stored_records();
  const std::string large(wire::max_value_bytes, 'x');
  for (const std::string& value : {large, std::string("small"), large.substr(0, 2049)}) {
    rig.write(put_of("k", value, {}, 1h)).value();
    rig.restart();
    CHECK(rig.get("k") == value);
    CHECK(rig.bucket().bytes() == 1 + value.size());
  }
  rig.write({"b", "k", Action::erase}).value();
  CHECK(rig.stored_records() == records);
  CHECK(rig.bucket().entries() == 0);
}

TEST_CASE("a transient bucket writes nothing, and is empty after a restart") {
  Bucketed rig("transient: true");
  const std::size_t commits = rig.commits();
  rig.write(put_of("k", "v")).value();
  CHECK(rig.commits() == commits);
  rig.restart();
  CHECK(rig.get("k") == "ENTRY_NOT_FOUND");
  CHECK(rig.bucket().entries() == 0);
}

TEST_CASE("a failed condition refuses a transaction's acks, messages and other writes") {
  Bucketed rig;
  rig.create_queue("q");
  rig.publish("q", {"job"});
  const Got job = rig.take("q").at(0);
  const std::uint64_t revision = rig.write(put_of("guard", "")).value();
  const auto guarded_by = [&](std::uint64_t wanted) {
    return rig.run({{job.receipt},
                    {{"q", ""}},
                    {},
                    {put_of("k", "v"), {"b", "guard", Action::check, {}, wanted}}});
  };
  CHECK(guarded_by(revision + 1).error() == v1::CONDITION_FAILED);
  CHECK(rig.get("k") == "ENTRY_NOT_FOUND");
  CHECK(rig.queue("q").leased() == 1);
  CHECK(rig.queue("q").ready() == 0);
  CHECK(guarded_by(revision));
  rig.restart();
  CHECK(rig.get("k") == "v");
  CHECK(rig.drain("q") == Strings{""});
}

TEST_CASE("a write that is resent after a crash runs once, and gets the same answer") {
  Bucketed rig;
  const auto numbered = [&](int sequence) {
    return rig.run({.producer = proto<v1::Producer>(fmt::format("id: 'p' sequence: {}", sequence)),
                    .writes = {put_of("k", "v", 0)}});
  };
  const std::uint64_t revision = numbered(0).value();
  rig.restart();
  CHECK(numbered(0) == revision);
  CHECK(numbered(1).error() == v1::CONDITION_FAILED);
  CHECK(numbered(1).error() == v1::CONDITION_FAILED);
}

TEST_CASE("nobody is shown a write before its commit, even in a transient bucket") {
  Bucketed rig(either_durability());
  rig.create_queue("q");
  const CallerId watcher = rig.send(proto<v1::WatchRequest>("bucket: 'b'"));
  rig.hold_disk(true);
  rig.send(core::Transact{.publications = {{"q", ""}}, .writes = {put_of("k", "v")}});
  const CallerId reader = rig.send(Bucketed::getting("k"));
  const CallerId rival = rig.send(core::Transact{.writes = {put_of("k", "w", 0)}});
  const CallerId lister = rig.send(proto<v1::ListEntriesRequest>("bucket: 'b'"));
  for (const CallerId caller : {reader, rival, lister}) {
    CHECK(rig.replies(caller).empty());
  }
  CHECK(rig.changes(watcher).empty());
  rig.hold_disk(false);
  CHECK(Bucketed::value_in(rig.replies(reader).at(0)) == "v");
  CHECK(rig.changes(watcher) == Strings{"PUT k=v"});
}

TEST_CASE("an entry is gone at the end of its TTL, with no other traffic, across a restart") {
  Bucketed rig("ttl { seconds: 10 }");
  const std::size_t records = rig.stored_records();
  for (const std::string& key : numbers(1, 50)) {
    rig.write(put_of(key, "v")).value();
  }
  rig.write(put_of("1", "renewed", {}, 20s)).value();
  rig.write(put_of("2", "lasting", {}, 0s)).value();
  rig.restart(9999ms);
  CHECK(rig.keys().size() == 50);
  const CallerId watcher = rig.send(proto<v1::WatchRequest>("bucket: 'b' prefix: '50'"));
  rig.pass(1ms);
  CHECK(rig.changes(watcher) == Strings{"EXPIRED 50="});
  CHECK(rig.keys() == Strings{"1", "2"});
  rig.pass(10s);
  CHECK(rig.bucket().entries() == 1);
  CHECK(rig.stored_records() == records + 1);
}

TEST_CASE("an entry that is put while expiry records are being read expires too") {
  Bucketed rig;
  rig.write(put_of("first", "", {}, 1s)).value();
  CHECK(rig.get("second") == "ENTRY_NOT_FOUND");
  rig.hold_reads(true);
  rig.pass(1s);
  rig.hold_disk(true);
  rig.send(core::Transact{.writes = {put_of("second", "", {}, 1s)}});
  rig.hold_reads(false);
  rig.hold_disk(false);
  rig.pass(1s);
  CHECK(rig.bucket().entries() == 0);
}

TEST_CASE("a transient bucket frees its memory by expiry, and refuses growth at the budget") {
  Bucketed rig("transient: true", {.transient_bytes = 10'000});
  const std::string value(6000, 'x');
  rig.write(put_of("a", value, {}, 1s)).value();
  CHECK(rig.write(put_of("b", value)).error() == v1::TRANSIENT_FULL);
  CHECK(rig.write(put_of("a", value, {}, 1s)));
  rig.pass(1s);
  CHECK(rig.usage().transient_bytes == 0);
}

TEST_CASE("a list pages through the keys with a prefix, in order") {
  Bucketed rig(either_durability());
  const Strings keys{"a", "b", "b/1", "b/2", "b/3", "b/\xc3\xa4", "c"};
  for (const std::string& key : keys) {
    rig.write(put_of(key, "v")).value();
  }
  CHECK(rig.keys() == keys);
  CHECK(rig.keys("b/") == Strings{"b/1", "b/2", "b/3", "b/\xc3\xa4"});
  CHECK(rig.keys("d").empty());
}

TEST_CASE("a deleted bucket ends its watches and is swept away, across crashes") {
  Bucketed rig({}, {.chunk_bytes = 200});
  const std::size_t records = rig.stored_records();
  for (const std::string& key : numbers(1, 100)) {
    rig.write(put_of(key, std::string(3000, 'x'), {}, 1h)).value();
  }
  const CallerId watcher = rig.send(proto<v1::WatchRequest>("bucket: 'b'"));
  rig.hold_disk_after(3);
  rig.send(proto<v1::DeleteBucketRequest>("name: 'b'"));
  CHECK(std::get<v1::Error>(rig.replies(watcher).back()).reason() == v1::NAME_NOT_FOUND);
  rig.restart(1s, 3);
  CHECK(rig.stored_records() > records);
  rig.restart();
  CHECK(rig.create() == accepted);
  CHECK(rig.get("1") == "ENTRY_NOT_FOUND");
  CHECK(rig.stored_records() == records);
}

TEST_CASE("a key that was read is read again from memory, within the cache's budget") {
  Bucketed rig({}, {.cache_bytes = 20'000});
  for (const std::string& key : numbers(1, 200)) {
    rig.write(put_of(key, "v")).value();
  }
  const std::size_t reads = rig.reads();
  CHECK(rig.get("200") == "v");
  CHECK(rig.reads() == reads);
  CHECK(rig.get("1") == "v");
  CHECK(rig.reads() == reads + 1);
  CHECK(rig.usage().cache_bytes <= 10'000);
}

TEST_CASE("on a low disk puts are refused, and erasing and consumers' writes go on") {
  Bucketed rig;
  rig.create_queue("q");
  rig.publish("q", {"job"});
  rig.set_space_low(true);
  CHECK(rig.write(put_of("k", "v")).error() == v1::DISK_LOW);
  const Got job = rig.take("q").at(0);
  CHECK(rig.run({.acks = {job.receipt}, .writes = {put_of("k", "v")}}));
  CHECK(rig.write({"b", "k", Action::erase}));
}

TEST_CASE("a malformed write is refused with its cause") {
  Bucketed rig;
  const std::string too_long(wire::max_value_bytes + 1, 'x');
  CHECK(rig.write(put_of("k", too_long)).error() == v1::MESSAGE_TOO_LARGE);
  for (const core::Write& bad :
       {put_of("", ""), put_of("\xff", ""), put_of(std::string_view(too_long).substr(0, 1025), ""),
        put_of("k", "", {}, -1s), core::Write{"b", "k"},
        core::Write{"b", "k", Action::erase, {}, {}, 1s}}) {
    CHECK(rig.write(bad).error() == v1::INVALID_REQUEST);
  }
  CHECK(rig.run({.writes = {put_of("k", "1"), put_of("k", "2")}}).error() == v1::INVALID_REQUEST);
  CHECK(rig.write({"other", "k", Action::put}).error() == v1::NAME_NOT_FOUND);
  CHECK(rig.create("transient: true") == v1::SETTINGS_DIFFER);
  CHECK(rig.bucket().entries() == 0);
}

}  // namespace weir::test
