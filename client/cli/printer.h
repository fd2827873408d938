#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "client/cli/intake.h"

namespace weir::cli {

/// Prints messages and acks each once its last byte is written. It has its own thread, so a lone
/// message goes out at once, and those that come during a write share the next.
class Printer {
 public:
  /// If the output fails, it stops `intake` and releases all that it has not written.
  Printer(Intake& intake, bool json);

  void add(Lease lease);
  /// Prints on the caller's thread. For one thread at a time, and never beside `add`.
  Handled print_batch(const Portion& batch);

  /// From now on a reader that stalls is not waited for.
  void hurry() { hurried_ = true; }

 private:
  void run(const std::stop_token& stop);
  /// Prints as many of the messages from `first` to `end` as fit in one write, and at least one.
  /// `append` adds one to `block_`. Returns the first that is not written whole.
  template <typename Append>
  std::size_t print_block(std::size_t first, std::size_t end, const Append& append);

  Intake& intake_;
  const bool json_;
  std::atomic<bool> hurried_ = false;

  std::mutex mutex_;
  std::condition_variable_any added_;
  std::vector<Lease> waiting_;

  // Only the thread that prints uses these.
  bool given_up_ = false;
  std::string block_;
  std::vector<std::size_t> line_ends_;

  std::jthread thread_;
};

}  // namespace weir::cli
