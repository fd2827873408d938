#include "client/cli/exec.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <sysexits.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <condition_variable>
#include <csignal>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <stop_token>
#include <thread>
#include <vector>

#include "client/cli/offspring.h"
#include "client/cli/output.h"
#include "client/cli/render.h"
#include "client/cli/report.h"
#include "client/cli/values.h"
#include "proto/wire/limits.h"
#include "proto/wire/text.h"

namespace weir::cli {
namespace {

constexpr std::string_view message_prefix = "WEIR_MESSAGE_";
constexpr std::string_view batch_prefix = "WEIR_BATCH_";

/// By name, without the prefix.
using Variables = std::map<std::string, std::string>;

/// What one run of the command is given.
struct Task {
  std::span<const Delivery> messages;
  std::string_view input;
  std::string_view prefix;
  Variables variables;
};

Variables metadata_of(const Delivery& delivery) {
  const Headers headers = delivery.headers();
  Variables metadata{
      {"ID", std::string(delivery.id())},
      {"ATTEMPT", std::to_string(delivery.attempt())},
      {"PUBLISH_TIME", format_time(delivery.publish_time())},
      {"ROUTING_KEY", std::string(delivery.routing_key())},
      {"CONTENT_TYPE", std::string(delivery.content_type())},
      {"REPLY_TO", std::string(delivery.reply_to())},
      {"CORRELATION_ID", std::string(delivery.correlation_id())},
      {"GROUP", std::string(delivery.message_group())},
      {"DEDUP_ID", std::string(delivery.dedup_id())},
      {"PRIORITY", std::to_string(delivery.priority())},
      {"HEADERS", format_headers(headers)},
  };
  for (const auto& [name, value] : headers) {
    std::string variable = "HEADER_";
    for (const char letter : name) {
      variable += absl::ascii_isalnum(letter) ? absl::ascii_toupper(letter) : '_';
    }
    metadata.emplace(variable, value);
  }
  return metadata;
}

Task task_for(const Delivery& delivery) {
  return {{&delivery, 1}, delivery.body(), message_prefix, metadata_of(delivery)};
}

std::vector<std::string> environment_for(const Task& task) {
  // Linux refuses to start a program with a longer one.
  constexpr std::size_t max_variable_bytes = (128 * 1024) - 1;
  std::vector<std::string> environment;
  for (char** inherited = environ; *inherited != nullptr; ++inherited) {
    if (const std::string_view variable = *inherited;
        !variable.starts_with(message_prefix) && !variable.starts_with(batch_prefix)) {
      environment.emplace_back(*inherited);
    }
  }
  for (const auto& [name, value] : task.variables) {
    std::string variable = fmt::format("{}{}={}", task.prefix, name, value);
    if (variable.size() <= max_variable_bytes && variable.find('\0') == std::string::npos) {
      environment.push_back(std::move(variable));
    }
  }
  return environment;
}

std::vector<char*> null_terminated(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& string : strings) {
    pointers.push_back(string.data());
  }
  pointers.push_back(nullptr);
  return pointers;
}

Result<pid_t> spawn(const std::string& command, const Task& task, int output) {
  // Unlike a pipe, a file in memory takes the whole body whether or not the command reads it.
  const int body_file = memfd_create("weir-message", MFD_CLOEXEC);
  if (body_file < 0) {
    return fail_to("hold a message for the command", errno);
  }
  const absl::Cleanup close_body_file = [&] { close(body_file); };
  const std::string_view body = task.input;
  for (std::size_t written = 0; written < body.size();) {
    const ssize_t count =
        pwrite(body_file, &body[written], body.size() - written, static_cast<off_t>(written));
    if (count < 0) {
      return fail_to("hold a message for the command", errno);
    }
    written += static_cast<std::size_t>(count);
  }

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const absl::Cleanup destroy_actions = [&] { posix_spawn_file_actions_destroy(&actions); };
  posix_spawn_file_actions_adddup2(&actions, body_file, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);

  // An ignored signal stays ignored in a child, and `sub` ignores these.
  sigset_t ignored;
  sigemptyset(&ignored);
  sigaddset(&ignored, SIGPIPE);
  sigaddset(&ignored, SIGXFSZ);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  const absl::Cleanup destroy_attributes = [&] { posix_spawnattr_destroy(&attributes); };
  posix_spawnattr_setsigdefault(&attributes, &ignored);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);

  // A terminal sends Ctrl-C to the command too, whose message would then pay for the interruption.
  std::vector<std::string> arguments{"sh", "-c", "trap '' INT; " + command};
  std::vector<std::string> environment = environment_for(task);
  pid_t child = 0;
  const int error =
      posix_spawn(&child, "/bin/sh", &actions, &attributes, null_terminated(arguments).data(),
                  null_terminated(environment).data());
  if (error != 0) {
    return fail_to("start /bin/sh", error);
  }
  return child;
}

/// Asks first, and then insists unless it has `ended`.
void end_command(const std::stop_token& ended, pid_t child) {
  constexpr std::chrono::seconds patience{10};
  signal_with_offspring(child, SIGTERM);
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, ended, patience, [] { return false; });
  if (!ended.stop_requested()) {
    signal_with_offspring(child, SIGKILL);
  }
}

Result<Outcome> outcome_of(const std::string& command, int wait_status) {
  constexpr int not_executable = 126;
  constexpr int not_found = 127;
  if (WIFSIGNALED(wait_status)) {
    return nack(fmt::format("signal-{}", WTERMSIG(wait_status)),
                fmt::format("the command was killed by signal {}", WTERMSIG(wait_status)));
  }
  const int status = WEXITSTATUS(wait_status);
  if (status == 0) {
    return ack();
  }
  if (status == not_executable || status == not_found) {
    return fail(fmt::format("{} could not be run (exit status {}), so what it was given went back",
                            wire::quote(command), status));
  }
  const std::string type = fmt::format("exit-{}", status);
  const std::string text = fmt::format("the command ended with exit status {}", status);
  return status == EX_DATAERR ? reject(text, type) : nack(type, text);
}

/// Gives its wait status. It is ended if any of the messages must be given up, before or during
/// `meanwhile`.
Result<int> await_command(
    pid_t child, std::span<const Delivery> messages,
    const std::function<void()>& meanwhile = [] {}) {
  // The child is not reaped until it can no longer be signalled, or its id might be another's.
  {
    std::jthread ending;
    std::once_flag once;
    const auto end = [&] {
      std::call_once(once, [&] { ending = std::jthread(end_command, child); });
    };
    std::deque<std::stop_callback<std::function<void()>>> on_stop;
    for (const Delivery& message : messages) {
      on_stop.emplace_back(message.stop_token(), end);
    }
    meanwhile();
    for (siginfo_t ended{}; waitid(P_PID, child, &ended, WEXITED | WNOWAIT) < 0;) {
      if (errno != EINTR) {
        return fail_to("wait for the command", errno);
      }
    }
  }
  int wait_status = 0;
  waitpid(child, &wait_status, 0);
  return wait_status;
}

Result<Outcome> run_task(const std::string& command, const Task& task) {
  const Result<pid_t> child = spawn(command, task, STDOUT_FILENO);
  if (!child) {
    return fail(child.error());
  }
  const Result<int> status = await_command(*child, task.messages);
  return status ? outcome_of(command, *status) : fail(status.error());
}

/// Reads to the end, unless it is told to stop or there is more than any message can hold. Returns
/// whether it got there.
bool read_reply(int pipe, const std::stop_token& stop, std::string& reply) {
  constexpr int stop_check_milliseconds = 100;
  std::array<char, std::size_t{16} * 1024> block{};
  while (!stop.stop_requested() && reply.size() <= wire::largest_message_bytes) {
    pollfd input{.fd = pipe, .events = POLLIN};
    if (poll(&input, 1, stop_check_milliseconds) <= 0) {
      continue;
    }
    const ssize_t count = read(pipe, block.data(), block.size());
    if (count > 0) {
      reply.append(block.data(), static_cast<std::size_t>(count));
    } else if (count == 0 || errno != EINTR) {
      return count == 0;
    }
  }
  return false;
}

Result<std::string> lines_for(const Portion& batch, bool json) {
  std::string lines;
  for (std::size_t index = 0; index < batch.messages.size(); ++index) {
    const Delivery& message = batch.messages[index];
    if (json) {
      lines += format_in_batch(batch, index);
    } else if (const std::string_view body = without_line_end(message.body());
               body.find('\n') == std::string_view::npos) {
      lines += body;
    } else {
      return fail(fmt::format(
          "message {} has several lines, which the command would take for several messages, so "
          "its batch went back; add --json to give the command an object per line",
          message.id()));
    }
    lines += '\n';
  }
  return lines;
}

}  // namespace

Result<Outcome> run_command(const std::string& command, const Delivery& delivery) {
  return run_task(command, task_for(delivery));
}

Result<Outcome> run_for_reply(const std::string& command, const Delivery& request) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) < 0) {
    return fail_to("make a pipe for the reply", errno);
  }
  const Task task = task_for(request);
  const Result<pid_t> child = spawn(command, task, ends[1]);
  close(ends[1]);
  if (!child) {
    close(ends[0]);
    return fail(child.error());
  }
  Message reply;
  bool whole = false;
  const Result<int> status = await_command(*child, task.messages, [&] {
    whole = read_reply(ends[0], request.stop_token(), reply.body);
    close(ends[0]);
  });
  if (!status) {
    return fail(status.error());
  }
  if (reply.body.size() > wire::largest_message_bytes) {
    return nack(too_large_reason, "the command printed more than any message can hold");
  }
  Result<Outcome> outcome = outcome_of(command, *status);
  if (!outcome || outcome->action != Outcome::Action::ack) {
    return outcome;
  }
  return whole ? ack().and_reply(request, std::move(reply))
               : nack("cut-short", "the command's output was not read to its end");
}

Result<Outcome> run_for_batch(const std::string& command, const Portion& batch, bool by_group,
                              bool json) {
  const Result<std::string> lines = lines_for(batch, json);
  if (!lines) {
    return fail(lines.error());
  }
  return run_task(
      command, {batch.messages,
                *lines,
                batch_prefix,
                {{"SIZE", std::to_string(batch.messages.size())},
                 {"PARTIAL", batch.partial ? "true" : "false"},
                 {"GROUP", std::string(by_group ? batch.messages.front().message_group() : "")}}});
}

}  // namespace weir::cli
