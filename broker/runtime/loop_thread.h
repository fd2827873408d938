#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "broker/runtime/loop.h"

namespace weir::runtime {

/// A loop with a thread of its own.
class LoopThread {
 public:
  explicit LoopThread(const Clock& clock);
  ~LoopThread() { join(); }

  [[nodiscard]] Loop& loop() { return loop_; }

  /// Ends the thread. Tasks may still be posted, but do not run.
  void join();

 private:
  void ring();
  void run();

  Loop loop_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool rung_ = false;
  bool ending_ = false;
  std::thread thread_;
};

}  // namespace weir::runtime
