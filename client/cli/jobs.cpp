#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "client/cli/commands.h"
#include "client/cli/names.h"
#include "client/cli/output.h"
#include "client/cli/render.h"
#include "client/cli/report.h"
#include "client/cli/show.h"
#include "client/cli/signals.h"

namespace weir::cli {
namespace {

/// Made here, so that it is known even if the broker's answer never comes.
std::string new_job_id(Job::Kind kind) {
  return fmt::format("{}-{:08x}", name_of(kind), std::random_device()());
}

std::string how_to_go_on(const Connection& connection, const Job& job) {
  const std::string id = in_namespace(connection, job.id);
  const bool can_stop = job.kind != Job::Kind::purge || job.filter != Filter();
  return fmt::format("the {} goes on in the broker; follow it with `weir job show {} --wait`{}",
                     name_of(job.kind), id,
                     can_stop ? fmt::format(", or stop it with `weir job cancel {}`", id) : "");
}

/// Returns the job as it ended.
Result<Job> follow(Connection& connection, Job job, StopSignal& stop_signal) {
  constexpr Duration longest_pause{200};
  constexpr int polls_before_note = 5;
  Progress progress(job.kind == Job::Kind::purge ? "purged" : "redriven", true);
  std::string noted;
  int polls_in_vain = 0;
  for (Duration pause(5); job.status == Job::Status::running;
       pause = std::min(2 * pause, longest_pause)) {
    if (stop_signal.comes_within(pause)) {
      return fail(how_to_go_on(connection, job));
    }
    Result<Job> latest = connection.client.get_job(job.id);
    if (!latest) {
      if (status_of(latest.error()) == Status::unreachable) {
        note(how_to_go_on(connection, job));
      }
      return latest;
    }
    const bool moved = latest->done + latest->skipped != job.done + job.skipped;
    polls_in_vain = moved ? 0 : polls_in_vain + 1;
    job = *std::move(latest);
    if (polls_in_vain >= polls_before_note && !job.note.empty() && job.note != noted) {
      noted = job.note;
      note(noted);
    }
    progress.update(job.done);
  }
  return job;
}

std::string summary_of(const Job& job) {
  const bool dry_run = job.id.empty();
  const char* purged = dry_run ? "would purge" : "purged";
  const char* redrove = dry_run ? "would redrive" : "redrove";
  return fmt::format("{} {} from {}\n", job.kind == Job::Kind::purge ? purged : redrove,
                     counted(job.done, "message"), job.queue);
}

/// Follows a job to its end, and says what it did.
Result<> conclude(Connection& connection, const Result<Job>& started, StopSignal& stop_signal) {
  const Result<Job> job = started ? follow(connection, *started, stop_signal) : started;
  if (!job) {
    return fail(job.error());
  }
  if (job->filter.id && job->status == Job::Status::done && job->done + job->skipped == 0) {
    return no_such_message(job->queue, *job->filter.id);
  }
  Result<> printed = print(connection.json ? render(*job, true) : summary_of(*job));
  if (job->skipped > 0) {
    note(fmt::format("{} {}{}{}", job->id.empty() ? "would skip" : "skipped",
                     counted(job->skipped, "message"), job->note.empty() ? "" : ": ", job->note));
  }
  if (job->status == Job::Status::cancelled) {
    return fail(fmt::format("job {} was cancelled before it was done", job->id));
  }
  if (job->done == 0 && job->skipped > 0 && !job->id.empty()) {
    return fail("every message that passed the filter was skipped");
  }
  return printed;
}

Result<> allow_purge(Client& client, const QueuePurge& command) {
  PurgeOptions trial = command.options;
  trial.dry_run = true;
  const Result<Job> found = client.purge(command.name, trial);
  if (!found) {
    return fail(found.error());
  }
  return ask_before(
      fmt::format("purge {} from queue {}", counted(found->done, "message"), command.name));
}

/// The broker answers a purge only at its end, so a long one is looked up by its id instead.
Result<Job> start_purge(Connection& connection, const QueuePurge& command) {
  PurgeOptions options = command.options;
  options.job_id = new_job_id(Job::Kind::purge);
  if (!options.dry_run) {
    Result<Job> asked = connection.impatient.purge(command.name, options);
    if (asked || status_of(asked.error()) != Status::unreachable) {
      return asked;
    }
    Result<Job> found = connection.client.get_job(options.job_id);
    if (found) {
      return found;
    }
    // Only the first error says whether the job may be running.
    if (status_of(found.error()) != Status::not_found) {
      return asked;
    }
  }
  return connection.client.purge(command.name, options);
}

}  // namespace

Result<> execute(Connection& connection, const QueuePurge& command) {
  if (!command.yes && !command.options.dry_run) {
    if (Result<> allowed = allow_purge(connection.client, command); !allowed) {
      return allowed;
    }
  }
  const Result<Job> started = start_purge(connection, command);
  StopSignal stop_signal;
  return conclude(connection, started, stop_signal);
}

Result<> execute(Connection& connection, const Redrive& command) {
  RedriveOptions options = command.options;
  options.job_id = new_job_id(Job::Kind::redrive);
  StopSignal stop_signal;
  return conclude(connection, connection.client.redrive(command.queue, options), stop_signal);
}

Result<> execute(Connection& connection, const JobList& /*command*/) {
  return show(connection, connection.client.list_jobs());
}

Result<> execute(Connection& connection, const JobShow& command) {
  const Result<Job> job = connection.client.get_job(command.id);
  if (!command.wait) {
    return show(connection, job);
  }
  StopSignal stop_signal;
  return conclude(connection, job, stop_signal);
}

Result<> execute(Connection& connection, const JobCancel& command) {
  const Result<Job> job = connection.client.cancel_job(command.id);
  if (job && job->status == Job::Status::done) {
    note(fmt::format("job {} was already done", job->id));
  }
  return show_changed(connection, job);
}

}  // namespace weir::cli
