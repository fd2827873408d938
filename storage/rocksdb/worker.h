#pragma once

#include <pthread.h>

#include <condition_variable>
#include <functional>
#include <mutex>
#include <span>
#include <thread>
#include <utility>
#include <vector>

namespace weir::storage::rocks {

/// A thread that takes, in order, all the jobs that have gathered since it last looked.
template <typename Job>
class Worker {
 public:
  using Handler = std::function<void(std::span<Job>)>;

  Worker(const char* name, Handler handler)
      : handler_(std::move(handler)), thread_([this] { run(); }) {
    pthread_setname_np(thread_.native_handle(), name);
  }

  /// First finishes the jobs that it has.
  ~Worker() {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    changed_.notify_one();
    thread_.join();
  }

  void post(Job job) {
    {
      const std::lock_guard lock(mutex_);
      waiting_.push_back(std::move(job));
    }
    changed_.notify_one();
  }

 private:
  void run() {
    for (std::vector<Job> jobs; take(jobs); jobs.clear()) {
      handler_(jobs);
    }
  }

  bool take(std::vector<Job>& jobs) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return stopping_ || !waiting_.empty(); });
    jobs.swap(waiting_);
    return !jobs.empty();
  }

  Handler handler_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Job> waiting_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace weir::storage::rocks
