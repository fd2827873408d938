#include <doctest/doctest.h>
#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <vector>

#include "tests/support/broker.h"
#include "tests/support/eventually.h"
#include "tests/support/says.h"
#include "tests/support/small_disk.h"
#include "weir/client.h"

namespace weir::test {
namespace {

using namespace std::chrono_literals;
namespace fs = std::filesystem;

constexpr std::size_t kibibyte = 1024;
constexpr std::size_t mebibyte = kibibyte * kibibyte;
constexpr std::size_t megabyte = 1'000'000;

const bool soaking = std::getenv("WEIR_SOAK") != nullptr;

template <typename T>
T must(Result<T> result) {
  REQUIRE_MESSAGE(result.has_value(), (result ? "" : result.error().message));
  if constexpr (!std::is_void_v<T>) {
    return *std::move(result);
  }
}

/// However long it takes, so long as it keeps rising.
bool rises_to(const std::atomic<std::size_t>& count, std::size_t goal) {
  for (std::size_t last = count; last < goal; last = count) {
    if (!eventually([&] { return count != last; })) {
      return false;
    }
    std::this_thread::sleep_for(2ms);
  }
  return true;
}

bool may_mount() {
  if (!SmallDisk::available()) {
    MESSAGE("skipped: this system does not let the tests mount a tmpfs");
    return false;
  }
  return true;
}

/// A broker with a queue "q" of 1 KiB messages, each of which starts with its number.
struct Site {
  explicit Site(const fs::path& data = {}) : broker({}, data) {
    must(client.create_queue("q", {.max_attempts = unlimited, .reclaim_grace = 0s}));
  }

  static std::string body(std::size_t number) { return fmt::format("{:<1024}", number); }
  static std::size_t number_of(const Delivery& delivery) {
    return std::stoul(std::string(delivery.body()));
  }

  void publish(std::size_t count, bool with_dedup_ids = false) {
    Publisher publisher = client.publisher("q");
    for (const std::size_t end = published + count; published < end; ++published) {
      publisher.send(
          {.body = body(published), .dedup_id = with_dedup_ids ? std::to_string(published) : ""});
    }
    REQUIRE(publisher.flush().confirmed == count);
  }

  /// Returns the reason. What was confirmed until then counts as published.
  std::string publish_until_refused(std::size_t at_a_time) {
    for (;;) {
      Publisher publisher = client.publisher("q", {.timeout = 500ms});
      for (std::size_t i = 0; i < at_a_time; ++i) {
        publisher.send({.body = body(published + i)});
      }
      const Flushed flushed = publisher.flush();
      published += flushed.confirmed;
      if (flushed) {
        continue;
      }
      // On a slow machine the time may run out first, and leave messages stored but not confirmed.
      published = drained + must(client.get_queue("q")).ready;
      if (const Error& error = flushed.failures.front().error;
          error.code != Code::unavailable && error.reason != "OUTCOME_UNKNOWN") {
        return error.reason;
      }
    }
  }

  /// Requires all that was published since the last drain to come, once and in order.
  void drain() {
    std::atomic<std::size_t> next = drained;
    std::atomic<std::size_t> wrong = 0;
    auto consumer = must(client.subscribe("q", {}, [&](const Delivery& delivery) {
      wrong += delivery.body() == body(next++) ? 0 : 1;
      return ack();
    }));
    REQUIRE_MESSAGE(rises_to(next, published), broker.process().err());
    must(consumer.close());
    CHECK(wrong == 0);
    CHECK(next == published);
    drained = published;
  }

  /// Either way, `weir health` must succeed.
  [[nodiscard]] bool health_admits_refusing() const {
    const Finished health = broker.run("weir health --timeout 60s");
    CHECK(health.status == 0);
    return says(health.out, "publishes to persistent queues are refused");
  }

  void check_service_returns() {
    REQUIRE_MESSAGE(eventually([&] { return must(client.has_disk_space()); }),
                    run("ls -l " + broker.data().string()).out);
    CHECK_FALSE(health_admits_refusing());
    publish(1000);
    drain();
    // A failed commit would have cut off every client, and lost the transient messages.
    CHECK_MESSAGE(!says(broker.process().err(), "failed"), broker.process().err());
  }

  /// Of the files with that extension, or of all.
  [[nodiscard]] std::size_t disk_bytes(std::string_view extension = {}) const {
    std::size_t bytes = 0;
    for (const auto& entry : fs::directory_iterator(broker.data())) {
      std::error_code deleted;
      const auto size = entry.file_size(deleted);
      bytes += deleted || (!extension.empty() && entry.path().extension() != extension) ? 0 : size;
    }
    return bytes;
  }

  [[nodiscard]] std::size_t table_bytes() const { return disk_bytes(".blob") + disk_bytes(".sst"); }

  Broker broker;
  Client client{{.servers = {broker.address()}, .timeout = patience}};
  std::size_t published = 0;
  std::size_t drained = 0;
};

TEST_CASE("publishes that fill the disk are refused, health says so, and a drain mends it") {
  if (!may_mount()) {
    return;
  }
  const SmallDisk disk(64 * mebibyte);
  Site site(disk.path() / "data");
  CHECK_FALSE(site.health_admits_refusing());
  // A flush may take room that it then gives back.
  do {
    REQUIRE(site.publish_until_refused(2000) == "DISK_LOW");
  } while (!site.health_admits_refusing());
  CHECK(site.published * kibibyte > 25 * mebibyte);
  site.drain();
  site.check_service_returns();
}

TEST_CASE("consumers drain a disk that another program has filled to the last byte") {
  if (!may_mount()) {
    return;
  }
  const SmallDisk disk(64 * mebibyte);
  Site site(disk.path() / "data");
  site.publish(20'000);
  SUBCASE("while the broker serves") {
    disk.fill();
  }
  SUBCASE("before it starts, with a log to recover") {
    site.publish(2000);
    site.broker.kill();
    disk.fill();
    site.broker.start();
  }
  // What the broker has freed meanwhile goes too.
  disk.fill();
  CHECK(site.health_admits_refusing());
  CHECK(site.publish_until_refused(1) == "DISK_LOW");
  disk.fill();
  site.drain();
  site.check_service_returns();
}

TEST_CASE("a broker that can write nothing at all waits, says why once, and then serves") {
  if (!may_mount()) {
    return;
  }
  const SmallDisk disk(64 * mebibyte);
  const fs::path data = disk.path() / "data";
  std::string bodies;
  SUBCASE("in a new folder") {}
  SUBCASE("with messages and no reserve") {
    Broker earlier({}, data);
    REQUIRE(earlier.run("weir queue create q && weir pub q kept").status == 0);
    earlier.kill();
    REQUIRE(fs::remove(data / "RESERVE"));
    bodies = "kept\n";
  }
  disk.fill();
  const std::string address = free_address();
  const auto command = fmt::format("exec weir serve --data {} --listen {}", data.string(), address);
  const auto waits = [](Process& broker) {
    return eventually(
               [&] { return says(broker.err(), "the disk is full") || !broker.running(); }) &&
           broker.running();
  };
  Process stopped(command);
  REQUIRE_MESSAGE(waits(stopped), stopped.err());
  stopped.signal(SIGTERM);
  CHECK(stopped.wait().status == 0);

  Process broker(command);
  REQUIRE_MESSAGE(waits(broker), broker.err());
  disk.release();
  REQUIRE_MESSAGE(eventually([&] { return says(broker.out(), "serving"); }), broker.err());
  CHECK(std::ranges::count(broker.err(), '\n') == 1);
  CHECK(run(fmt::format("export WEIR_SERVER={}; weir queue create q >&2 && weir peek q", address))
            .out == bodies);
}

/// Holds the first message and one in each `gap`, and nacks `failing` others for ever.
struct Straggling {
  Straggling(Site& site, std::size_t gap, std::size_t failing)
      : consumer(must(site.client.subscribe(
            "q", {.prefetch = 20'000, .ack_mode = AckMode::manual, .prefetch_bytes = 64 * mebibyte},
            [this, gap, failing](Lease lease) {
              const std::size_t number = Site::number_of(lease.delivery());
              if (number % gap == 0) {
                const std::lock_guard lock(mutex);
                held.push_back(std::move(lease));
              } else if (number % 1000 == 1 && number < 1000 * failing) {
                ++nacks;
                lease.settle(nack("never", "", 100ms));
              } else {
                lease.settle(ack());
              }
              seen = std::max<std::size_t>(seen, number + 1);
            }))) {}
  Straggling(const Straggling&) = delete;
  Straggling& operator=(const Straggling&) = delete;
  ~Straggling() {
    consumer.stop();
    const std::lock_guard lock(mutex);
    held.clear();
  }

  std::mutex mutex;
  std::vector<Lease> held;
  std::atomic<std::size_t> seen = 0;
  std::atomic<std::size_t> nacks = 0;
  Subscription consumer;
};

TEST_CASE("disk space comes back after a drain or a purge, when idle and behind stuck messages") {
  const std::size_t backlog = soaking ? 1'000'000 : 30'000;
  const auto report = [&](std::string_view what, const Site& site) {
    if (soaking) {
      fmt::print("{}: {} MB in all, {} MB in tables\n", what, site.disk_bytes() / megabyte,
                 site.table_bytes() / megabyte);
    }
  };
  // They share their waiting.
  Site drained;
  Site purged;
  Site stuck;
  must(drained.client.update_queue("q", {.dedup_window = 1s}));
  for (Site* site : {&drained, &purged, &stuck}) {
    site->publish(backlog, soaking && site == &drained);
    REQUIRE(eventually([&] { return site->table_bytes() > backlog * kibibyte / 2; }));
    report(fmt::format("a backlog of {}", backlog), *site);
  }
  drained.drain();
  must(purged.client.purge("q"));
  // About one in each chunk.
  Straggling straggling(stuck, 250, 0);
  REQUIRE(rises_to(straggling.seen, backlog));

  CHECK(eventually([&] { return drained.table_bytes() < 3 * mebibyte; }));
  CHECK(eventually([&] { return purged.table_bytes() < 3 * mebibyte; }));
  CHECK(eventually(
      [&] { return stuck.table_bytes() < (3 * mebibyte) + (4 * kibibyte * backlog / 250); }));
  for (const auto& [what, site] :
       {std::pair("drained", &drained), {"purged", &purged}, {"1 in 250 held", &stuck}}) {
    CHECK(eventually([&] { return site->disk_bytes() < (soaking ? 220 : 110) * megabyte; }));
    report(what, *site);
  }
}

TEST_CASE("disk use levels off while one message is held and ten are nacked for ever") {
  // Without a disk that is smaller than what passes, only the long run can tell.
  if (!soaking && !may_mount()) {
    return;
  }
  const auto disk = soaking ? nullptr : std::make_unique<SmallDisk>(64 * mebibyte);
  Site site(disk ? disk->path() / "data" : fs::path());
  Straggling straggling(site, SIZE_MAX, 10);
  const std::size_t round = soaking ? 100'000 : 2000;
  const std::size_t rounds = 50;
  std::size_t peak_bytes = 0;
  for (std::size_t number = 1; number <= rounds; ++number) {
    site.publish(round);
    REQUIRE(eventually([&] { return straggling.seen == site.published; }));
    peak_bytes = std::max(peak_bytes, site.disk_bytes());
    if (soaking && number % 10 == 0) {
      fmt::print("{} have passed: at most {} MB\n", site.published, peak_bytes / megabyte);
      CHECK(std::exchange(peak_bytes, 0) < 1000 * megabyte);
    }
  }
  const std::size_t nacks = straggling.nacks;
  CHECK(eventually([&] { return straggling.nacks > nacks + 10; }));
  CHECK(eventually([&] {
    const QueueInfo queue = must(site.client.get_queue("q"));
    return queue.ready + queue.leased + queue.retrying == 11;
  }));
  CHECK_MESSAGE(!says(site.broker.process().err(), "failed"), site.broker.process().err());
}

}  // namespace
}  // namespace weir::test
