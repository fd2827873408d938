#pragma once

#include <sys/types.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "tests/support/scratch.h"

namespace weir::test {

struct Finished {
  /// The exit status, or 128 plus the signal.
  int status = 0;
  std::string out;
  std::string err;
};

/// A bash command line, with `pipefail` and with the built programs first on its PATH. Start it
/// with `exec` if a signal should reach the program itself. It is killed, with all that it started,
/// when this object goes, and by itself when the thread that started it ends.
class Process {
 public:
  explicit Process(const std::string& command, std::string_view input = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  void signal(int number) const;
  [[nodiscard]] bool running();
  /// Throws if it has not ended within `patience`.
  Finished wait();

  /// What it has written so far.
  [[nodiscard]] std::string out() const;
  [[nodiscard]] std::string err() const;
  [[nodiscard]] std::size_t peak_resident_bytes() const;

 private:
  std::string command_;
  Scratch scratch_;
  pid_t pid_ = 0;
  std::optional<int> status_;
};

/// Runs a command line to its end.
inline Finished run(const std::string& command, std::string_view input = {}) {
  return Process(command, input).wait();
}

}  // namespace weir::test
