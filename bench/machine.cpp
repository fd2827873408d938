#include "bench/machine.h"

#include <fmt/core.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <sstream>
#include <stdexcept>

namespace weir::bench {
namespace {

std::string file_system_of(const std::filesystem::path& folder) {
  const std::string path = std::filesystem::canonical(folder) / "";
  std::string type = "an unknown file system";
  std::size_t longest = 0;
  std::istringstream mounts(read_file("/proc/mounts"));
  std::string device;
  std::filesystem::path point;
  std::string mounted_type;
  std::string rest;
  while (std::getline(mounts >> device >> point >> mounted_type, rest)) {
    const std::string prefix = point / "";
    if (path.starts_with(prefix) && prefix.size() >= longest) {
      longest = prefix.size();
      type = mounted_type;
    }
  }
  return type == "tmpfs" ? "tmpfs, WHICH IS NOT A DISK: syncs cost nothing (see --scratch)" : type;
}

}  // namespace

std::string read_file(const std::filesystem::path& path) {
  std::ostringstream content;
  content << std::ifstream(path).rdbuf();
  return content.str();
}

std::string text_after(std::string_view text, std::string_view label) {
  const std::size_t found = text.find(label);
  if (found == std::string_view::npos) {
    return {};
  }
  text.remove_prefix(found + label.size());
  text.remove_prefix(std::min(text.find_first_not_of(" \t:"), text.size()));
  return std::string(text.substr(0, text.find('\n')));
}

std::filesystem::path find_program(std::string_view name) {
  const char* search_path = std::getenv("PATH");
  std::istringstream folders(fmt::format("{}:/usr/sbin", search_path ? search_path : ""));
  for (std::string folder; std::getline(folders, folder, ':');) {
    const std::filesystem::path program = std::filesystem::path(folder) / name;
    if (access(program.c_str(), X_OK) == 0) {
      return std::filesystem::absolute(program);
    }
  }
  throw std::runtime_error(fmt::format("{} is not on PATH", name));
}

std::uint16_t free_port() {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const int probe = socket(AF_INET, SOCK_STREAM, 0);
  const bool bound = bind(probe, generic, size) == 0 && getsockname(probe, generic, &size) == 0;
  close(probe);
  if (!bound) {
    throw std::runtime_error("no loopback port is free");
  }
  return ntohs(address.sin_port);
}

Seconds cpu_time(pid_t process) {
  clockid_t clock{};
  timespec time{};
  if (clock_getcpuclockid(process, &clock) != 0 || clock_gettime(clock, &time) != 0) {
    throw std::runtime_error(fmt::format("process {} is gone", process));
  }
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

std::string describe_machine(const std::filesystem::path& folder) {
  utsname system{};
  uname(&system);
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof cores, &cores);
  const std::string model = text_after(read_file("/proc/cpuinfo"), "model name");
  const double memory_kib = std::stod(text_after(read_file("/proc/meminfo"), "MemTotal"));
  return fmt::format("{} cores of {}, {:.0f} GiB, {} {}, data on {}", CPU_COUNT(&cores),
                     model.empty() ? system.machine : model, memory_kib / (1 << 20), system.sysname,
                     system.release, file_system_of(folder));
}

}  // namespace weir::bench
