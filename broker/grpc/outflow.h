#pragma once

#include <absl/container/flat_hash_map.h>
#include <grpcpp/server_context.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <list>
#include <mutex>
#include <utility>
#include <vector>

#include "broker/grpc/responses.h"
#include "proto/wire/limits.h"

namespace weir::rpc {

/// The budget for responses that clients have yet to take, which all calls share. A chunk that is
/// lent to many counts once. Any thread may call, but only one may sweep.
class Outflow {
 public:
  /// One call's responses, oldest first. It must go before its context.
  class Account {
   public:
    Account(Outflow& outflow, grpc::ServerContext& context)
        : outflow_(outflow), context_(context) {}
    Account(const Account&) = delete;
    Account& operator=(const Account&) = delete;
    ~Account() { close(); }

    void add(const Encoded& frame);
    /// The oldest have left.
    void sent(std::size_t frames);
    /// The call is over, and whatever is added later does not count.
    void close();

    /// Whether the budget is used up, and this call would hold more than a little of it if it were
    /// given `more_bytes`.
    [[nodiscard]] bool crowds(std::size_t more_bytes = 0) const {
      return outflow_.bytes_ > budget_bytes && bytes_ + more_bytes > little_bytes;
    }
    /// Whether the broker has ended the call to free memory.
    [[nodiscard]] bool swept() const { return swept_; }

   private:
    friend class Outflow;

    struct Item {
      std::size_t frame_bytes = 0;
      std::size_t own_bytes = 0;
      std::vector<core::ChunkPtr> chunks;
    };

    /// Needs the lock.
    void release(std::size_t frames);

    Outflow& outflow_;
    grpc::ServerContext& context_;
    std::list<Item> items_;
    std::atomic<std::size_t> bytes_ = 0;
    /// In `owing_`, while it has items.
    std::list<Account*>::iterator place_;
    /// How many sweeps have found it since a frame last left.
    std::size_t sweeps_ = 0;
    bool closed_ = false;
    std::atomic<bool> swept_ = false;
  };

  /// Any thread calls `wake` to ask for a `sweep`.
  explicit Outflow(std::function<void()> wake) : wake_(std::move(wake)) {}

  /// While the budget is nearly used up, ends the calls whose clients have taken nothing for
  /// longest. Returns how soon to call again.
  [[nodiscard]] core::Duration sweep();

 private:
  static constexpr std::size_t budget_bytes = 256 * wire::mib;
  /// Sweeps start below the budget, so that those who do not read cannot sit on the last of it.
  static constexpr std::size_t sweep_above_bytes = budget_bytes / 4 * 3;
  static constexpr std::size_t little_bytes = 64 * wire::kib;

  void end_stalled();

  const std::function<void()> wake_;
  std::chrono::steady_clock::time_point sweep_at_;

  std::mutex mutex_;
  /// Changed only under the lock.
  std::atomic<std::size_t> bytes_ = 0;
  /// How many frames borrow from each chunk.
  absl::flat_hash_map<const core::Chunk*, std::size_t> borrowers_;
  /// Whoever has gone longest without taking a frame is first.
  std::list<Account*> owing_;
};

}  // namespace weir::rpc
