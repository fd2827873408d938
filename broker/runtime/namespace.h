#pragma once

#include <absl/container/btree_map.h>

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "broker/core/core.h"
#include "broker/runtime/share.h"
#include "storage/store.h"

namespace weir::runtime {

[[nodiscard]] v1::Error storage_unavailable();
[[nodiscard]] v1::Error shutting_down();

/// One call or stream at an entrance.
class Caller {
 public:
  /// Both run inside `Namespace::poll`, and may submit and detach, but not destroy a caller.
  virtual void on_reply(core::Reply reply) = 0;
  /// No more replies follow for now, so those gathered should go out.
  virtual void flush() {}

 protected:
  ~Caller() = default;
};

/// Drives one core against a store: loads it, commits its batches, makes its reads,
/// and loads it afresh when storage fails. It is given the time and starts no thread, so a
/// simulation can run it as it is. All calls come from one thread.
class Namespace {
 public:
  enum class State : std::uint8_t { loading, serving, stopping, stopped, erasing, erased };

  /// Other threads call `wake` to ask for a `poll`, the store's even after this object has gone.
  /// Without a `pool` it has the whole of each budget to itself.
  Namespace(std::string name, storage::Store& store, const core::Budgets& budgets,
            std::function<void()> wake, Pool* pool = nullptr);

  [[nodiscard]] core::CallerId attach(Caller& caller);
  /// It gets no more replies. A caller that has been sent an error is detached already.
  void detach(core::CallerId caller);

  /// Refuses unless the namespace is serving or being erased. Otherwise the reply comes from a
  /// `poll`.
  [[nodiscard]] core::Result<> submit(core::CallerId caller, const core::Command& command,
                                      core::Now now);

  /// Call it after submitting, when woken, and at the time that it last returned. That is
  /// no later than `now` while the core is in the middle of a long job.
  core::Time poll(core::Now now);

  /// Takes no more commands. Once those that it took are committed and answered, it is stopped.
  /// A long job has something to commit for as long as it runs, hence the limit.
  void stop(std::size_t most_commits = std::numeric_limits<std::size_t>::max());

  /// Drops the core and erases all that is stored, trying until it succeeds. Callers wait until
  /// that is durable, and are then told so.
  void erase();

  /// Has `watcher` shown all that the core wants done, before it is done. It must not call back.
  void watch(std::function<void(const core::Effects&)> watcher) { watcher_ = std::move(watcher); }

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] State state() const { return state_; }
  /// Why it stopped by itself, if it did.
  [[nodiscard]] const std::optional<std::string>& fatal_error() const { return fatal_error_; }

 private:
  /// Where the store's threads leave their answers.
  struct Mailbox {
    std::function<void()> wake;
    std::mutex mutex;
    std::vector<std::function<void()>> letters;
  };

  /// Wraps `handle` to run in a later `poll`, unless the core that it was for has been dropped.
  template <typename T, typename Handle>
  storage::Store::Done<T> through_mailbox(const Handle& handle);

  void acquire();
  void erase_stored();
  void load(storage::Range range);
  void commit(storage::Batch batch, std::function<void()> then);
  void note_space(bool low);
  [[nodiscard]] core::Time run_core();
  /// Tells the pool what the core uses, and the core what it may use.
  void balance();
  void send(std::vector<core::Answer> answers);
  void fail(const storage::Failure& failure);
  void drop_core();
  /// Drops the core and ends every call.
  void dismiss(State next, v1::Error refusal);

  const std::string name_;
  storage::Store& store_;
  const core::Budgets budgets_;
  /// Starts each line that it logs.
  const std::string log_prefix_;
  const std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>();
  std::optional<Share> share_;
  std::function<void(const core::Effects&)> watcher_;

  State state_ = State::loading;
  /// What commands get while it is not serving.
  v1::Error refusal_;
  std::optional<std::string> fatal_error_;
  core::Now now_;
  /// Counts the cores that have been dropped.
  std::uint64_t generation_ = 0;
  /// When to acquire or to erase, while it is loading or erasing.
  core::Time try_at_;
  core::Time tried_at_;
  /// Until then, a failure to load is not logged again.
  core::Time complain_at_;
  bool stop_asked_ = false;
  std::size_t commits_allowed_ = std::numeric_limits<std::size_t>::max();
  storage::Ownership owner_;
  std::vector<storage::Record> loaded_;
  std::unique_ptr<core::Core> core_;
  std::size_t commits_in_flight_ = 0;
  /// While space is low and nothing is being committed, the store has to be asked about it.
  core::Time ask_about_space_at_ = core::never;
  bool space_low_ = false;
  bool submitted_ = false;

  std::uint64_t last_caller_ = 0;
  absl::btree_map<core::CallerId, Caller*> callers_;
  /// Those that were attached when a core was dropped, and have yet to be told.
  std::vector<core::Answer> dismissed_;
};

}  // namespace weir::runtime
