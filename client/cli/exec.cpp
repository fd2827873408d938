#include "client/cli/exec.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <sysexits.h>
#include <unistd.h>

#include <cerrno>
#include <condition_variable>
#include <csignal>
#include <map>
#include <mutex>
#include <stop_token>
#include <thread>
#include <vector>

#include "client/cli/offspring.h"
#include "client/cli/render.h"
#include "client/cli/report.h"
#include "client/cli/values.h"
#include "proto/wire/text.h"

namespace weir::cli {
namespace {

constexpr std::string_view variable_prefix = "WEIR_MESSAGE_";

/// By name, without the prefix.
std::map<std::string, std::string> metadata_of(const Delivery& delivery) {
  const Headers headers = delivery.headers();
  std::map<std::string, std::string> metadata{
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

std::vector<std::string> environment_for(const Delivery& delivery) {
  // Linux refuses to start a program with a longer one.
  constexpr std::size_t max_variable_bytes = (128 * 1024) - 1;
  std::vector<std::string> environment;
  for (char** inherited = environ; *inherited != nullptr; ++inherited) {
    if (!std::string_view(*inherited).starts_with(variable_prefix)) {
      environment.emplace_back(*inherited);
    }
  }
  for (const auto& [name, value] : metadata_of(delivery)) {
    std::string variable = fmt::format("{}{}={}", variable_prefix, name, value);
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

Result<pid_t> spawn(const std::string& command, const Delivery& delivery) {
  // Unlike a pipe, a file in memory takes the whole body whether or not the command reads it.
  const int body_file = memfd_create("weir-message", MFD_CLOEXEC);
  if (body_file < 0) {
    return fail_to("hold a message for the command", errno);
  }
  const absl::Cleanup close_body_file = [&] { close(body_file); };
  const std::string_view body = delivery.body();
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
  std::vector<std::string> environment = environment_for(delivery);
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
    return fail(fmt::format("{} could not be run (exit status {}), so its message went back",
                            wire::quote(command), status));
  }
  const std::string type = fmt::format("exit-{}", status);
  const std::string text = fmt::format("the command ended with exit status {}", status);
  return status == EX_DATAERR ? reject(text, type) : nack(type, text);
}

}  // namespace

Result<Outcome> run_command(const std::string& command, const Delivery& delivery) {
  const Result<pid_t> child = spawn(command, delivery);
  if (!child) {
    return fail(child.error());
  }
  // The child is not reaped until it can no longer be signalled, or its id might be another's.
  {
    std::jthread ending;
    const std::stop_callback on_stop(delivery.stop_token(),
                                     [&] { ending = std::jthread(end_command, *child); });
    for (siginfo_t ended{}; waitid(P_PID, *child, &ended, WEXITED | WNOWAIT) < 0;) {
      if (errno != EINTR) {
        return fail_to("wait for the command", errno);
      }
    }
  }
  int wait_status = 0;
  waitpid(*child, &wait_status, 0);
  return outcome_of(command, wait_status);
}

}  // namespace weir::cli
