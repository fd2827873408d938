#include "tests/simulation/actors.h"

namespace weir::simulation {

template <typename Request>
void Janitor::start(Request request) {
  // The broker forgets ended jobs past a hundred.
  constexpr std::size_t most_jobs = 90;
  Random& random = stage_.random;
  if (sent_.size() == most_jobs) {
    return;
  }
  if (const v1::Filter filter = stage_.some_selection(request.queue());
      random.percent(60) && filter.ByteSizeLong() != 0) {
    *request.mutable_filter() = filter;
  }
  request.set_job_id(!sent_.empty() && random.percent(3) ? random.pick(sent_).first
                                                         : fmt::format("j{}", ++stage_.labels));
  stage_.world.open_and_send(sent_.emplace_back(request.job_id(), request).second);
}

void Janitor::purge() {
  v1::PurgeRequest request;
  request.set_queue(stage_.some_busy_queue());
  start(std::move(request));
}

void Janitor::redrive() {
  Random& random = stage_.random;
  v1::RedriveRequest request;
  request.set_queue(stage_.some_queue());
  for (const auto& [name, queue] : stage_.world.state().queues) {
    if (!queue.copies.empty() && random.pick(queue.copies).is_dead_letter() && random.percent(70)) {
      request.set_queue(name);
    }
  }
  if (random.percent(40)) {
    *request.mutable_rate() = some_rate(random);
  }
  start(std::move(request));
}

void Janitor::tend() {
  Random& random = stage_.random;
  if (sent_.empty()) {
    return;
  }
  const auto& [id, command] = random.percent(60) ? sent_.back() : random.pick(sent_);
  if (random.percent(25)) {
    stage_.world.open_and_send(command);
  } else if (random.percent(40)) {
    v1::CancelJobRequest request;
    request.set_id(id);
    stage_.world.open_and_send(request);
  } else {
    v1::GetJobRequest request;
    request.set_id(id);
    stage_.world.open_and_send(request);
  }
}

}  // namespace weir::simulation
