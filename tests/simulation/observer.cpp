#include <algorithm>

#include "tests/simulation/actors.h"

namespace weir::simulation {

void Observer::act() {
  Random& random = stage_.random;
  World& world = stage_.world;
  const std::string name = stage_.some_queue();
  if (random.percent(25)) {
    v1::GetQueueRequest request;
    request.set_name(name);
    world.open_and_send(request);
  } else if (random.percent(10)) {
    v1::GetCircuitRequest request;
    request.set_name(random.pick(stage_.circuits));
    world.open_and_send(request);
  } else if (call_) {
    turn_page();
  } else if (world.state().queues.contains(name)) {
    request_.Clear();
    request_.set_queue(name);
    request_.mutable_filter()->set_state(
        random.one_of({v1::READY, v1::READY, v1::LEASED, v1::RETRYING}));
    request_.set_page_size(random.one_of({2, 10, 100}));
    before_ = world.state().queues.at(name);
    start_ = world.now();
    shown_.clear();
    call_ = world.open_and_send(request_);
  }
}

void Observer::turn_page() {
  World& world = stage_.world;
  const auto after = world.state().queues.find(request_.queue());
  if (after == world.state().queues.end() || after->second.number != before_.number) {
    call_.reset();
    return;
  }
  if (call_->inbox.empty() && !call_->ended) {
    return;
  }
  if (call_->ended) {
    const auto* error =
        call_->inbox.empty() ? nullptr : std::get_if<v1::Error>(&call_->inbox.back());
    require(error == nullptr || error->retryable(), "a peek at a queue that exists is refused");
    call_.reset();
    return;
  }
  const auto page = std::get<core::Delivered>(std::exchange(call_->inbox, {}).front());
  std::ranges::move(Shown::from(page), std::back_inserter(shown_));
  if (page.next_page_token.empty()) {
    check_peek(shown_, request_.filter().state(), before_, after->second,
               {start_, world.now().time});
    trace_.reach(request_.page_token().empty() ? "peek of one page" : "peek of several pages");
    call_.reset();
  } else {
    request_.set_page_token(page.next_page_token);
    world.send(*call_, request_);
  }
}

}  // namespace weir::simulation
