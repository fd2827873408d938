#include "client/cli/input.h"

#include <poll.h>
#include <unistd.h>

#include <cerrno>

#include "client/cli/report.h"

namespace weir::cli {

Input::Input(std::size_t max_bytes, const std::atomic<bool>& stop)
    : max_bytes_(max_bytes), stop_(stop), block_(256 * 1024) {}

Result<Input::Found> Input::read_line(std::string& body) {
  body.clear();
  std::size_t length = 0;
  bool complete = false;
  while (!complete && !ended_ && !stop_) {
    if (unread_.empty()) {
      if (const Result<> refilled = refill(); !refilled) {
        return fail(refilled.error());
      }
    }
    const std::string_view piece = unread_.substr(0, unread_.find('\n'));
    complete = piece.size() < unread_.size();
    unread_.remove_prefix(piece.size() + (complete ? 1 : 0));
    length += piece.size();
    if (length <= max_bytes_) {
      body += piece;
    }
  }
  if (stop_ || (!complete && length == 0)) {
    return Found::end;
  }
  return length <= max_bytes_ ? Found::body : Found::too_long;
}

Result<Input::Found> Input::read_all(std::string& body) {
  body.clear();
  while (!ended_) {
    if (const Result<> refilled = refill(); !refilled) {
      return fail(refilled.error());
    }
    if (body.size() + unread_.size() > max_bytes_) {
      return Found::too_long;
    }
    body += unread_;
  }
  return stop_ ? Found::end : Found::body;
}

Result<> Input::refill() {
  constexpr int stop_check_milliseconds = 100;
  while (!stop_) {
    pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
    if (poll(&input, 1, stop_check_milliseconds) <= 0) {
      continue;
    }
    const ssize_t count = read(STDIN_FILENO, block_.data(), block_.size());
    if (count > 0) {
      unread_ = {block_.data(), static_cast<std::size_t>(count)};
      return {};
    }
    if (count == 0) {
      break;
    }
    if (errno != EINTR && errno != EAGAIN) {
      return fail_to("read standard input", errno);
    }
  }
  unread_ = {};
  ended_ = true;
  return {};
}

Result<std::string> given_or_input(const std::optional<std::string>& given, std::size_t max_bytes,
                                   const Error& if_too_long) {
  if (given) {
    return *given;
  }
  const std::atomic<bool> never = false;
  std::string bytes;
  const Result<Input::Found> found = Input(max_bytes, never).read_all(bytes);
  if (!found || *found == Input::Found::too_long) {
    return fail(found ? if_too_long : found.error());
  }
  return bytes;
}

}  // namespace weir::cli
