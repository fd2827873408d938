#include <algorithm>

#include "tests/simulation/model.h"
#include "tests/simulation/selection.h"

namespace weir::simulation {

Refusal Model::start_job(v1::Job asked) {
  const std::string name = asked.queue();
  if (const auto found = state.jobs.find(asked.id()); found != state.jobs.end()) {
    const v1::Job& first = *found->second.asked;
    const bool same = first.kind() == asked.kind() && first.queue() == name &&
                      first.filter().SerializeAsString() == asked.filter().SerializeAsString();
    trace_.reach(same ? "job resent" : "job id taken");
    return same ? Refusal() : v1::SETTINGS_DIFFER;
  }
  if (const Refusal refusal = need_queue(name)) {
    return refusal;
  }
  Queue& queue = state.queues.at(name);
  asked.set_total(queue.copies.size());
  const Job job{.asked = std::make_shared<v1::Job>(std::move(asked)),
                .cutoff = ++state.counter,
                .definitions = state.definitions};
  state.jobs[job.asked->id()] = job;
  ++state.revision;
  if (job.purges_everything()) {
    for (Copy& copy : queue.copies) {
      if (copy.lease) {
        trace_.reach("lease purged");
        release(copy);
      }
    }
    retire_consumers();
    resume_groups(queue);
  }
  return {};
}

Refusal Model::apply(const v1::CancelJobRequest& request) {
  if (!state.jobs.contains(request.id())) {
    return v1::JOB_NOT_FOUND;
  }
  Job& job = state.jobs.at(request.id());
  if (job.status != v1::Job::RUNNING) {
    return {};
  }
  if (job.purges_everything()) {
    return v1::WRONG_KIND;
  }
  trace_.reach("job cancelled");
  job.status = v1::Job::CANCELLED;
  ++state.revision;
  return {};
}

void Model::follow(const core::JobEnded& ended) {
  trace_.note("job {} ends", ended.id);
  Job& job = state.jobs.at(ended.id);
  if (job.status == v1::Job::CANCELLED) {
    return;
  }
  require(job.status == v1::Job::RUNNING, "job {} ends twice", ended.id);
  for (const Copy& copy : state.queues.at(job.asked->queue()).copies) {
    require(!is_owed(job, copy), "job {} ends, and leaves {}", ended.id, copy.label());
  }
  job.status = v1::Job::DONE;
  ++state.revision;
}

bool Model::is_owed(const Job& job, const Copy& copy) const {
  if (copy.entered > job.cutoff || job.purges_everything()) {
    return copy.entered < job.cutoff;
  }
  const v1::Filter& filter = job.asked->filter();
  const bool passed_all_along =
      must_pass(filter, copy, {now_, now_.time}) &&
      (copy.version < job.cutoff ||
       (!filter.has_state() && !filter.has_since() && !filter.has_before()));
  if (!passed_all_along || copy.lease || copy.last_held > job.cutoff) {
    return false;
  }
  if (job.asked->kind() == v1::Job::PURGE) {
    return true;
  }
  const auto source = state.queues.find(copy.history.source);
  if (source == state.queues.end() || state.definitions != job.definitions) {
    return false;
  }
  std::set<v1::Reason> reasons = objections(source->second, *copy.publication, {});
  reasons.erase(v1::QUEUE_FULL);
  return reasons.empty();
}

void Model::take_for_job(const core::Moved& moved, core::MessageId id) {
  const auto kind = moved.cause == core::Moved::Cause::purged ? v1::Job::PURGE : v1::Job::REDRIVE;
  const auto takers = [&](const Copy& copy) {
    std::vector<Job*> jobs;
    for (auto& [job_id, job] : state.jobs) {
      if (job.runs_on(moved.queue) && job.asked->kind() == kind && copy.entered < job.cutoff &&
          may_pass(job.asked->filter(), copy, {now_, now_.time})) {
        jobs.push_back(&job);
      }
    }
    return jobs;
  };
  Copy& copy = find_moved(moved, id, [&](const Copy& each) { return !takers(each).empty(); });
  const std::vector<Job*> jobs = takers(copy);
  for (Job* job : jobs) {
    ++job->most_done;
  }
  if (jobs.size() == 1) {
    ++jobs.front()->least_done;
    check_pace(*jobs.front());
  }
  if (jobs.front()->cutoff < restarted_) {
    trace_.reach(v1::Job::Kind_Name(kind) + " goes on after restart");
  }
  if (kind == v1::Job::PURGE) {
    remove(moved.queue, copy);
  } else {
    redrive(moved.queue, copy);
  }
}

void Model::check_pace(const Job& job) {
  const v1::Rate& rate = job.asked->rate();
  if (rate.count() == 0) {
    return;
  }
  std::vector<Time>& times = redrives_[job.asked->id()];
  times.push_back(now_.time);
  if (times.size() > rate.count()) {
    trace_.reach("redrive paced");
    require(now_.time - times[times.size() - 1 - rate.count()] >= wire::from_proto(rate.period()),
            "job {} exceeds its rate", job.asked->id());
  }
}

void Model::redrive(const std::string& queue, Copy& copy) {
  require(state.queues.contains(copy.history.source), "{} is redriven to nowhere", copy.label());
  Queue& source = state.queues.at(copy.history.source);
  std::set<v1::Reason> reasons = objections(source, *copy.publication, {});
  // Even a source that would drop its oldest.
  if (source.is_too_much(source.amount() + Amount::of(*copy.publication))) {
    reasons.insert(v1::QUEUE_FULL);
  }
  const std::string group = copy.publication->message->message_group();
  std::vector<Queue::Hold> none;
  auto& holds = source.held_groups.contains(group) ? source.held_groups.at(group) : none;
  const auto hold = std::ranges::find(holds, copy.publication->id, &Queue::Hold::id);
  const bool awaited_back = hold != holds.end();
  if (awaited_back) {
    reasons.erase(v1::QUEUE_FULL);
  }
  require(reasons.empty(), "{} is redriven to a queue that cannot take it", copy.label());
  Copy back{.publication = copy.publication,
            .history = {.last_error = copy.history.last_error},
            .revision = std::max(change(source), change(state.queues.at(queue)))};
  remove(queue, copy);
  place(source, back, now_.time);
  Copy& entered = enter(source, std::move(back));
  if (awaited_back) {
    trace_.reach("held group redriven");
    entered.position = hold->position;
    entered.wave = hold->wave;
    holds.erase(hold);
    if (holds.empty()) {
      source.held_groups.erase(group);
    }
  }
}

}  // namespace weir::simulation
