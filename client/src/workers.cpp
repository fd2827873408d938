#include "client/src/workers.h"

#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace weir::detail {

/// Each thread shares this, so one that is left behind has all that it needs.
struct Workers::Pool : std::enable_shared_from_this<Pool> {
  explicit Pool(std::size_t limit) : max_threads(limit) {}

  /// Needs `mutex`.
  void grow_to(std::size_t wanted) {
    if (threads.size() < std::min(wanted, max_threads)) {
      threads.emplace_back([pool = shared_from_this()] { pool->context.run(); });
    }
  }

  void run(std::function<void()>& task) {
    if (!stopped) {
      task();
    }
    task = nullptr;
    const std::lock_guard lock(mutex);
    if (--unfinished == 0) {
      idle.notify_all();
    }
  }

  const std::size_t max_threads;
  asio::io_context context;
  asio::executor_work_guard<asio::io_context::executor_type> work{context.get_executor()};
  std::atomic<bool> stopped = false;
  std::mutex mutex;
  std::condition_variable idle;
  std::vector<std::thread> threads;
  std::size_t unfinished = 0;
};

Workers::Workers(std::size_t max_threads) : pool_(std::make_shared<Pool>(max_threads)) {}

Workers::~Workers() {
  stop(Clock::now());
}

void Workers::post(std::function<void()> task) {
  {
    const std::lock_guard lock(pool_->mutex);
    if (pool_->stopped) {
      return;
    }
    pool_->grow_to(++pool_->unfinished);
    // Keeps the threads from leaving before the task is queued.
    pool_->context.get_executor().on_work_started();
  }
  asio::post(pool_->context,
             [pool = pool_.get(), posted = std::move(task)]() mutable { pool->run(posted); });
  pool_->context.get_executor().on_work_finished();
}

bool Workers::is_current_thread() const {
  return pool_->context.get_executor().running_in_this_thread();
}

bool Workers::stop(Time deadline) {
  std::unique_lock lock(pool_->mutex);
  const bool finished = !is_current_thread() && pool_->idle.wait_until(lock, deadline, [&] {
    return pool_->unfinished == 0;
  });
  pool_->stopped = true;
  pool_->work.reset();
  std::vector<std::thread> threads = std::exchange(pool_->threads, {});
  lock.unlock();
  for (std::thread& thread : threads) {
    if (finished) {
      thread.join();
    } else {
      thread.detach();
    }
  }
  return finished;
}

struct Timer::State {
  explicit State(std::shared_ptr<Workers::Pool> shared)
      : pool(std::move(shared)), timer(pool->context) {}

  std::shared_ptr<Workers::Pool> pool;
  asio::steady_timer timer;
};

Timer::Timer(Workers& workers) : state_(std::make_unique<State>(workers.pool_)) {
  const std::lock_guard lock(state_->pool->mutex);
  state_->pool->grow_to(1);
}

Timer::~Timer() = default;

void Timer::call_at(Time time, std::function<void()> callback) {
  state_->timer.expires_at(time);
  state_->timer.async_wait([due = std::move(callback)](const std::error_code& cancelled) {
    if (!cancelled) {
      due();
    }
  });
}

void Timer::cancel() {
  state_->timer.cancel();
}

}  // namespace weir::detail
