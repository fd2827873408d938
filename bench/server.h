#pragma once

#include <sys/types.h>

#include <atomic>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "bench/clock.h"

namespace weir::bench {

struct Launch {
  std::filesystem::path program;
  std::vector<std::string> arguments{};
  /// NAME=VALUE, over this process's own.
  std::vector<std::string> environment{};
  /// Its working folder, which also gets its output.
  std::filesystem::path folder;
  /// What it prints once it serves.
  std::string ready_text;
};

/// A child process. It is killed with this object, and by the kernel when the thread that started
/// it ends, so it never outlives the benchmark. Start it from the main thread.
class Server {
 public:
  /// Returns once it serves, or throws with its last words.
  explicit Server(Launch launch);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  /// Any thread may call.
  void signal(int number) const;
  /// As by `kill -9`, and waits.
  void kill();
  void start();

  [[nodiscard]] const std::filesystem::path& folder() const { return launch_.folder; }
  /// The first version number that it printed after `label`.
  [[nodiscard]] std::string version_after(std::string_view label) const;
  /// The end of its output, on one line.
  [[nodiscard]] std::string last_words() const;
  [[nodiscard]] bool running() const;
  [[nodiscard]] Seconds cpu_time() const;
  [[nodiscard]] double peak_resident_mb() const;
  void reset_peak_resident() const;

 private:
  [[nodiscard]] std::filesystem::path output_path() const;
  void spawn();

  Launch launch_;
  std::atomic<pid_t> pid_ = 0;
};

}  // namespace weir::bench
