#include "tests/simulation/requests.h"

#include <algorithm>

namespace weir::simulation {

void Requests::Wait::check(const core::Reply& reply, Trace& trace) const {
  if (replaced || (replies.empty() && !on_topic)) {
    const v1::Reason reason = replaced ? v1::OUTCOME_UNKNOWN : v1::NO_REPLY;
    const auto* error = std::get_if<v1::Error>(&reply);
    require(error != nullptr && error->reason() == reason, "a request should fail with {}",
            v1::Reason_Name(reason));
    trace.reach("request " + v1::Reason_Name(reason));
    return;
  }
  const auto* told = std::get_if<core::Replied>(&reply);
  require(told != nullptr && told->reached == reached && told->dropped == 0,
          "a request should be answered, and have reached {} queues", reached);
  const std::vector<Shown> shown = Shown::from(told->replies);
  require(shown.size() == replies.size() && told->repliers.size() == replies.size(),
          "a request has {} replies, not {}", shown.size(), replies.size());
  for (std::size_t i = 0; i < shown.size(); ++i) {
    const auto& [publication, replier] = replies[i];
    require(shown[i].is(*publication) && told->repliers[i] == replier,
            "a reply should be {} from '{}'", publication->label, replier);
  }
  trace.reach(fmt::format("{} replies from a {}", replies.size() < wanted ? "too few" : "enough",
                          on_topic ? "topic" : "queue"));
}

void Requests::await(const std::string& address, Wait wait) {
  if (auto earlier = waiting_.extract(address)) {
    wait.replies = std::move(earlier.mapped().replies);
    wait.needs = std::max(wait.needs, earlier.mapped().needs);
    ended_.push_back({.caller = earlier.mapped().caller, .replaced = true});
  }
  waiting_[address] = std::move(wait);
  end_if_complete(address);
}

void Requests::take_reply(const std::string& address, const PublicationPtr& reply,
                          const std::string& replier, Revision needs) {
  if (!waiting_.contains(address)) {
    trace_.reach("reply to nobody");
    return;
  }
  Wait& wait = waiting_.at(address);
  const auto is_from_there = [&](const auto& each) { return each.second == replier; };
  if (!replier.empty() && std::ranges::any_of(wait.replies, is_from_there)) {
    trace_.reach("second reply from a queue");
    return;
  }
  wait.replies.emplace_back(reply, replier);
  wait.needs = std::max(wait.needs, needs);
  end_if_complete(address);
}

void Requests::end_if_complete(const std::string& address) {
  if (const Wait& wait = waiting_.at(address); wait.replies.size() >= wait.wanted) {
    ended_.push_back(std::move(waiting_.extract(address).mapped()));
  }
}

void Requests::leave(CallerId caller) {
  std::erase_if(waiting_, [&](const auto& each) { return each.second.caller == caller; });
}

void Requests::time_out(Time now) {
  std::erase_if(waiting_, [&](const auto& each) {
    const bool over = each.second.deadline <= now;
    if (over) {
      ended_.push_back(each.second);
    }
    return over;
  });
}

bool Requests::waits(CallerId caller) const {
  return std::ranges::any_of(waiting_,
                             [&](const auto& each) { return each.second.caller == caller; });
}

}  // namespace weir::simulation
