#include "tests/support/process.h"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <stdexcept>
#include <system_error>

#include "tests/support/eventually.h"

namespace weir::test {

Process::Process(const std::string& command, std::string_view input) : command_(command) {
  write_file(scratch_ / "in", input);
  const std::string script =
      fmt::format("exec <'{0}/in' >'{0}/out' 2>'{0}/err'; PATH='{1}':$PATH; set -o pipefail\n{2}",
                  scratch_.path().string(), WEIR_BIN_DIR, command);
  pid_ = fork();
  if (pid_ < 0) {
    throw std::system_error(errno, std::generic_category(), "fork");
  }
  if (pid_ == 0) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    static_cast<void>(std::signal(SIGPIPE, SIG_DFL));
    closefrom(STDERR_FILENO + 1);
    execl("/bin/bash", "bash", "-c", script.c_str(), nullptr);
    _exit(127);
  }
  setpgid(pid_, pid_);
}

Process::~Process() {
  if (!status_) {
    kill(-pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }
}

void Process::signal(int number) const {
  if (!status_) {
    kill(pid_, number);
  }
}

bool Process::running() {
  int status = 0;
  if (!status_ && waitpid(pid_, &status, WNOHANG) == pid_) {
    status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return !status_;
}

Finished Process::wait() {
  if (!eventually([&] { return !running(); })) {
    throw std::runtime_error(fmt::format("`{}` did not end. It said: {}", command_, err()));
  }
  return {*status_, out(), err()};
}

std::string Process::out() const {
  return read_file(scratch_ / "out");
}

std::string Process::err() const {
  return read_file(scratch_ / "err");
}

std::size_t Process::peak_resident_bytes() const {
  constexpr std::string_view label = "VmHWM:";
  const std::string status = read_file(fmt::format("/proc/{}/status", pid_));
  return std::stoul(status.substr(status.find(label) + label.size())) * 1024;
}

}  // namespace weir::test
