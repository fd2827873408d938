#include "tests/storage/power_cut.h"

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <deque>
#include <random>

#include "storage/rocksdb/open.h"
#include "tests/storage/calls.h"
#include "tests/support/scratch.h"

namespace weir::test {
namespace {

using namespace storage;

/// One folder that takes numbered commits through power cut after power cut. Each commit puts a
/// payload, may erase an earlier one, and records its own number.
class History {
 public:
  History(std::uint64_t seed, std::size_t largest_payload_bytes)
      : disk(seed), largest_payload_bytes_(largest_payload_bytes) {}

  /// Opens the store and commits, a few at a time, until something fails. Then closes it and
  /// restores the power.
  void run() {
    if (const auto store = open_rocksdb(folder_.path(), disk.env())) {
      if (const auto ownership = acquire(**store)) {
        commit_until_cut(Owner(**store, *ownership));
      }
    }
    disk.restore();
  }

  /// What is wrong with the folder, or nothing. It looks at a copy, so that the next run recovers.
  std::string verdict() {
    const Scratch copy;
    std::filesystem::copy(folder_.path(), copy.path());
    const auto store = open_rocksdb(copy.path());
    if (!store) {
      return store.error().message;
    }
    const Owner owner(**store);
    const auto survived = last_in(owner);
    if (survived < confirmed_) {
      return fmt::format("{} commits were confirmed, and {} survived", confirmed_, survived);
    }
    for (std::size_t number = 1; number <= survived + in_flight; ++number) {
      const bool live = number <= survived && (!is_erased(number) || number + lag > survived);
      const auto found = owner.get(numbered(number), Table::payloads);
      if (live ? found != payload(number) : found.has_value()) {
        return fmt::format("payload {} is not as {} commits leave it", number, survived);
      }
    }
    return {};
  }

  [[nodiscard]] std::size_t confirmed() const { return confirmed_; }

  PowerCut disk;

 private:
  static constexpr std::size_t in_flight = 3;
  /// How many commits after its own a payload is erased, if it is.
  static constexpr std::size_t lag = 5;

  static bool is_erased(std::size_t number) { return number % 8 != 0; }

  static std::size_t last_in(const Owner& owner) {
    return std::stoul(owner.get("last").value_or("0"));
  }

  [[nodiscard]] std::string payload(std::size_t number) const {
    return noise(std::mt19937_64(number)() % largest_payload_bytes_, number);
  }

  [[nodiscard]] Batch batch(std::size_t number) const {
    auto batch = putting(numbered(number), payload(number), Table::payloads);
    batch.put("last", std::to_string(number));
    if (number > lag && is_erased(number - lag)) {
      batch.erase(Table::payloads, numbered(number - lag));
    }
    return batch;
  }

  void commit_until_cut(const Owner& owner) {
    // What a new owner has read is as binding as what was confirmed.
    confirmed_ = std::max(confirmed_, last_in(owner));
    std::deque<std::future<Result<Committed>>> answers;
    for (auto sent = confirmed_;; ++confirmed_) {
      while (answers.size() < in_flight) {
        answers.push_back(owner.send(batch(++sent)));
      }
      if (!answers.front().get()) {
        return;
      }
      answers.pop_front();
    }
  }

  Scratch folder_;
  std::size_t largest_payload_bytes_;
  std::size_t confirmed_ = 0;
};

/// The first bad verdict over several cuts, which fall in recovery as well as in commits.
std::string verdict_after_cuts(std::uint64_t seed, bool syncs) {
  std::mt19937_64 random(seed);
  History history(seed, 40'000);
  for (int cut = 0; cut < 5; ++cut) {
    if (!syncs && history.confirmed() > 0) {
      history.disk.ignore_syncs();
    }
    history.disk.cut_after(random() % 150);
    history.run();
    if (auto verdict = history.verdict(); !verdict.empty()) {
      return verdict;
    }
  }
  return {};
}

TEST_CASE("a power cut leaves a prefix of the commits that holds every confirmed one") {
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    CAPTURE(seed);
    CHECK(verdict_after_cuts(seed, true) == "");
  }
}

TEST_CASE("with syncs turned off, a power cut loses confirmed commits") {
  bool lost = false;
  for (std::uint64_t seed = 0; seed < 100 && !lost; ++seed) {
    lost = verdict_after_cuts(seed, false).ends_with("survived");
  }
  CHECK(lost);
}

TEST_CASE("a power cut loses nothing while logs are being flushed and written over") {
  for (std::uint64_t seed = 0; seed < 2; ++seed) {
    CAPTURE(seed);
    History history(seed, 6'000'000);
    history.disk.cut_after(350 + std::mt19937_64(seed)() % 150);
    history.run();
    CHECK(history.verdict() == "");
  }
}

TEST_CASE("a power cut at any point in making a folder leaves one that opens") {
  bool finished = false;
  for (std::size_t operations = 0; !finished; ++operations) {
    CAPTURE(operations);
    History history(operations, 1000);
    history.disk.cut_after(operations);
    history.run();
    finished = history.confirmed() > 0;
    REQUIRE(history.verdict() == "");
  }
}

TEST_CASE("a power cut keeps a namespace whose making was answered, and its id stays taken") {
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    CAPTURE(seed);
    const Scratch folder;
    PowerCut disk(seed);
    auto store = must(open_rocksdb(folder.path(), disk.env()));
    must(acquire(*store));
    disk.cut_after(seed % 4);
    const auto made = acquire(*store, "new");
    disk.cut();
    store.reset();
    disk.restore();

    store = must(open_rocksdb(folder.path()));
    CHECK((!made || list(*store).size() == 2));
    const Ownership next = must(acquire(*store, "next"));
    CHECK(must(acquire(*store, "new")).namespace_id != next.namespace_id);
    CHECK((!made || made->epoch < next.epoch));
  }
}

TEST_CASE("a power cut leaves a namespace whole or gone, and gone if its erasure was answered") {
  for (std::uint64_t seed = 0; seed < 16; ++seed) {
    CAPTURE(seed);
    const Scratch folder;
    PowerCut disk(seed);
    auto store = must(open_rocksdb(folder.path(), disk.env()));
    const Owner before(*store, "doomed");
    before.put("key", "record");
    before.put("key", "payload", Table::payloads);
    disk.cut_after(seed % 4);
    const bool answered = erase(*store, "doomed").has_value();
    disk.cut();
    store.reset();
    disk.restore();

    store = must(open_rocksdb(folder.path()));
    const bool whole = !list(*store).empty();
    const Owner after(*store, before.ownership);
    CHECK_FALSE((answered && whole));
    CHECK(after.get("key").has_value() == whole);
    CHECK(after.get("key", Table::payloads).has_value() == whole);
  }
}

}  // namespace
}  // namespace weir::test
