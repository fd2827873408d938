#include "client/cli/output.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>

#include "client/cli/report.h"
#include "proto/wire/text.h"

namespace weir::cli {
namespace {

mode_t output_mode() {
  static const mode_t mode = [] {
    struct stat status{};
    fstat(STDOUT_FILENO, &status);
    return status.st_mode;
  }();
  return mode;
}

/// The controls that JSON leaves alone get JSON's own escape, so that escaped JSON is still JSON.
void append_escaped(std::string& text, std::string_view line) {
  const bool is_text = wire::is_utf8(line);
  for (std::size_t at = 0; at < line.size(); ++at) {
    const auto byte = static_cast<unsigned char>(line[at]);
    if (const std::size_t named = std::string_view("\n\r\t").find(line[at]);
        named != std::string_view::npos) {
      text += {'\\', "nrt"[named]};
    } else if (byte < 0x20 || (byte >= 0x80 && !is_text)) {
      text += fmt::format("\\x{:02x}", byte);
    } else if (byte == 0x7f) {
      text += "\\u007f";
    } else if (byte == 0xc2 && static_cast<unsigned char>(line[at + 1]) < 0xa0) {
      text += fmt::format("\\u{:04x}", static_cast<unsigned char>(line[++at]));
    } else {
      text += line[at];
    }
  }
}

}  // namespace

bool output_is_file() {
  return S_ISREG(output_mode());
}

bool output_is_pipe() {
  // Some shells make their pipes of sockets.
  return S_ISFIFO(output_mode()) || S_ISSOCK(output_mode());
}

bool output_is_terminal() {
  static const bool terminal = isatty(STDOUT_FILENO) != 0;
  return terminal;
}

std::size_t output_block_bytes() {
  return output_is_pipe() || output_is_terminal() ? PIPE_BUF : 256 * 1024;
}

void append_line(std::string& text, std::string_view line) {
  if (output_is_terminal()) {
    append_escaped(text, line);
  } else {
    text += line;
  }
  text += '\n';
}

std::string verbatim(std::string_view bytes) {
  if (!output_is_terminal()) {
    return std::string(bytes);
  }
  std::string text;
  append_line(text, without_line_end(bytes));
  return text;
}

std::string_view without_line_end(std::string_view bytes) {
  return bytes.substr(0, bytes.size() - (bytes.ends_with('\n') ? 1 : 0));
}

Written write_output(std::string_view text, const std::atomic<bool>& give_up) {
  constexpr int stall_milliseconds = 500;
  std::size_t written = 0;
  while (written < text.size()) {
    pollfd output{.fd = STDOUT_FILENO, .events = POLLOUT};
    if (!output_is_file() && poll(&output, 1, stall_milliseconds) <= 0) {
      if (give_up) {
        break;
      }
      continue;
    }
    const std::string_view block = text.substr(written, output_block_bytes());
    const ssize_t count = write(STDOUT_FILENO, block.data(), block.size());
    if (count >= 0) {
      written += static_cast<std::size_t>(count);
    } else if (errno != EINTR && errno != EAGAIN) {
      return {written, fail_to("write to standard output", errno)};
    }
  }
  return {written, {}};
}

Result<> print(std::string_view text) {
  return write_output(text, false).result;
}

}  // namespace weir::cli
