#include "broker/core/journal.h"

namespace weir::core {

void Journal::answer(CallerId caller, Reply reply) {
  if (dependency_ <= durable_ && !last_held_.contains(caller)) {
    answer_now(caller, std::move(reply));
    return;
  }
  Commit& last = last_held_[caller];
  last = std::max(last, dependency_);
  held_[last].push_back({caller, std::move(reply)});
}

storage::Batch Journal::seal() {
  ++open_;
  touched_ = false;
  return std::exchange(batch_, {});
}

void Journal::committed() {
  auto released = held_.extract(++durable_);
  if (released.empty()) {
    return;
  }
  for (Answer& answer : released.mapped()) {
    if (const auto last = last_held_.find(answer.caller);
        last != last_held_.end() && last->second == durable_) {
      last_held_.erase(last);
    }
    answers_.push_back(std::move(answer));
  }
}

void Journal::read(storage::Read read, Purpose purpose) {
  const ReadId id{next_read_++};
  reads_.emplace(id, Reading{durable_, std::move(purpose)});
  requests_.push_back({id, std::move(read)});
}

Purpose Journal::finish_read(ReadId id) {
  return std::move(reads_.extract(id).mapped().purpose);
}

}  // namespace weir::core
