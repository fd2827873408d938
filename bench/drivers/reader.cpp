#include "bench/drivers/reader.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <utility>

namespace weir::bench {

Reader::Reader(Watchdog& watchdog, std::function<void(const Reader&)> read)
    : stop_event_(eventfd(0, EFD_CLOEXEC)),
      thread_([this, &watchdog, read = std::move(read)] { watchdog.guard([&] { read(*this); }); }) {
}

Reader::~Reader() {
  stop();
  close(stop_event_);
}

bool Reader::wait_for(int socket) const {
  std::array<pollfd, 2> events = {{{socket, POLLIN}, {stop_event_, POLLIN}}};
  while (poll(events.data(), events.size(), -1) < 0 && errno == EINTR) {
  }
  return events[0].revents != 0;
}

void Reader::stop() {
  if (thread_.joinable()) {
    eventfd_write(stop_event_, 1);
    thread_.join();
  }
}

}  // namespace weir::bench
