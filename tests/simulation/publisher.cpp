#include <algorithm>

#include "tests/simulation/actors.h"

namespace weir::simulation {

Publisher::Publisher(Stage& stage)
    : stage_(stage),
      destination_(stage.some_destination()),
      id_(stage.random.percent(75) ? fmt::format("p{}", ++stage.labels) : "") {}

void Publisher::act() {
  Random& random = stage_.random;
  read_answers();
  if (random.percent(12)) {
    for (Frame& frame : in_flight_) {
      frame.answer_lost = true;
    }
    send_from_ = 0;
  }
  if (!outbox_.empty() && random.percent(5)) {
    outbox_.erase(outbox_.begin());
  }
  if (outbox_.size() < 20) {
    compose(random.one_of({1, 1, 2, 4, 10}));
  }
  send();
}

void Publisher::compose(std::uint32_t count) {
  for (; count != 0; --count) {
    outbox_[next_sequence_++].encoded = stage_.some_message();
  }
}

bool Publisher::flush() {
  read_answers();
  send_from_ = 0;
  send();
  return !outbox_.empty();
}

void Publisher::read_answers() {
  for (const core::Reply& reply :
       call_ ? std::exchange(call_->inbox, {}) : decltype(Call::inbox)()) {
    const auto* published = std::get_if<core::Published>(&reply);
    if (published == nullptr) {
      break;
    }
    auto [sequence, answer_lost] = in_flight_.front();
    in_flight_.pop_front();
    if (answer_lost) {
      continue;
    }
    for (const auto& [count, first, duplicate] : published->runs) {
      if (first || !first.error().retryable()) {
        outbox_.erase(outbox_.lower_bound(sequence), outbox_.lower_bound(sequence + count));
      } else {
        send_from_ = 0;
      }
      sequence += count;
    }
  }
  if (!call_ || call_->ended) {
    call_ = stage_.world.open();
    in_flight_.clear();
    send_from_ = 0;
  }
}

void Publisher::send() {
  auto next = outbox_.lower_bound(send_from_);
  if (next == outbox_.end()) {
    return;
  }
  const Time now = stage_.world.now().time;
  core::Publish command{destination_};
  send_from_ = next->first;
  if (!id_.empty()) {
    v1::Producer& producer = command.producer.emplace();
    producer.set_id(id_);
    producer.set_sequence(send_from_);
    producer.set_settled_below(outbox_.begin()->first);
    if (const auto& first_sent = next->second.first_sent) {
      *producer.mutable_first_sent_ago() = wire::to_proto(now - *first_sent);
    }
  }
  in_flight_.push_back({send_from_});
  for (std::uint32_t room = stage_.random.one_of({2, 5, 20});
       room != 0 && next != outbox_.end() && next->first == send_from_;
       --room, ++next, ++send_from_) {
    command.messages.push_back(next->second.encoded);
    next->second.first_sent = next->second.first_sent.value_or(now);
  }
  stage_.world.send(*call_, command);
  if (id_.empty()) {
    outbox_.erase(outbox_.begin(), next);
  }
}

}  // namespace weir::simulation
