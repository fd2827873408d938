#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "broker/core/backlog.h"
#include "broker/core/context.h"
#include "broker/core/types.h"

namespace weir::core {

/// What a subscriber or a receive asks for.
struct Terms {
  std::uint32_t prefetch = 1;
  std::uint64_t prefetch_bytes = 8 * wire::mib;
  Duration lease{};
  /// Set for a receive, which is answered once, at this time if not before.
  std::optional<Time> wait_until;
};

struct Consumer {
  CallerId id{};
  Terms terms;
  std::uint32_t held = 0;
  std::uint64_t held_bytes = 0;
  /// The references in which it holds messages, and how many in each.
  absl::btree_map<Place, std::pair<Reference*, std::uint32_t>> holds;
  /// It let a lease run out and has not been heard from since.
  bool silent = false;
  /// It has shown no receipt of this turn or a later one.
  std::uint64_t unseen_turn = 0;
  /// No lease of its, nor its wait, ends before this.
  Time timer = never;
  std::optional<std::list<Consumer*>::iterator> in_line;

  [[nodiscard]] bool is_receive() const { return terms.wait_until.has_value(); }
};

/// The consumers of one queue: their credit, whose turn it is, and which messages each holds until
/// when. What becomes of a message afterwards is the queue's business.
class Consumers {
 public:
  Consumers(Context& context, Backlog& backlog) : context_(context), backlog_(backlog) {}

  void add(CallerId id, const Terms& terms);
  [[nodiscard]] Consumer* find(CallerId id);
  /// It must hold nothing.
  void remove(Consumer& consumer);
  /// Sends `error` to all that still listen, and forgets all.
  void dismiss(const v1::Error& error);
  void heard_from(Consumer& consumer);
  void set_prefetch(Consumer& consumer, std::uint32_t prefetch);

  /// Shares the ready messages among those with credit, and answers receives whose wait is over.
  /// `dropped` is reported, and reset, with the first delivery.
  void dispatch(std::uint64_t& dropped);

  void extend(Entry& entry, Duration lease);
  /// The message no longer counts against its holder. A receive is forgotten with its last one.
  void end_lease(Located message);
  [[nodiscard]] static std::vector<Located> held_by(const Consumer& consumer);

  struct Expired {
    std::vector<Located> messages;
    /// Whether they are all that their holder had, which until now was keeping up.
    bool all_it_had = false;
  };
  /// The leases of one consumer that have run out, until there are no more. The caller ends them.
  [[nodiscard]] std::optional<Expired> next_expired();
  [[nodiscard]] Time next_timer() const { return timers_.empty() ? never : timers_.begin()->first; }

  [[nodiscard]] bool anybody_waits() const { return subscribers_ != 0 || !line_.empty(); }
  [[nodiscard]] std::uint32_t subscribers() const { return subscribers_; }

 private:
  /// Returns false once there is nothing more to give.
  bool serve(Consumer& consumer, std::uint64_t share, std::uint64_t& dropped);
  void give_up_waiting();
  void join_line(Consumer& consumer);
  void leave_line(Consumer& consumer);
  void set_timer(Consumer& consumer, Time time);

  Context& context_;
  Backlog& backlog_;
  std::map<CallerId, Consumer> consumers_;
  std::uint32_t subscribers_ = 0;
  /// Those that may have credit, the longest unserved first.
  std::list<Consumer*> line_;
  absl::btree_set<std::pair<Time, CallerId>> timers_;
  /// Receives whose wait is over, but which may yet get a message that storage is holding up.
  absl::btree_set<CallerId> out_of_time_;
  std::uint64_t last_turn_ = 0;
};

}  // namespace weir::core
