#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>

namespace weir::detail {

/// Bounds the unanswered frames of all of a client's publishers. While they wait their turn their
/// messages gather, so that a thousand publishers send large frames as one does. Any thread may
/// call.
class Turnstile {
 public:
  /// Whether a frame may go now. If not, `resume` is called once, when it is worth asking again.
  [[nodiscard]] bool admits(std::function<void()> resume);
  /// Counts frames that were sent, or answered if negative. It may resume any publisher, so hold
  /// the lock of none.
  void count(std::ptrdiff_t frames);

 private:
  std::mutex mutex_;
  std::ptrdiff_t unanswered_ = 0;
  std::deque<std::function<void()>> waiting_;
  bool resuming_ = false;
};

}  // namespace weir::detail
