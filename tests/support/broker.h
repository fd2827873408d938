#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tests/support/process.h"
#include "tests/support/scratch.h"

namespace weir::test {

/// A real `weir serve` on a scratch folder and a free loopback port.
class Broker {
 public:
  /// Returns once it serves. `flags` are added to `weir serve`, and `data` replaces the
  /// scratch folder.
  explicit Broker(std::string flags = {}, std::filesystem::path data = {});

  /// Starts it again on the same folder and port.
  void start();
  /// As by `kill -9`.
  void kill();
  /// By SIGTERM.
  Finished stop();
  void crash_and_restart();
  void freeze();
  void thaw();

  [[nodiscard]] const std::string& address() const { return address_; }
  [[nodiscard]] std::filesystem::path data() const { return data_; }
  [[nodiscard]] Process& process() { return *process_; }

  /// `command` with WEIR_SERVER naming this broker, for a `Process`.
  [[nodiscard]] std::string aimed(const std::string& command) const;
  /// Runs a command line, such as "weir pub orders hello", against this broker.
  Finished run(const std::string& command, std::string_view input = {}) const;

 private:
  std::string flags_;
  Scratch scratch_;
  std::filesystem::path data_;
  std::string address_;
  std::optional<Process> process_;
};

/// A loopback address that nothing listens on. Its port is outside the range that the kernel gives
/// to outgoing connections, so it stays free while a broker restarts.
std::string free_address();

}  // namespace weir::test
