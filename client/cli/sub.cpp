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
    options.prefetch = file_prefetch;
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
      note(error.code == Code::unavailable
               ? "reconnecting, since " + error.message.substr(0, error.message.find(';'))
               : error.message);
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

void handle_by_command(Intake& intake, const std::string& command, Lease lease) {
  const Result<Outcome> outcome = run_command(command, lease.delivery());
  if (!outcome) {
    intake.stop(fail(outcome.error()));
  } else if (outcome->action != Outcome::Action::ack &&
             !lease.delivery().stop_token().stop_requested()) {
    note(fmt::format("message {}, attempt {}: {}, so it is {}", lease.delivery().id(),
                     lease.delivery().attempt(), outcome->error.text,
                     outcome->action == Outcome::Action::reject ? "dead-lettered" : "nacked"));
  }
  lease.settle(outcome.value_or(release()));
  intake.finish(1);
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
  const auto handle = [&](Lease lease) {
    if (command.exec) {
      handle_by_command(intake, *command.exec, std::move(lease));
    } else {
      printer.add(std::move(lease));
    }
  };
  const SubscribeOptions options = options_for(connection, command, tripped);
  if (Result<> opened = intake.open(connection.client, command.source, options, handle); !opened) {
    return opened;
  }
  if (is_topic) {
    note(fmt::format("listening to {}", command.source));
  } else if ((*queue)->paused) {
    note(fmt::format("{} is paused until `weir queue resume {}`", command.source,
                     in_namespace(connection, command.source)));
  }

  const Duration tick(command.count || command.drain ? 10 : 100);
  Ending ending(connection, command);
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
