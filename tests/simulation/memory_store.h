#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "storage/store.h"
#include "tests/simulation/random.h"
#include "tests/simulation/trace.h"

namespace weir::simulation {

struct Disk {
  std::map<std::string, storage::Value> records;
  std::map<std::string, storage::Value> payloads;
  std::uint64_t epoch = 1'000;
};

/// A store of one namespace that works only when stepped, and takes every liberty that the contract
/// allows: a read looks at any time after it was asked for, may see a commit that is still syncing,
/// and is answered at any time after it looked.
class MemoryStore : public storage::Store {
 public:
  /// Commits with no writes are not reported.
  struct Hooks {
    std::function<void()> sealed = [] {};
    std::function<void()> synced = [] {};
    /// The outcome of every earlier commit is now final.
    std::function<void()> acquired = [] {};
  };

  MemoryStore(Random& random, Trace& trace, Disk disk = {});

  void list(Done<std::vector<std::string>> done) override;
  void acquire(std::string name, Done<storage::Ownership> done) override;
  void erase(std::string name, Done<void> done) override;
  void commit(storage::Ownership owner, storage::Batch batch,
              Done<storage::Committed> done) override;
  void read(storage::Ownership owner, storage::Read read, Done<storage::ReadResult> done) override;

  /// Takes one piece of work one stage further. False if there is none.
  bool step();
  /// Fails one piece of work, if there is any.
  void fail_something();
  /// Calls nobody back. Commits in flight survive or not.
  void crash();

  [[nodiscard]] const Disk& disk() const { return synced_; }
  [[nodiscard]] bool reported_space_low() const { return reported_space_low_; }
  [[nodiscard]] bool last_reported_space_low() const { return last_reported_space_low_; }
  [[nodiscard]] std::uint64_t commits() const { return commit_count_; }

  Hooks hooks;
  bool space_low = false;
  /// How often a read goes first when a commit could too.
  std::uint32_t read_percent = 50;

 private:
  struct Commit {
    storage::Batch batch;
    Done<storage::Committed> done;
    bool visible = false;
  };
  struct Read {
    storage::Read read;
    Done<storage::ReadResult> done;
    std::optional<storage::ReadResult> result;
  };

  void step_commit();
  void step_read();
  void sync(const storage::Batch& batch);
  [[nodiscard]] storage::ReadResult look(const storage::Read& read);
  /// Keeps a prefix of the commits in flight, and returns them all.
  std::deque<Commit> interrupt(std::string_view cause);

  Random& random_;
  Trace& trace_;
  Disk synced_;
  Disk visible_;
  Done<storage::Ownership> acquiring_;
  std::deque<Commit> commits_;
  std::vector<Read> reads_;
  bool reported_space_low_ = false;
  bool last_reported_space_low_ = false;
  std::uint64_t commit_count_ = 0;
};

}  // namespace weir::simulation
