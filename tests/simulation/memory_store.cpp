#include "tests/simulation/memory_store.h"

#include <algorithm>
#include <utility>

namespace weir::simulation {
namespace {

auto& table_of(Disk& disk, storage::Table table) {
  return table == storage::Table::records ? disk.records : disk.payloads;
}

void write(Disk& disk, const storage::Batch& batch) {
  for (const auto& [table, key, value] : batch.writes) {
    if (value) {
      table_of(disk, table)[key] = value;
    } else {
      table_of(disk, table).erase(key);
    }
  }
}

tl::unexpected<storage::Failure> io_error() {
  return tl::unexpected(storage::Failure{storage::Failure::Kind::unknown, "simulated I/O error"});
}

}  // namespace

MemoryStore::MemoryStore(Random& random, Trace& trace, Disk disk)
    : random_(random), trace_(trace), synced_(std::move(disk)) {}

void MemoryStore::list(Done<std::vector<std::string>> /*done*/) {
  require(false, "a namespace lists the others");
}

void MemoryStore::erase(std::string /*name*/, Done<void> /*done*/) {
  require(false, "the namespace is erased unasked");
}

void MemoryStore::acquire(std::string /*name*/, Done<storage::Ownership> done) {
  require(!acquiring_, "the namespace is acquired twice at once");
  acquiring_ = std::move(done);
}

void MemoryStore::commit(storage::Ownership owner, storage::Batch batch,
                         Done<storage::Committed> done) {
  require(owner.epoch == synced_.epoch, "a former owner commits");
  if (!batch.writes.empty()) {
    ++commit_count_;
    trace_.note("commit of {} writes begins", batch.writes.size());
    hooks.sealed();
  }
  for (const auto& [table, key, value] : batch.writes) {
    trace_.digest(key);
    // The headers of a tick come in no fixed order.
    std::string bytes = value && trace_.verbose ? *value : "";
    std::ranges::sort(bytes);
    trace_.digest(bytes);
  }
  commits_.push_back({std::move(batch), std::move(done)});
}

void MemoryStore::read(storage::Ownership /*owner*/, storage::Read read,
                       Done<storage::ReadResult> done) {
  reads_.push_back({std::move(read), std::move(done)});
}

bool MemoryStore::step() {
  if (!reads_.empty() && ((commits_.empty() && !acquiring_) || random_.percent(read_percent))) {
    step_read();
  } else if (!commits_.empty()) {
    step_commit();
  } else if (acquiring_) {
    ++synced_.epoch;
    visible_ = synced_;
    trace_.note("acquired");
    hooks.acquired();
    std::exchange(acquiring_, {})(storage::Ownership{1, synced_.epoch});
  } else {
    return false;
  }
  return true;
}

void MemoryStore::step_commit() {
  if (!std::exchange(commits_.front().visible, true)) {
    write(visible_, commits_.front().batch);
    return;
  }
  const Commit commit = std::move(commits_.front());
  commits_.pop_front();
  sync(commit.batch);
  reported_space_low_ = reported_space_low_ || space_low;
  last_reported_space_low_ = space_low;
  commit.done(storage::Committed{space_low});
}

void MemoryStore::sync(const storage::Batch& batch) {
  if (!batch.writes.empty()) {
    write(synced_, batch);
    trace_.note("commit is durable");
    hooks.synced();
  }
}

void MemoryStore::step_read() {
  Read& chosen = random_.pick(reads_);
  if (!chosen.result) {
    chosen.result = look(chosen.read);
    return;
  }
  std::swap(chosen, reads_.back());
  Read read = std::move(reads_.back());
  reads_.pop_back();
  trace_.note("read gives {} values and {} records", read.result->values.size(),
              read.result->page.size());
  read.done(std::move(*read.result));
}

storage::ReadResult MemoryStore::look(const storage::Read& read) {
  const auto either = [&]() -> Disk& { return random_.percent(50) ? synced_ : visible_; };
  storage::ReadResult result;
  for (const auto& [table, key] : read.keys) {
    const auto& values = table_of(either(), table);
    const auto found = values.find(key);
    result.values.push_back(found == values.end() ? std::nullopt : std::optional(*found->second));
    if (table == storage::Table::payloads) {
      trace_.reach("cold read");
    }
  }
  if (read.range) {
    const auto& records = either().records;
    std::size_t bytes = 0;
    for (auto next = records.lower_bound(read.range->from);
         next != records.end() && next->first < read.range->to && !result.more; ++next) {
      result.page.push_back({next->first, *next->second});
      bytes += next->first.size() + next->second->size();
      result.more = bytes >= read.range->page_bytes;
    }
    trace_.reach(result.more ? "full page" : "last page");
  }
  return result;
}

void MemoryStore::fail_something() {
  if (!commits_.empty() && (reads_.empty() || random_.percent(50))) {
    for (const Commit& commit : interrupt("failed")) {
      commit.done(io_error());
    }
  } else if (!reads_.empty()) {
    trace_.note("read fails");
    trace_.reach("failed read");
    reads_.back().done(io_error());
    reads_.pop_back();
  } else if (acquiring_) {
    trace_.reach("failed acquire");
    std::exchange(acquiring_, {})(io_error());
  }
}

void MemoryStore::crash() {
  interrupt("crashed");
  reads_.clear();
  acquiring_ = nullptr;
}

std::deque<MemoryStore::Commit> MemoryStore::interrupt(std::string_view cause) {
  bool kept = true;
  for (const Commit& commit : commits_) {
    kept = kept && random_.percent(50);
    if (kept) {
      write(visible_, commit.batch);
      sync(commit.batch);
    }
    if (!commit.batch.writes.empty()) {
      trace_.note("{} commit {}", cause, kept ? "kept" : "lost");
      trace_.reach(trace_.lines.back());
    }
  }
  return std::exchange(commits_, {});
}

}  // namespace weir::simulation
