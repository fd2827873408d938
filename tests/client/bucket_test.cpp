#include <future>
#include <thread>

#include "tests/client/fixture.h"

namespace weir::test {
namespace {

struct WithBucket : Relayed {
  WithBucket() { must(client.create_bucket("b")); }

  template <typename Reader>
  static std::string value_of(const Reader& reader, std::string_view key) {
    const auto entry = must(reader.get(key));
    return entry ? entry->value : "absent";
  }

  [[nodiscard]] bool is_watched() {
    return eventually([&] { return must(client.get_bucket("b")).watchers == 1; });
  }

  Bucket bucket = client.bucket("b");
};

}  // namespace

TEST_CASE_FIXTURE(WithBucket, "a value of any bytes, up to the limit, survives a kill") {
  const std::string largest(std::size_t{1} << 20, '\xff');
  const std::uint64_t revision = must(bucket.put("k", largest, {.ttl = 1h}));
  CHECK(reason_of(bucket.put("k", largest + "x")) == "MESSAGE_TOO_LARGE");
  broker.crash_and_restart();
  const Entry entry = must(bucket.get("k")).value();
  CHECK(entry.value == largest);
  CHECK(entry.revision == revision);
  CHECK(entry.expire_time > std::chrono::system_clock::now() + 50min);
  CHECK(must(bucket.list()).entries.at(0).size == largest.size());
  must(bucket.erase("k", revision));
  CHECK(value_of(bucket, "k") == "absent");
  CHECK(reason_of(client.bucket("other").get("k")) == "NAME_NOT_FOUND");
}

TEST_CASE_FIXTURE(WithBucket, "a counter by compare-and-set is exact through cuts and a crash") {
  constexpr int threads = 8;
  constexpr int increments = 40;
  const Bucket far = relayed.bucket("b");
  std::atomic<int> done = 0;
  std::atomic<int> surprises = 0;
  {
    std::vector<std::jthread> counters(threads);
    for (std::jthread& counter : counters) {
      counter = std::jthread([&] {
        for (int left = increments; left != 0 && surprises == 0;) {
          const auto entry = far.get("n").value_or(std::nullopt);
          const auto put = far.put("n", std::to_string(entry ? std::stoi(entry->value) + 1 : 1),
                                   {.if_revision = entry ? entry->revision : absent});
          left -= put ? 1 : 0;
          done += put ? 1 : 0;
          surprises += put || put.error().reason == "CONDITION_FAILED" ? 0 : 1;
        }
      });
    }
    for (const int mark : {40, 80, 120, 160}) {
      CHECK(eventually([&] { return done >= mark; }));
      relay.swallow_answers();
      mark == 120 ? broker.crash_and_restart() : relay.cut();
    }
  }
  CHECK(surprises == 0);
  CHECK(value_of(bucket, "n") == std::to_string(threads * increments));
}

TEST_CASE_FIXTURE(WithBucket, "a handler's writes go with its ack, and a failed condition nacks") {
  fill(2, {.max_attempts = 1});
  const auto worker = must(client.subscribe("q", {}, [](const Delivery& message) {
    return ack().and_put("b", "first", message.body(), {.if_revision = absent});
  }));
  REQUIRE(comes_to("q.dead", 1));
  CHECK(bodies("q.dead", {.error_type = "CONDITION_FAILED"}) == Strings{"1"});
  CHECK(value_of(bucket, "first") == "0");
  const Transacted moved = must(client.transact(
      {}, {}, {{"b", "first", Write::Action::erase}, {.bucket = "b", .key = "second"}}));
  CHECK(must(bucket.get("second"))->revision == moved.revision);
  CHECK(value_of(bucket, "first") == "absent");
}

TEST_CASE_FIXTURE(WithBucket, "each handler reads what the one before it wrote with its ack") {
  fill(200, {.max_attempts = 1});
  const auto worker =
      must(client.subscribe("q", {.prefetch = 200}, [reader = bucket](const Delivery&) {
        const Entry count = reader.get("n").value().value_or(Entry{.value = "0"});
        return ack().and_put("b", "n", std::to_string(std::stoi(count.value) + 1),
                             {count.revision});
      }));
  REQUIRE(settles_at(0, 0));
  CHECK(value_of(bucket, "n") == "200");
}

TEST_CASE_FIXTURE(WithBucket, "no change that is older than a gap is told after it") {
  const Log log;
  const Gate gate;
  const Watch watch = must(
      relayed.bucket("b").watch({.on_gap = [log] { log.add("gap"); }}, [=](const Change& change) {
        log.add(change.entry.value);
        gate.pass();
      }));
  must(bucket.put("k", "slow"));
  REQUIRE(log.reaches(1));
  const auto reconnects_after = [&](const std::string& missed) {
    relay.partition();
    REQUIRE(eventually([&] { return must(client.get_bucket("b")).watchers == 0; }));
    must(bucket.put("k", missed));
    relay.heal();
    REQUIRE(is_watched());
    REQUIRE(eventually([&] { return relayed.bucket("b").get("k").has_value(); }));
  };
  reconnects_after("missed");
  must(bucket.put("k", "stale"));
  reconnects_after("newest");
  gate.open();
  REQUIRE(log.gets("gap"));
  REQUIRE(eventually([&] { return bucket.put("k", "end") && log.entries().back() == "end"; }));
  const Strings told = log.entries();
  CHECK(*std::find_if(told.rbegin(), told.rend(), [](auto& each) { return each != "end"; }) ==
        "gap");
}

TEST_CASE_FIXTURE(WithBucket, "a watch tells of changes in order, of a gap, and of its end") {
  const Log log;
  const Watch watch = must(relayed.bucket("b").watch(
      {.prefix = "k", .on_gap = [log] { log.add("gap"); }, .on_error = log.reasons()},
      [log](const Change& change) {
        log.add(change.entry.key + (change.kind == Change::Kind::put      ? "=" + change.entry.value
                                    : change.kind == Change::Kind::erased ? " erased"
                                                                          : " expired"));
      }));
  must(bucket.put("k1", "v"));
  must(bucket.put("other", "v"));
  must(bucket.erase("k1"));
  must(bucket.put("k2", "w", {.ttl = 1ms}));
  REQUIRE(log.reaches(4));
  relay.cut();
  REQUIRE(log.gets("gap"));
  must(client.delete_bucket("b"));
  REQUIRE(log.reaches(7));
  CHECK(log.entries() == Strings{"k1=v", "k1 erased", "k2=w", "k2 expired", "BROKER_UNREACHABLE",
                                 "gap", "NAME_NOT_FOUND"});
  CHECK(reason_of(bucket.watch({}, [](const Change&) {})) == "NAME_NOT_FOUND");
}

TEST_CASE_FIXTURE(WithBucket, "a watcher that falls far behind is told of a gap") {
  const Log log;
  const Gate gate;
  const Watch watch = must(
      bucket.watch({.on_gap = [log] { log.add("gap"); }}, [gate](const Change&) { gate.pass(); }));
  const std::string value(std::size_t{1} << 20, 'x');
  for (int i = 0; i < 60; ++i) {
    must(bucket.put("k", value));
  }
  gate.open();
  CHECK(log.gets("gap"));
}

TEST_CASE_FIXTURE(WithBucket, "a cached reader asks once, until a change or a lost connection") {
  must(bucket.put("k", "1"));
  const CachedReader reader = connect(relay.address(), 2s).bucket("b").cached();
  REQUIRE(is_watched());
  must(bucket.put("k", "2"));
  const auto comes_to_read = [&](const std::string& key, const std::string& value) {
    return eventually([&] {
      const auto entry = reader.get(key);
      return entry && (*entry ? (*entry)->value : "absent") == value;
    });
  };
  CHECK(comes_to_read("new", "absent"));
  must(bucket.put("new", "here"));
  // Changes come in order, so that of "k" is in too.
  CHECK(comes_to_read("new", "here"));
  CHECK(comes_to_read("k", "2"));
  relay.swallow_answers();
  must(bucket.put("k", "3"));
  CHECK(value_of(reader, "k") == "2");
  relay.cut();
  CHECK(comes_to_read("k", "3"));
}

TEST_CASE_FIXTURE(WithBucket, "a call to a frozen broker ends at its deadline") {
  const Bucket hasty = connect(broker.address(), 300ms).bucket("b");
  REQUIRE(eventually([&] { return hasty.get("k").has_value(); }));
  broker.freeze();
  const auto start = std::chrono::steady_clock::now();
  CHECK(reason_of(hasty.get("k")) == "BROKER_UNREACHABLE");
  CHECK(reason_of(hasty.put("k", "v")) == "OUTCOME_UNKNOWN");
  // The connection would be given up for dead only later.
  CHECK(std::chrono::steady_clock::now() - start < 10s);
  broker.thaw();
  CHECK(eventually([&] { return hasty.put("k", "w").has_value(); }));
}

}  // namespace weir::test
