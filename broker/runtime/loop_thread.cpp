#include "broker/runtime/loop_thread.h"

#include <pthread.h>

#include <utility>

namespace weir::runtime {

LoopThread::LoopThread(const Clock& clock)
    : loop_(clock, [this] { ring(); }), thread_([this] { run(); }) {
  pthread_setname_np(thread_.native_handle(), "weir-loop");
}

void LoopThread::join() {
  if (thread_.joinable()) {
    loop_.post([this] { ending_ = true; });
    thread_.join();
  }
}

void LoopThread::ring() {
  {
    const std::lock_guard lock(mutex_);
    rung_ = true;
  }
  changed_.notify_one();
}

void LoopThread::run() {
  for (bool idle = false; !ending_;) {
    const core::Duration longest = loop_.turn(idle);
    std::unique_lock lock(mutex_);
    if (longest > core::Duration::zero()) {
      changed_.wait_for(lock, longest, [this] { return rung_ || ending_; });
    }
    idle = !std::exchange(rung_, false);
  }
}

}  // namespace weir::runtime
