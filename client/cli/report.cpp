#include "client/cli/report.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <iostream>
#include <system_error>
#include <utility>

namespace weir::cli {
namespace {

constexpr std::chrono::milliseconds progress_period{500};

std::atomic<bool> progress_on_screen = false;

/// Writes over the progress line, if there is one.
void say(std::string_view text) {
  const std::string whole =
      fmt::format("{}{}", progress_on_screen.exchange(false) ? "\r\x1b[K" : "", text);
  std::fwrite(whole.data(), 1, whole.size(), stderr);
}

}  // namespace

Status status_of(const Error& error) {
  // Only a body can be wrong without the command line being so.
  if ((error.code == Code::invalid_argument && error.reason != too_large_reason) ||
      error.reason == "FEATURES_CONFLICT") {
    return Status::usage;
  }
  if (error.code == Code::not_found) {
    return Status::not_found;
  }
  // An outcome is unknown because the broker went away before it answered.
  if (error.code == Code::unavailable || error.reason == "OUTCOME_UNKNOWN") {
    return Status::unreachable;
  }
  return Status::failed;
}

Failed fail(Error error) {
  return Failed(std::move(error));
}

Failed fail(std::string message) {
  return fail(Error{.message = std::move(message)});
}

Failed fail_to(std::string_view action, int error_number) {
  return fail(fmt::format("cannot {}: {}", action, std::generic_category().message(error_number)));
}

Failed no_such_message(std::string_view queue, std::string_view id) {
  return fail(Error{Code::not_found, "MESSAGE_NOT_FOUND",
                    fmt::format("queue {} has no message {} that passes the filter", queue, id)});
}

Failed misuse(std::string message) {
  return fail(Error{.code = Code::invalid_argument, .message = std::move(message)});
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

void note(std::string_view text) {
  say(fmt::format("weir: {}\n", text));
}

void note_reconnecting(const Error& cause) {
  note("reconnecting, since " + cause.message.substr(0, cause.message.find(';')));
}

Result<> ask_before(std::string_view action) {
  if (isatty(STDIN_FILENO) == 0) {
    return misuse(fmt::format("add --yes to {}", action));
  }
  say(fmt::format("Really {}? [y/N] ", action));
  std::string answer;
  std::getline(std::cin, answer);
  answer = absl::AsciiStrToLower(absl::StripAsciiWhitespace(answer));
  if (answer != "y" && answer != "yes") {
    return fail("nothing was changed");
  }
  return {};
}

Progress::Progress(std::string label, bool wanted)
    : label_(std::move(label)),
      visible_(wanted && isatty(STDERR_FILENO) != 0),
      next_update_(std::chrono::steady_clock::now() + progress_period) {}

Progress::~Progress() {
  say("");
}

void Progress::update(std::uint64_t count) {
  if (visible_ && std::chrono::steady_clock::now() >= next_update_) {
    next_update_ = std::chrono::steady_clock::now() + progress_period;
    say(fmt::format("{} {}", count, label_));
    progress_on_screen = true;
  }
}

}  // namespace weir::cli
