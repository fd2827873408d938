#include <algorithm>

#include "tests/simulation/actors.h"

namespace weir::simulation {

void Observer::act() {
  Random& random = stage_.random;
  World& world = stage_.world;
  const std::string name = stage_.some_busy_queue();
  if (random.percent(25)) {
    v1::GetQueueRequest request;
    request.set_name(name);
    world.open_and_send(request);
  } else if (random.percent(10)) {
    v1::GetCircuitRequest request;
    request.set_name(random.pick(stage_.circuits));
    world.open_and_send(request);
  } else if (call_) {
    read_answer();
  } else if (world.state().queues.contains(name)) {
    look(name);
  }
}

void Observer::look(const std::string& queue) {
  Random& random = stage_.random;
  World& world = stage_.world;
  request_.Clear();
  request_.set_queue(queue);
  request_.set_page_size(random.one_of({2, 10, 100}));
  if (random.percent(50)) {
    request_.mutable_filter()->set_state(random.percent(30) ? v1::READY : random.pick(all_states));
  } else {
    *request_.mutable_filter() = stage_.some_selection(queue);
  }
  before_ = world.state().queues.at(queue);
  start_ = world.now();
  shown_.clear();
  const auto ask = [&](auto request) {
    request.set_queue(queue);
    if (request_.filter().ByteSizeLong() != 0) {
      *request.mutable_filter() = request_.filter();
    }
    if constexpr (requires { request.set_dry_run(true); }) {
      request.set_dry_run(true);
    }
    return world.open_and_send(request);
  };
  if (random.percent(70)) {
    call_ = ask(request_);
  } else if (random.percent(60)) {
    call_ = ask(v1::CountMessagesRequest());
  } else {
    call_ = random.percent(50) ? ask(v1::PurgeRequest()) : ask(v1::RedriveRequest());
  }
}

void Observer::read_answer() {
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
  if (const auto* count = std::get_if<core::Response>(&call_->inbox.front())) {
    check_count(**count, request_.filter(), before_, after->second, {start_, world.now().time});
    trace_.reach("count");
    call_.reset();
    return;
  }
  const auto page = std::get<core::Delivered>(std::exchange(call_->inbox, {}).front());
  std::ranges::move(Shown::from(page), std::back_inserter(shown_));
  if (page.next_page_token.empty()) {
    check_peek(shown_, request_.filter(), before_, after->second, {start_, world.now().time});
    if (!request_.filter().id().empty() && !shown_.empty()) {
      trace_.reach("peek by id");
    }
    trace_.reach(request_.page_token().empty() ? "peek of one page" : "peek of several pages");
    call_.reset();
  } else {
    request_.set_page_token(page.next_page_token);
    world.send(*call_, request_);
  }
}

}  // namespace weir::simulation
