#include "broker/core/replies.h"

#include <algorithm>

#include "proto/wire/text.h"

namespace weir::core {

void Replies::await(const std::string& address, Wait wait) {
  Waiting fresh;
  if (const auto earlier = waiting_.find(address); earlier != waiting_.end()) {
    fresh = extract(earlier);
    context_.journal.answer(fresh.wait.caller,
                            wire::make_error(v1::OUTCOME_UNKNOWN,
                                             "the request was sent again, and that call waits for "
                                             "its replies"));
  }
  fresh.wait = std::move(wait);
  fresh.dependency = std::max(fresh.dependency, context_.journal.dependency());
  context_.temporary.add(fresh.replied.replies.wire_bytes);
  const auto waiting = waiting_.emplace(address, std::move(fresh)).first;
  by_caller_.emplace(waiting->second.wait.caller, waiting);
  deadlines_.emplace(waiting->second.wait.deadline, waiting->second.wait.caller);
  finish_if_complete(waiting);
}

void Replies::take(std::string_view address, MessageId id, std::string_view encoded,
                   std::string_view replier) {
  const auto found = waiting_.find(address);
  if (found == waiting_.end() ||
      (!replier.empty() && !found->second.repliers.emplace(replier).second)) {
    return;
  }
  Waiting& waiting = found->second;
  waiting.dependency = std::max(waiting.dependency, context_.journal.dependency());
  Delivered& replies = waiting.replied.replies;
  const std::size_t before = replies.wire_bytes;
  const bool crowded = context_.temporary.bytes() > context_.budgets.all_temporary_bytes;
  if (replies.add(Chunk::make(id, context_.now.wall, {&encoded, 1}), 0, nullptr,
                  crowded ? 0 : wire::stock_frame_bytes)) {
    replies.wire_bytes += replier.size();
    waiting.replied.repliers.emplace_back(replier);
    context_.temporary.add(replies.wire_bytes - before);
  } else {
    ++waiting.replied.dropped;
  }
  finish_if_complete(found);
}

void Replies::leave(CallerId caller) {
  if (const auto found = by_caller_.find(caller); found != by_caller_.end()) {
    extract(found->second);
  }
}

Time Replies::expire() {
  while (!deadlines_.empty() && deadlines_.begin()->first <= context_.now.time) {
    context_.journal.start_command();
    finish(by_caller_.at(deadlines_.begin()->second));
  }
  return deadlines_.empty() ? never : deadlines_.begin()->first;
}

void Replies::finish_if_complete(ByAddress::iterator waiting) {
  const Replied& replied = waiting->second.replied;
  if (replied.repliers.size() + replied.dropped >= waiting->second.wait.wanted) {
    finish(waiting);
  }
}

void Replies::finish(ByAddress::iterator waiting) {
  auto [wait, replied, repliers, dependency] = extract(waiting);
  context_.journal.depend_on(dependency);
  replied.reached = wait.reached;
  if (wait.on_topic || !replied.repliers.empty()) {
    context_.journal.answer(wait.caller, std::move(replied));
    return;
  }
  context_.journal.answer(
      wait.caller,
      wire::make_error(v1::NO_REPLY,
                       fmt::format("queue {} gave no reply in time; check that it has a consumer "
                                   "that replies, or allow a longer timeout",
                                   wire::quote(wait.destination))));
}

Replies::Waiting Replies::extract(ByAddress::iterator waiting) {
  Waiting taken = std::move(waiting_.extract(waiting).mapped());
  by_caller_.erase(taken.wait.caller);
  deadlines_.erase({taken.wait.deadline, taken.wait.caller});
  context_.temporary.remove(taken.replied.replies.wire_bytes);
  return taken;
}

}  // namespace weir::core
