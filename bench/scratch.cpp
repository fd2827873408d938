#include "bench/scratch.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <string>
#include <system_error>

namespace weir::bench {

Scratch::Scratch(const std::filesystem::path& parent) {
  std::string name = std::filesystem::absolute(parent) / "weir-bench-XXXXXX";
  std::array<int, 2> ends{};
  if (mkdtemp(name.data()) == nullptr || pipe2(ends.data(), O_CLOEXEC) != 0) {
    throw std::system_error(errno, std::generic_category(),
                            "cannot make a folder in " + parent.string());
  }
  path_ = name;
  // The janitor waits for the pipe to close. Its second try is for a server that was still dying.
  constexpr const char* script = R"(read -r _; rm -rf "$0" || { sleep 1; rm -rf "$0"; })";
  janitor_ = fork();
  if (janitor_ < 0) {
    throw std::system_error(errno, std::generic_category(), "fork");
  }
  if (janitor_ == 0) {
    setsid();
    dup2(ends[0], STDIN_FILENO);
    execl("/bin/sh", "sh", "-c", script, name.c_str(), nullptr);
    _exit(127);
  }
  close(ends[0]);
  janitor_pipe_ = ends[1];
}

Scratch::~Scratch() {
  close(janitor_pipe_);
  waitpid(janitor_, nullptr, 0);
}

void sync_file_system(const std::filesystem::path& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_CLOEXEC);
  syncfs(descriptor);
  close(descriptor);
}

void evict_from_cache(const std::filesystem::path& folder) {
  // Only clean pages can be dropped.
  sync_file_system(folder);
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    const int descriptor = open(entry.path().c_str(), O_RDONLY | O_CLOEXEC);
    posix_fadvise(descriptor, 0, 0, POSIX_FADV_DONTNEED);
    close(descriptor);
  }
}

}  // namespace weir::bench
