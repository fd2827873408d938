#include "bench/server.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <stdexcept>
#include <system_error>
#include <thread>
#include <utility>

#include "bench/machine.h"

namespace weir::bench {

using namespace std::chrono_literals;

Server::Server(Launch launch) : launch_(std::move(launch)) {
  start();
}

Server::~Server() {
  kill();
}

void Server::spawn() {
  std::vector<std::string> words = {"env"};
  words.insert(words.end(), launch_.environment.begin(), launch_.environment.end());
  words.push_back(launch_.program);
  words.insert(words.end(), launch_.arguments.begin(), launch_.arguments.end());
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });

  const int output = open(output_path().c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  const pid_t parent = getpid();
  const pid_t child = output < 0 ? -1 : fork();
  if (child < 0) {
    throw std::system_error(errno, std::generic_category(), launch_.program);
  }
  if (child == 0) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    closefrom(STDERR_FILENO + 1);
    if (getppid() == parent && chdir(launch_.folder.c_str()) == 0) {
      execv("/usr/bin/env", pointers.data());
    }
    _exit(127);
  }
  setpgid(child, child);
  close(output);
  pid_ = child;
}

void Server::start() {
  spawn();
  const auto deadline = Clock::now() + 3 * patience;
  const auto ready = [&] {
    return read_file(output_path()).find(launch_.ready_text) != std::string::npos;
  };
  while (!ready() && running() && Clock::now() < deadline) {
    std::this_thread::sleep_for(5ms);
  }
  if (!ready()) {
    kill();
    throw std::runtime_error(
        fmt::format("{} did not start: {}", launch_.program.filename().string(), last_words()));
  }
}

void Server::signal(int number) const {
  if (const pid_t pid = pid_; pid != 0) {
    killpg(pid, number);
  }
}

void Server::kill() {
  signal(SIGKILL);
  if (const pid_t pid = pid_.exchange(0); pid != 0) {
    waitpid(pid, nullptr, 0);
  }
}

bool Server::running() const {
  // Not reaping it keeps its id from passing to another process.
  siginfo_t ended{};
  return waitid(P_PID, pid_, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && ended.si_pid == 0;
}

std::filesystem::path Server::output_path() const {
  return launch_.folder / (launch_.program.filename() += ".log");
}

std::string Server::version_after(std::string_view label) const {
  const std::string text = text_after(read_file(output_path()), label);
  return text.substr(0, text.find_first_not_of("0123456789."));
}

std::string Server::last_words() const {
  constexpr std::size_t most_bytes = 400;
  std::string words = read_file(output_path());
  words.erase(0, words.size() - std::min(words.size(), most_bytes));
  std::ranges::replace(words, '\n', ' ');
  return words;
}

Seconds Server::cpu_time() const {
  return bench::cpu_time(pid_);
}

double Server::peak_resident_mb() const {
  const std::string status = read_file(fmt::format("/proc/{}/status", pid_.load()));
  return std::stod(text_after(status, "VmHWM")) * 1024 / 1e6;
}

void Server::reset_peak_resident() const {
  std::ofstream(fmt::format("/proc/{}/clear_refs", pid_.load())) << "5";
}

}  // namespace weir::bench
