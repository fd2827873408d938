#include <algorithm>

#include "tests/simulation/actors.h"

namespace weir::simulation {

Worker::Worker(Stage& stage)
    : stage_(stage),
      ack_percent_(stage.random.one_of({10, 50, 90})),
      reject_percent_(stage.random.one_of({0, 0, 70})),
      lapse_percent_(stage.random.one_of({0, 1, 4})),
      id_(stage.random.one_of({"", "", "u", "v", "w"})) {}

void Worker::act() {
  Random& random = stage_.random;
  if (stage_.world.now().time < asleep_until_) {
    return;
  }
  transactor_.tend();
  if (call_) {
    for (const core::Reply& reply : std::exchange(call_->inbox, {})) {
      if (const auto* frame = std::get_if<core::Delivered>(&reply)) {
        receiving_ = false;
        for (const Shown& shown : Shown::from(*frame)) {
          held_.push_back(shown.receipt);
          stage_.receipts.push_back(shown.receipt);
          stage_.ids.push_back(shown.id);
          if (!shown.reply_to.empty()) {
            stage_.addresses[shown.receipt] = shown.reply_to;
          }
        }
      }
    }
    subscribed_ = subscribed_ && !call_->ended;
    receiving_ = receiving_ && !call_->ended;
  }

  // A stream that is still open can be replaced only by its id.
  if (subscription_ && !receiving_ &&
      (subscribed_ ? !id_.empty() && random.percent(3) : !held_.empty() && random.percent(40))) {
    reconnect();
  } else if (random.percent(held_.empty() ? 15 : lapse_percent_)) {
    leave(random.percent(50));
  } else if (!held_.empty() && random.percent(lapse_percent_)) {
    asleep_until_ = stage_.world.now().time + tick * random.one_of({3, 10, 30});
  } else if (subscribed_ || receiving_ || (!held_.empty() && random.percent(75))) {
    settle();
  } else if (random.percent(65)) {
    subscribe();
  } else {
    receive();
  }
}

void Worker::leave(bool abandoning) {
  if (call_) {
    stage_.world.send(*std::exchange(call_, {}), core::Leave{abandoning});
  }
  subscribed_ = false;
  receiving_ = false;
  held_.resize(std::min<std::size_t>(held_.size(), 3));
}

void Worker::subscribe() {
  Random& random = stage_.random;
  core::Subscribe command;
  v1::SubscribeStart& start = command.start;
  if (random.percent(10)) {
    start.set_source(random.pick(stage_.topics));
    const v1::Binding filter = stage_.some_filter();
    if (filter.has_routing_key()) {
      start.set_routing_key(filter.routing_key());
    }
    *start.mutable_where() = filter.where();
  } else {
    start.set_source(stage_.some_busy_queue());
  }
  if (random.percent(80)) {
    command.prefetch = random.one_of({1, 2, 5, 30});
  }
  if (random.percent(25)) {
    start.set_prefetch_bytes(random.one_of({1, 100, 600}));
  }
  if (random.percent(30)) {
    *start.mutable_lease() = stage_.some_lease();
  }
  if (random.percent(stage_.mix.batch)) {
    *start.mutable_batch() = stage_.mix.some_batch();
  }
  start.set_follow_demand(random.percent(stage_.mix.demand));
  start.set_subscriber_id(id_);
  subscription_.reset();
  // A listener's queue ends with its stream, so it has nothing to come back for.
  if (!stage_.world.state().topics.contains(start.source())) {
    if (random.percent(stage_.breaker_percent / 2)) {
      *start.mutable_breaker() = stage_.some_breaker();
    }
    if (random.percent(30)) {
      *start.mutable_handler_timeout() = wire::to_proto(tick * random.one_of({1, 10}));
    }
    subscription_ = command;
  }
  call_ = stage_.world.open_and_send(command);
  subscribed_ = true;
}

void Worker::reconnect() {
  if (stage_.world.state().topics.contains(subscription_->start.source())) {
    subscription_.reset();
    return;
  }
  call_ = stage_.world.open_and_send(*subscription_);
  subscribed_ = true;
  core::Settle command;
  for (const std::string& receipt : held_) {
    if (stage_.random.percent(80)) {
      command.settlements.push_back({receipt, v1::RECLAIM});
    }
  }
  stage_.world.send(*call_, command);
}

void Worker::receive() {
  Random& random = stage_.random;
  v1::ReceiveRequest request;
  request.set_queue(stage_.some_busy_queue());
  request.set_max_messages(random.one_of({1, 3, 20}));
  *request.mutable_wait() = wire::to_proto(tick * random.one_of({0, 2, 40}));
  if (random.percent(30)) {
    *request.mutable_lease() = stage_.some_lease();
  }
  request.set_subscriber_id(id_);
  if (random.percent(stage_.breaker_percent / 2)) {
    *request.mutable_breaker() = stage_.some_breaker();
  }
  call_ = stage_.world.open_and_send(request);
  receiving_ = true;
}

void Worker::settle() {
  Random& random = stage_.random;
  // A deque, because the command points into it.
  std::deque<std::string> receipts;
  core::Settle command;
  for (int room = random.one_of({1, 1, 3, 30}); room != 0 && !held_.empty(); --room) {
    std::string& chosen = random.percent(70) ? held_.front() : random.pick(held_);
    command.settlements.push_back(some_settlement(receipts.emplace_back(chosen)));
    if (const v1::Action action = command.settlements.back().action;
        action != v1::EXTEND && action != v1::RECLAIM && random.percent(95)) {
      held_.erase(held_.begin() + (&chosen - held_.data()));
    }
  }
  if (!stage_.receipts.empty() && random.percent(15)) {
    receipts.push_back(random.percent(90) ? random.pick(stage_.receipts) : "\xff");
    command.settlements.push_back(some_settlement(receipts.back()));
  }
  const auto is_request = [&](const std::string& each) { return stage_.addresses.contains(each); };
  if (random.percent(std::ranges::any_of(receipts, is_request) ? 90 : stage_.mix.transaction) &&
      transactor_.tend()) {
    transactor_.send(std::move(command),
                     subscription_ ? subscription_->start.source() : stage_.some_destination());
  } else if (subscribed_ && random.percent(85)) {
    if (random.percent(15)) {
      command.prefetch = random.one_of({0, 1, 3, 30});
    }
    stage_.world.send(*call_, command);
  } else {
    stage_.world.open_and_send(command);
  }
}

core::Settlement Worker::some_settlement(const std::string& receipt) {
  Random& random = stage_.random;
  if (random.percent(ack_percent_)) {
    return {receipt, v1::ACK};
  }
  if (subscription_ && random.percent(8)) {
    return {receipt, v1::RECLAIM};
  }
  const v1::Action action =
      random.percent(reject_percent_)
          ? v1::REJECT
          : random.one_of({v1::NACK, v1::NACK, v1::NACK, v1::REJECT, v1::RELEASE, v1::EXTEND});
  const auto details = std::make_shared<v1::Settlement>();
  if (action == v1::NACK || action == v1::REJECT) {
    details->mutable_error()->set_type(random.one_of({"down", "down", "bad"}));
    details->mutable_error()->set_text(std::to_string(++stage_.labels));
  }
  if (action == v1::NACK && random.percent(40)) {
    *details->mutable_delay() = wire::to_proto(tick * random.one_of({0, 1, 10, 2000}));
  }
  if (action == v1::EXTEND && random.percent(50)) {
    *details->mutable_lease() = stage_.some_lease();
  }
  return {receipt, action, details};
}

}  // namespace weir::simulation
