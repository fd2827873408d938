#include "storage/rocksdb/open.h"

#include <rocksdb/env.h>

#include <atomic>
#include <cerrno>
#include <cstddef>
#include <span>
#include <system_error>
#include <utility>

#include "storage/rocksdb/committer.h"
#include "storage/rocksdb/database.h"
#include "storage/rocksdb/folder.h"
#include "storage/rocksdb/snapshot.h"
#include "storage/rocksdb/worker.h"

namespace weir::storage {
namespace rocks {
namespace {

/// Hands each call to the commit thread or the read thread.
class RocksStore final : public Backend {
 public:
  RocksStore(std::unique_ptr<Folder> folder, std::shared_ptr<Reserve> reserve,
             std::unique_ptr<Database> database)
      : folder_(std::move(folder)), reserve_(std::move(reserve)), database_(std::move(database)) {}

  ~RocksStore() override {
    // A callback on either thread may give work to the other, so neither stops until both are idle.
    while (const auto count = unfinished_.load()) {
      unfinished_.wait(count);
    }
  }

  void list(Done<std::vector<std::string>> done) override {
    ++unfinished_;
    commit_thread_.post(Committer::List{std::move(done)});
  }

  void erase(std::string name, Done<void> done) override {
    ++unfinished_;
    commit_thread_.post(Committer::Erase{std::move(name), std::move(done)});
  }

  void acquire(std::string name, Done<Ownership> done) override {
    ++unfinished_;
    commit_thread_.post(Committer::Acquire{std::move(name), std::move(done)});
  }

  void commit(Ownership owner, Batch batch, Done<Committed> done) override {
    ++unfinished_;
    commit_thread_.post(Committer::Commit{owner, std::move(batch), std::move(done)});
  }

  void read(Ownership owner, Read read, Done<ReadResult> done) override {
    ++unfinished_;
    read_thread_.post({owner, std::move(read), std::move(done)});
  }

  [[nodiscard]] bool is_space_low() const override { return is_low(reserve_->disk()); }
  Result<std::unique_ptr<Snapshot>> snapshot() override { return take_snapshot(*database_); }

 private:
  struct ReadJob {
    Ownership owner;
    Read read;
    Done<ReadResult> done;
  };

  void run_commits(std::span<Committer::Job> jobs) {
    committer_.run(jobs);
    finished(jobs.size());
  }

  void run_reads(std::span<ReadJob> jobs) {
    for (const auto& job : jobs) {
      job.done(database_->read(job.owner.namespace_id, job.read));
    }
    finished(jobs.size());
  }

  void finished(std::size_t jobs) {
    unfinished_ -= static_cast<int>(jobs);
    unfinished_.notify_one();
  }

  std::unique_ptr<Folder> folder_;
  std::shared_ptr<Reserve> reserve_;
  std::unique_ptr<Database> database_;
  Committer committer_{*database_, *reserve_};
  std::atomic<int> unfinished_ = 0;
  Worker<Committer::Job> commit_thread_{"weir-commit", [this](auto jobs) { run_commits(jobs); }};
  Worker<ReadJob> read_thread_{"weir-read", [this](auto jobs) { run_reads(jobs); }};
};

}  // namespace
}  // namespace rocks

Result<std::unique_ptr<Backend>> open_rocksdb(const std::filesystem::path& folder,
                                              ::rocksdb::Env* env) {
  auto& chosen_env = env != nullptr ? *env : *::rocksdb::Env::Default();
  return rocks::Folder::claim(folder, chosen_env).and_then([&](auto claimed) {
    auto reserve = std::make_shared<rocks::Reserve>(chosen_env.GetFileSystem(), claimed->path());
    // The database keeps only the file system.
    auto database =
        std::make_unique<rocks::Database>(claimed->path(), *::rocksdb::NewCompositeEnv(reserve));
    return database->ensure_open().map([&]() -> std::unique_ptr<Backend> {
      return std::make_unique<rocks::RocksStore>(std::move(claimed), std::move(reserve),
                                                 std::move(database));
    });
  });
}

bool is_disk_full(const Failure& failure) {
  return failure.kind == Failure::Kind::unknown &&
         failure.message.find(std::generic_category().message(ENOSPC)) != std::string::npos;
}

}  // namespace weir::storage
