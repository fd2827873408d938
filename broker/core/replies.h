#pragma once

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "broker/core/commands.h"
#include "broker/core/context.h"

namespace weir::core {

/// The calls that wait for replies, each at an address of its own. Nothing of this is stored.
class Replies {
 public:
  struct Wait {
    CallerId caller{};
    std::string destination;
    bool on_topic = false;
    Time deadline;
    std::uint32_t reached = 0;
    /// It is answered once so many have come.
    std::uint32_t wanted = 0;
  };

  explicit Replies(Context& context) : context_(context) {}

  /// Takes the place of any earlier call at that address, whose replies it keeps.
  void await(const std::string& address, Wait wait);
  /// Drops it if nobody waits there. `replier` is the queue that it answers for, or empty.
  void take(std::string_view address, MessageId id, std::string_view encoded,
            std::string_view replier);
  void leave(CallerId caller);
  /// Answers those whose time is up. Returns when to call again.
  Time expire();

 private:
  struct Waiting {
    Wait wait;
    Replied replied;
    absl::flat_hash_set<std::string> repliers;
    /// The commit that its request and all its replies wait for.
    Commit dependency = 0;
  };
  using ByAddress = std::map<std::string, Waiting, std::less<>>;

  void finish_if_complete(ByAddress::iterator waiting);
  void finish(ByAddress::iterator waiting);
  Waiting extract(ByAddress::iterator waiting);

  Context& context_;
  ByAddress waiting_;
  absl::flat_hash_map<CallerId, ByAddress::iterator> by_caller_;
  absl::btree_set<std::pair<Time, CallerId>> deadlines_;
};

}  // namespace weir::core
