#include "broker/core/errands.h"

#include <algorithm>
#include <utility>

#include "broker/core/id_text.h"
#include "broker/core/keys.h"
#include "broker/core/settings.h"
#include "proto/wire/text.h"

namespace weir::core {

v1::Error queue_deleted() {
  return wire::make_error(v1::NAME_NOT_FOUND, "the queue was deleted");
}

void Errands::restore(const storage::Record& record) {
  const std::shared_ptr<stored::Job> saved = jobs_.restore(record);
  v1::Job& job = *saved->mutable_job();
  if (job.status() != v1::Job::RUNNING) {
    return;
  }
  Queue* queue = catalog_.find_queue(job.queue());
  auto filter = Filter::parse(job.filter(), context_.now);
  if (queue == nullptr || !filter) {
    keys::throw_damage(record.key, "is not a job on a queue that exists");
  }
  if (queue->persistent()) {
    // It starts from the head again, where only what it left remains.
    job.set_skipped(0);
    run_job(*queue, saved, std::move(*filter));
  } else {
    job.set_status(v1::Job::CANCELLED);
    jobs_.save(saved);
  }
}

Result<> Errands::start(CallerId caller, const v1::PeekRequest& request) {
  return start_query(caller, request.queue(), request.filter(),
                     [this](Queue&) { return errand_to_show(context_); });
}

Result<> Errands::start(CallerId caller, const v1::CountMessagesRequest& request) {
  return start_query(caller, request.queue(), request.filter(),
                     [](Queue&) { return errand_to_count(); });
}

Result<> Errands::start(CallerId caller, const v1::DeadLetterMessageRequest& request) {
  if (request.id().empty()) {
    return not_an_id(request.id());
  }
  v1::Filter filter;
  filter.set_id(request.id());
  return start_query(caller, request.queue(), filter,
                     [this](Queue& queue) { return errand_to_eject(catalog_, queue); });
}

Result<> Errands::start_query(CallerId caller, const std::string& queue, const v1::Filter& filter,
                              const Make& make) {
  return catalog_.lasting_queue(queue).and_then([&](Queue* found) {
    return Filter::parse(filter, context_.now).and_then([&](Filter parsed) {
      return check_room(false).map([&] {
        await(run(*found, make(*found), std::move(parsed), found->backlog().next_serial()), caller);
      });
    });
  });
}

Result<> Errands::start(CallerId caller, const v1::PurgeRequest& request) {
  // Most likely a condition was meant, and its value came out empty.
  if (request.has_filter() && request.filter().ByteSizeLong() == 0) {
    return refuse(v1::INVALID_REQUEST,
                  "the filter has no conditions; to purge every message, leave it out");
  }
  v1::Job job;
  job.set_kind(v1::Job::PURGE);
  return start_job(caller, request, std::move(job));
}

Result<> Errands::start(CallerId caller, const v1::RedriveRequest& request) {
  return complete("rate", request.rate()).and_then([&](v1::Rate rate) {
    v1::Job job;
    job.set_kind(v1::Job::REDRIVE);
    if (request.has_rate()) {
      *job.mutable_rate() = std::move(rate);
    }
    return start_job(caller, request, std::move(job));
  });
}

template <typename Request>
Result<> Errands::start_job(CallerId caller, const Request& request, v1::Job job) {
  job.set_queue(request.queue());
  *job.mutable_filter() = request.filter();
  const bool kept = !request.dry_run();
  if (const auto existing = jobs_.find(request.job_id()); existing && kept) {
    return rejoin(caller, job, **existing);
  }
  Checks checks(v1::INVALID_REQUEST);
  Queue* queue = checks.take(catalog_.lasting_queue(request.queue()));
  Filter filter = checks.take(Filter::parse(request.filter(), context_.now));
  checks.require(request.job_id().empty() ? Result<>() : check_name(request.job_id()));
  checks.require(check_room(kept));
  return checks.verdict().map([&] {
    job.set_status(v1::Job::RUNNING);
    job.set_total(queue->backlog().messages());
    *job.mutable_start_time() = wire::to_proto(context_.now.wall);
    auto record = std::make_shared<stored::Job>();
    *record->mutable_job() = std::move(job);
    record->set_cutoff(queue->backlog().next_serial());
    if (kept) {
      jobs_.add(record, request.job_id());
    }
    Running& running = run_job(*queue, record, std::move(filter));
    if (kept && record->job().kind() == v1::Job::REDRIVE) {
      context_.journal.answer(caller, respond(record->job()));
    } else {
      await(running, caller);
    }
  });
}

Result<> Errands::rejoin(CallerId caller, const v1::Job& asked, const v1::Job& existing) {
  if (asked.kind() != existing.kind() || asked.queue() != existing.queue() ||
      asked.filter().SerializeAsString() != existing.filter().SerializeAsString()) {
    return refuse(v1::SETTINGS_DIFFER, "job {} exists, and does something else; choose another id",
                  wire::quote(existing.id()));
  }
  if (const auto number = number_of(existing.id()); number && asked.kind() == v1::Job::PURGE) {
    await(running_.at(*number), caller);
  } else {
    context_.journal.depend_on_everything();
    context_.journal.answer(caller, respond(existing));
  }
  return {};
}

Result<> Errands::check_room(bool kept) const {
  constexpr int most = 100;
  if (std::ranges::count(running_, kept, [](auto& each) { return each.second.is_kept(); }) >=
      most) {
    return refuse(v1::TOO_MANY_JOBS, "{} {} are under way; try again once one has ended", most,
                  kept ? "jobs" : "searches");
  }
  return {};
}

Errands::Running& Errands::run(Queue& queue, std::unique_ptr<Errand> errand, Filter filter,
                               std::uint64_t cutoff) {
  Running& running = running_[++last_number_];
  running.queue = &queue;
  running.scan.emplace(context_, queue.backlog(), last_number_, std::move(filter), cutoff,
                       errand->needs());
  running.errand = std::move(errand);
  return running;
}

Errands::Running& Errands::run_job(Queue& queue, std::shared_ptr<stored::Job> record,
                                   Filter filter) {
  v1::Job& job = *record->mutable_job();
  Running& running =
      run(queue,
          job.kind() == v1::Job::PURGE ? errand_to_purge(queue, job)
                                       : errand_to_redrive(context_, catalog_, queue, job),
          std::move(filter), record->cutoff());
  running.record = std::move(record);
  if (running.stops_queue()) {
    queue.begin_purge();
  }
  return running;
}

void Errands::await(Running& running, CallerId caller) {
  running.callers.push_back(caller);
  context_.note(Waited{caller, false});
}

Result<Response> Errands::cancel(const std::string& job_id) {
  return jobs_.find(job_id).and_then([&](const v1::Job* job) -> Result<Response> {
    const std::optional<Number> number = number_of(job_id);
    if (!number) {
      return respond(*job);
    }
    if (running_.at(*number).stops_queue()) {
      return refuse(v1::WRONG_KIND,
                    "job {} purges everything, and cannot be left half done; wait for it to end",
                    wire::quote(job_id));
    }
    const std::shared_ptr<stored::Job> record = running_.at(*number).record;
    end(*number, v1::Job::CANCELLED);
    return respond(record->job());
  });
}

void Errands::cancel_all(const Queue& queue) {
  // Their callers must not hear of the deletion before it is durable.
  context_.journal.depend_on(queue.temporary() ? 0 : context_.journal.touch());
  for (auto next = running_.begin(); next != running_.end();) {
    if (const auto& [number, running] = *next++; running.queue == &queue) {
      end(number, v1::Job::CANCELLED, queue_deleted());
    }
  }
}

void Errands::take_page(const ForScan& purpose, const storage::ReadResult& page) {
  if (const auto found = running_.find(purpose.scan); found != running_.end()) {
    found->second.scan->take_page(page);
  }
}

Time Errands::step() {
  Journal& journal = context_.journal;
  Time again = never;
  for (auto next = running_.begin(); next != running_.end();) {
    auto& [number, running] = *next++;
    if (running.written > journal.durable() ||
        (running.queue->purging() && !running.stops_queue())) {
      continue;
    }
    // Or two that wait, with a full cache, would wake each other with their reads for ever.
    if (running.try_again != never && running.try_again > context_.now.time &&
        !running.scan->is_prepared()) {
      again = std::min(again, running.try_again);
      continue;
    }
    journal.start_command();
    const std::uint64_t done = running.record ? running.record->job().done() : 0;
    Errand& errand = *running.errand;
    const Scan::Progress progress =
        running.scan->step([&](Located message) { return errand.visit(message); });
    running.try_again = errand.end_step();
    again = std::min(again, running.try_again);
    if (progress == Scan::Progress::over) {
      // Others may have waited for it.
      again = std::min(again, running.stops_queue() ? context_.now.time : never);
      end(number, v1::Job::DONE);
    } else if (running.is_kept() && running.record->job().done() != done) {
      jobs_.save(running.record);
      running.written = journal.open();
      context_.agenda.wake(running.queue->id());
    } else if (progress == Scan::Progress::more) {
      again = context_.now.time;
    }
  }
  return again;
}

void Errands::end(Number number, v1::Job::Status status, const std::optional<v1::Error>& error) {
  auto node = running_.extract(number);
  Running& running = node.mapped();
  if (running.record) {
    running.record->mutable_job()->set_status(status);
  }
  if (running.is_kept()) {
    jobs_.save(running.record);
    const v1::Job& job = running.record->job();
    context_.note(JobEnded{job.id()});
    context_.log.push_back(fmt::format("job {} {} {} messages from queue {}{}", job.id(),
                                       job.kind() == v1::Job::PURGE ? "purged" : "redrove",
                                       job.done(), job.queue(),
                                       status == v1::Job::DONE ? "" : ", and was cancelled"));
  }
  if (running.stops_queue()) {
    running.queue->end_purge();
  }
  context_.agenda.wake(running.queue->id());
  context_.journal.depend_on_everything();
  for (const CallerId caller : running.callers) {
    context_.note(Waited{caller, true});
    context_.journal.answer(caller, error ? Reply(*error) : running.errand->outcome());
  }
}

std::optional<Errands::Number> Errands::number_of(const std::string& job_id) const {
  const auto found = std::ranges::find_if(running_, [&](const auto& each) {
    return each.second.is_kept() && each.second.record->job().id() == job_id;
  });
  return found == running_.end() ? std::nullopt : std::optional(found->first);
}

}  // namespace weir::core
