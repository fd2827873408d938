#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "tests/simulation/state.h"
#include "tests/simulation/trace.h"

namespace weir::simulation {

/// The model of the calls that wait for replies.
class Requests {
 public:
  struct Wait {
    CallerId caller{};
    bool on_topic = false;
    Time deadline;
    std::size_t reached = 0;
    std::size_t wanted = 0;
    /// What must be durable before it is answered.
    Revision needs = 0;
    /// Each with the queue that it answers for, or none.
    std::vector<std::pair<PublicationPtr, std::string>> replies;
    /// A resend has taken its place.
    bool replaced = false;

    void check(const core::Reply& reply, Trace& trace) const;
  };

  explicit Requests(Trace& trace) : trace_(trace) {}

  void await(const std::string& address, Wait wait);
  /// Drops it if nobody waits at that address.
  void take_reply(const std::string& address, const PublicationPtr& reply,
                  const std::string& replier, Revision needs);
  void leave(CallerId caller);
  void clear() { waiting_.clear(); }
  void time_out(Time now);
  [[nodiscard]] bool waits(CallerId caller) const;
  /// Those that have become due for an answer since this was last asked.
  [[nodiscard]] std::vector<Wait> take_ended() { return std::exchange(ended_, {}); }

 private:
  void end_if_complete(const std::string& address);

  Trace& trace_;
  std::map<std::string, Wait> waiting_;
  std::vector<Wait> ended_;
};

}  // namespace weir::simulation
