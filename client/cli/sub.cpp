#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <map>

#include "client/cli/commands.h"
#include "client/cli/ending.h"
#include "client/cli/exec.h"
#include "client/cli/intake.h"
#include "client/cli/output.h"
#include "client/cli/printer.h"
#include "client/cli/report.h"
#include "client/cli/signals.h"
#include "proto/wire/limits.h"

namespace weir::cli {
namespace {

Result<> check_flags(const Sub& command, bool is_topic) {
  for (const std::string& type : command.options.breaker.error_types) {
    if (command.exec && std::ranges::all_of(type, absl::ascii_isdigit)) {
      return misuse(fmt::format("--breaker-error-types: write exit status {0} as exit-{0}", type));
    }
  }
  if (is_topic) {
    if (command.drain) {
      return misuse(fmt::format(
          "{} is a topic, which stores nothing to drain; use --count or --idle", command.source));
    }
    return {};
  }
  if (command.options.routing_key || !command.options.where.empty()) {
    return misuse(
        fmt::format("{} is a queue, and --routing-key and --where are for topics", command.source));
  }
  if (!command.exec && !command.count && !command.drain && output_is_pipe()) {
    return misuse(fmt::format(
        "what a pipe's reader leaves unread would be gone from {0}; add --count N or --drain to "
        "take messages, or use `weir peek {0}` to look at them",
        command.source));
  }
  return {};
}

SubscribeOptions options_for(const Connection& connection, const Sub& command,
                             std::atomic<bool>& tripped) {
  // A file takes messages faster than the SDK's own limit lets them come.
  constexpr std::uint32_t file_prefetch = 10'000;
  SubscribeOptions options = command.options;
  if (!options.prefetch && !command.exec && output_is_file()) {
    options.prefetch =
        command.in_batches()
            ? std::max(2U, file_prefetch / options.batch.size.value_or(wire::default_batch_size))
            : file_prefetch;
  }
  if (options.prefetch && command.count) {
    options.prefetch = std::min<std::uint64_t>(*options.prefetch, *command.count);
  }
  // A reader that pauses is not a failure of the message.
  if (!command.exec) {
    options.handler_timeout = wire::max_handler_timeout;
  }
  options.drain_timeout = connection.timeout;
  // A crash loses thousands of leases at once, so each reason is noted at most once a second.
  using Clock = std::chrono::steady_clock;
  options.on_error = [silent_until =
                          std::map<std::string, Clock::time_point>()](const Error& error) mutable {
    // Any other error ends the subscription, and is reported then.
    const bool unreachable = status_of(error) == Status::unreachable;
    if (error.reason == "HANDLER_TIMED_OUT") {
      note(error.message);
    } else if ((unreachable || error.reason == "LEASE_LOST") &&
               Clock::now() >= silent_until[error.reason]) {
      silent_until[error.reason] = Clock::now() + std::chrono::seconds(1);
      if (error.code == Code::unavailable) {
        note_reconnecting(error);
      } else {
        note(error.message);
      }
    }
  };
  options.on_dropped = [](std::uint64_t count) {
    note(fmt::format("{} messages were dropped because this listener fell behind", count));
  };
  options.on_breaker = [&tripped](const BreakerInfo& breaker) {
    tripped = breaker.state != BreakerState::closed;
    const std::string& circuit = breaker.settings.circuit;
    note(fmt::format(
        "{} is {}{}", circuit.empty() ? "the breaker" : "circuit " + circuit,
        breaker.state == BreakerState::half_open ? "half open" : to_string(breaker.state),
        breaker.transitions.empty() ? "" : ": " + breaker.transitions.back().cause));
  };
  return options;
}

void note_failure(const std::string& what, const Outcome& outcome) {
  note(fmt::format("{}: {}, so it is {}", what, outcome.error.text,
                   outcome.action == Outcome::Action::reject ? "dead-lettered" : "nacked"));
}

bool is_given_up(const Delivery& delivery) {
  return delivery.stop_token().stop_requested();
}

void send_reply(Lease& lease, Outcome outcome) {
  if (lease.delivery().reply_to().empty()) {
    note(fmt::format("message {} has no reply_to, so it is acked with no reply",
                     lease.delivery().id()));
  }
  if (const Result<> sent = lease.settle_and_wait(std::move(outcome)); !sent) {
    note("a reply failed: " + sent.error().message);
  }
}

void handle_by_command(Intake& intake, const Sub& command, Lease lease) {
  const Delivery& delivery = lease.delivery();
  Result<Outcome> outcome =
      (command.replies ? run_for_reply : run_command)(*command.exec, delivery);
  if (!outcome) {
    intake.stop(fail(outcome.error()));
    lease.settle(release());
  } else if (outcome->action == Outcome::Action::ack && command.replies) {
    send_reply(lease, std::move(*outcome));
  } else {
    if (outcome->action != Outcome::Action::ack && !is_given_up(delivery)) {
      note_failure(fmt::format("message {}, attempt {}", delivery.id(), delivery.attempt()),
                   *outcome);
    }
    lease.settle(std::move(*outcome));
  }
  intake.finish(1);
}

Handled handle_by_command(Intake& intake, const Sub& command, const Portion& batch, bool json) {
  Result<Outcome> outcome =
      run_for_batch(*command.exec, batch, command.options.batch.by_group, json);
  if (!outcome) {
    intake.stop(fail(outcome.error()));
    return {};
  }
  if (outcome->action != Outcome::Action::ack) {
    // The command was ended for one message's sake, which the others must not pay for.
    if (std::ranges::any_of(batch.messages, is_given_up)) {
      return {};
    }
    note_failure(fmt::format("the batch of {} from message {}", batch.messages.size(),
                             batch.messages.front().id()),
                 *outcome);
  }
  return {batch.messages.size(), std::move(*outcome)};
}

Result<> open_intake(Intake& intake, Printer& printer, Connection& connection, const Sub& command,
                     const SubscribeOptions& options) {
  if (command.in_batches()) {
    return intake.open(connection.client, command.source, options, [&](const Portion& batch) {
      return command.exec ? handle_by_command(intake, command, batch, connection.json)
                          : printer.print_batch(batch);
    });
  }
  return intake.open(connection.client, command.source, options, [&](Lease lease) {
    if (command.exec) {
      handle_by_command(intake, command, std::move(lease));
    } else {
      printer.add(std::move(lease));
    }
  });
}

}  // namespace

Result<> execute(Connection& connection, const Sub& command) {
  const auto queue = find_queue_or_topic(connection.client, command.source);
  if (!queue) {
    return fail(queue.error());
  }
  const bool is_topic = !queue->has_value();
  if (Result<> checked = check_flags(command, is_topic); !checked) {
    return checked;
  }

  // A failed write must leave time to ack what was written and to release the rest.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  // Were it inherited as ignored, commands' exit statuses would be lost.
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  StopSignal stop_signal;
  std::atomic<bool> tripped = false;
  Intake intake(command.count);
  Printer printer(intake, connection.json);
  const SubscribeOptions options = options_for(connection, command, tripped);
  if (Result<> opened = open_intake(intake, printer, connection, command, options); !opened) {
    return opened;
  }
  if (is_topic) {
    note(fmt::format("listening to {}", command.source));
  } else if ((*queue)->paused) {
    note(fmt::format("{} is paused until `weir queue resume {}`", command.source,
                     in_namespace(connection, command.source)));
  }

  const Duration tick(command.count || command.drain ? 10 : 100);
  Ending ending(connection, command, is_topic);
  Progress progress("received", !command.exec && output_is_file());
  for (auto counts = intake.counts(); counts.open || counts.unfinished > 0;
       counts = intake.counts()) {
    progress.update(counts.admitted);
    if (counts.open) {
      if (const Result<bool> reached = ending.reached(counts, tripped); !reached || *reached) {
        intake.stop(reached ? Result<>() : fail(reached.error()));
        continue;
      }
    }
    if (stop_signal.comes_within(tick)) {
      intake.stop();
      printer.hurry();
    }
  }
  return intake.close();
}

}  // namespace weir::cli
