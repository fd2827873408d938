#pragma once

#include <functional>
#include <thread>

#include "bench/watchdog.h"

namespace weir::bench {

/// The thread of a consumer whose library has none. It sleeps without a timer and stops at once, so
/// it neither keeps an idle broker warm nor adds to the time measured.
class Reader {
 public:
  /// `read` should return once `wait_for` is false.
  Reader(Watchdog& watchdog, std::function<void(const Reader&)> read);
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader();

  /// Waits until `socket` can be read. False if told to stop first.
  [[nodiscard]] bool wait_for(int socket) const;
  /// Returns once `read` has.
  void stop();

 private:
  int stop_event_;
  std::thread thread_;
};

}  // namespace weir::bench
