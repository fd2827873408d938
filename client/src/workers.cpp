#include "client/src/workers.h"

#include <algorithm>
#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <future>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace weir::detail {

/// Each thread shares this, so one that is left behind has all that it needs.
struct Workers::Pool : std::enable_shared_from_this<Pool> {
  Pool(std::size_t limit, Executor users)
      : max_threads(limit),
        has_executor(users),
        executor(std::make_shared<const Executor>(std::move(users))) {}

  /// Needs `mutex`.
  void grow_to(std::size_t wanted) {
    if (threads.size() < std::min(wanted, max_threads)) {
      threads.emplace_back([pool = shared_from_this()] {
        while (!retired && pool->context.run_one() != 0) {
        }
      });
    }
  }

  /// Ends the calling thread, if there are too many.
  void retire() {
    const std::lock_guard lock(mutex);
    if (threads.size() > max_threads) {
      const auto own = std::ranges::find(threads, std::this_thread::get_id(), &std::thread::get_id);
      own->detach();
      threads.erase(own);
      retired = true;
    }
  }

  void run(std::function<void()>& task) {
    if (has_executor) {
      hand_over(task);
    } else if (!stopped) {
      task();
    }
    task = nullptr;
    const std::lock_guard lock(mutex);
    if (--unfinished == 0) {
      changed.notify_all();
    }
  }

  void hand_over(const std::function<void()>& task) {
    enum class Stage : std::uint8_t { handed, begun, over };
    const auto stage = std::make_shared<Stage>(Stage::handed);
    std::unique_lock lock(mutex);
    if (stopped) {
      return;
    }
    auto users = executor;
    lock.unlock();
    (*users)([pool = shared_from_this(), stage, &task] {
      std::unique_lock own_lock(pool->mutex);
      if (*stage != Stage::handed || pool->stopped) {
        return;
      }
      *stage = Stage::begun;
      own_lock.unlock();
      const Pool* const outer = std::exchange(current, pool.get());
      task();
      current = outer;
      own_lock.lock();
      *stage = Stage::over;
      pool->changed.notify_all();
    });
    users.reset();
    lock.lock();
    changed.wait(lock,
                 [&] { return *stage == Stage::over || (*stage == Stage::handed && stopped); });
  }

  /// The pool whose task this thread, one of the user's, is running.
  static inline thread_local const Pool* current = nullptr;

  static inline thread_local bool retired = false;

  std::size_t max_threads;
  const bool has_executor;
  /// Dropped by `stop`, since what it captured may not outlive the user's loop.
  std::shared_ptr<const Executor> executor;
  asio::io_context context;
  asio::executor_work_guard<asio::io_context::executor_type> work{context.get_executor()};
  std::atomic<bool> stopped = false;
  std::mutex mutex;
  std::condition_variable changed;
  std::vector<std::thread> threads;
  std::size_t unfinished = 0;
};

Workers::Workers(std::size_t max_threads, Executor executor)
    : pool_(std::make_shared<Pool>(max_threads, std::move(executor))) {}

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

void Workers::set_max_threads(std::size_t max_threads) {
  const std::lock_guard lock(pool_->mutex);
  pool_->max_threads = max_threads;
  for (std::size_t count = pool_->threads.size(); count > max_threads; --count) {
    asio::post(pool_->context, [pool = pool_.get()] { pool->retire(); });
  }
}

bool Workers::is_current_thread() const {
  return Pool::current == pool_.get() || pool_->context.get_executor().running_in_this_thread();
}

bool Workers::has_executor() const {
  return pool_->has_executor;
}

bool Workers::stop_from_user(Time deadline) {
  if (has_executor()) {
    const std::lock_guard lock(pool_->mutex);
    pool_->stopped = true;
    pool_->changed.notify_all();
    // Even past the deadline, a thread that is inside the executor should come out first.
    deadline = std::max(deadline, Clock::now() + Duration(100));
  }
  return stop(deadline);
}

bool Workers::stop(Time deadline) {
  std::unique_lock lock(pool_->mutex);
  const bool finished = !is_current_thread() && pool_->changed.wait_until(lock, deadline, [&] {
    return pool_->unfinished == 0;
  });
  pool_->stopped = true;
  pool_->changed.notify_all();
  pool_->work.reset();
  const auto executor = std::move(pool_->executor);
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

void finish_in_background(std::function<std::function<void()>()> wait, Executor executor) {
  std::thread([first = std::move(wait), run = std::move(executor)]() mutable {
    std::function<void()> then = std::exchange(first, nullptr)();
    if (!run) {
      then();
      return;
    }
    // The user may destroy the loop in `then`, so this thread must first be done with the executor.
    std::promise<void> let_go;
    run([last = std::move(then), poster = std::this_thread::get_id(),
         done_with_executor = let_go.get_future().share()] {
      if (std::this_thread::get_id() != poster) {
        done_with_executor.wait_for(std::chrono::seconds(1));
      }
      last();
    });
    run = nullptr;
    let_go.set_value();
  }).detach();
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
