#include "bench/turn.h"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <stdexcept>
#include <thread>

#include "bench/body.h"
#include "bench/key_user.h"
#include "bench/machine.h"
#include "bench/scratch.h"
#include "bench/statistics.h"

namespace weir::bench {
namespace {

using namespace std::chrono_literals;

/// Messages sent between looks at the clock.
constexpr int burst = 16;

constexpr std::uint64_t least_lone_samples = 3;

/// A producer and the messages that it has made, or the user of a bucket and its calls.
struct alignas(64) Source {
  std::uint32_t number = 0;
  std::string body;
  std::unique_ptr<Producer> producer{};
  std::optional<KeyUser> user{};
  std::atomic<std::uint64_t> count = 0;
  /// When it last looked, which is dear if there are many consumers.
  std::uint64_t delivered = 0;

  std::string& next(Clock::time_point sent = {}) {
    const std::uint64_t sequence = count.load(std::memory_order_relaxed);
    write_body({number, sequence, sent}, body);
    count.store(sequence + 1, std::memory_order_relaxed);
    return body;
  }
};

struct Reading {
  Clock::time_point time;
  std::uint64_t delivered = 0;
  Seconds broker_cpu;
  Seconds client_cpu;
};

class Turn {
 public:
  Turn(Driver& driver, const Workload& workload)
      : driver_(driver),
        server_(driver.server()),
        workload_(workload),
        sources_(workload.producers),
        checker_(workload),
        watchdog_(server_, [this] { return sent() + checker_.delivered() + naps_; }) {}

  Measurement run(Seconds length) {
    server_.reset_peak_resident();
    watchdog_.guard([&] {
      if (workload_.keys != 0) {
        use_keys(length);
      } else if (workload_.sending == Sending::backlog) {
        fill_and_drain();
      } else {
        flow(length);
      }
    });
    // Consumers that a failure left running must not race with the checker.
    consumers_.clear();
    verify();
    add_latencies();
    return measurement_;
  }

 private:
  void flow(Seconds length) {
    connect_consumers();
    connect_producers();
    produce([&](Source& source) { send_for(source, length / 5, false); });
    await_deliveries(sent() * workload_.copies());
    const Reading start = read();
    produce([&](Source& source) { send_for(source, length, true); });
    finish(start);
  }

  void fill_and_drain() {
    connect_producers();
    const auto began = Clock::now();
    produce([&](Source& source) {
      while (source.count < workload_.backlog / workload_.producers) {
        watchdog_.check();
        source.producer->send(source.next());
      }
    });
    measurement_[Metric::fill_rate] =
        static_cast<double>(sent()) / Seconds(Clock::now() - began).count();
    for (Source& source : sources_) {
      source.producer.reset();
    }

    while (Clock::now() < began + workload_.delay) {
      std::this_thread::sleep_for(100ms);
      ++naps_;
    }
    measurement_[Metric::fill_peak_memory] = server_.peak_resident_mb();
    server_.kill();
    evict_from_cache(server_.folder());
    const auto restarted = Clock::now();
    server_.start();
    connect_consumers();
    await_deliveries(1);
    measurement_[Metric::first_delivery] = Seconds(Clock::now() - restarted).count();
    finish(read());
  }

  /// Reading every key first warms any cache.
  void use_keys(Seconds length) {
    for (std::uint32_t number = 0; Source & source : sources_) {
      source.user.emplace(workload_, number++, driver_.bucket());
    }
    for_own_keys(&KeyUser::write_own);
    for_own_keys(&KeyUser::check_own);
    step_for(length / 5);
    const Reading start = read();
    step_for(length);
    finish(start);
    if (workload_.sending == Sending::key_writes) {
      for_own_keys(&KeyUser::check_own);
    }
  }

  void for_own_keys(void (KeyUser::*call)(std::uint32_t)) {
    on_threads([&](Source& source) {
      for (std::uint32_t index = 0; index < source.user->own_keys(); ++index, ++source.count) {
        watchdog_.check();
        std::invoke(call, *source.user, index);
      }
    });
  }

  void step_for(Seconds length) {
    const auto end = Clock::now() + length;
    on_threads([&](Source& source) {
      do {
        watchdog_.check();
        source.user->step();
        ++source.count;
      } while (Clock::now() < end);
    });
  }

  void connect_producers() {
    for (std::uint32_t number = 0; Source & source : sources_) {
      source.number = number++;
      source.body.resize(workload_.body_bytes);
      source.producer = driver_.producer();
    }
  }

  void connect_consumers() {
    for (std::uint32_t number = 0; number < workload_.consumers(); ++number) {
      consumers_.push_back(driver_.consumer(number, checker_.tally(number), watchdog_));
    }
  }

  /// Runs `send` on a thread for each source, and waits for every confirm.
  void produce(const std::function<void(Source&)>& send) {
    on_threads([&](Source& source) {
      send(source);
      source.producer->flush();
    });
  }

  void on_threads(const std::function<void(Source&)>& work) {
    std::vector<std::jthread> threads;
    threads.reserve(sources_.size());
    for (Source& source : sources_) {
      threads.emplace_back([&] {
        // By default the kernel may end a sleep 50 us late.
        prctl(PR_SET_TIMERSLACK, 1);
        watchdog_.guard([&] { work(source); });
      });
    }
    threads.clear();
    watchdog_.check();
  }

  void send_for(Source& source, Seconds length, bool timed) {
    const auto start = Clock::now();
    const auto stamp = [&](Clock::time_point time) { return timed ? time : Clock::time_point{}; };
    const bool lone = workload_.sending == Sending::lone;
    const std::uint64_t least_steps = lone && timed ? least_lone_samples : 1;
    for (std::uint64_t step = 0; step < least_steps || Clock::now() - start < length; ++step) {
      watchdog_.check();
      if (lone) {
        std::this_thread::sleep_for(timed ? workload_.gap : 1ms);
        source.producer->send_and_wait(source.next(stamp(Clock::now())));
      } else if (workload_.sending == Sending::paced) {
        const auto due = start + std::chrono::duration_cast<Clock::duration>(
                                     Seconds(static_cast<double>(step) / workload_.offered_rate));
        if (due > Clock::now()) {
          source.producer->push();
          std::this_thread::sleep_until(due);
        }
        source.producer->send(source.next(stamp(due)));
      } else {
        send_burst(source);
      }
    }
  }

  void send_burst(Source& source) {
    const auto too_far_ahead = [&] {
      return sent() * workload_.copies() > source.delivered + workload_.most_lead();
    };
    source.delivered = too_far_ahead() ? checker_.delivered() : source.delivered;
    if (too_far_ahead()) {
      source.producer->push();
      std::this_thread::sleep_for(2ms);
      return;
    }
    for (int count = 0; count < burst; ++count) {
      if (workload_.sending == Sending::one_by_one) {
        source.producer->send_and_wait(source.next());
      } else {
        source.producer->send(source.next());
      }
    }
  }

  void await_deliveries(std::uint64_t count) {
    while (checker_.delivered() < count) {
      watchdog_.check();
      std::this_thread::sleep_for(1ms);
    }
  }

  void finish(const Reading& start) {
    await_deliveries(sent() * workload_.copies());
    for (const auto& consumer : consumers_) {
      consumer->finish();
    }
    const Reading end = read();
    const auto deliveries = static_cast<double>(end.delivered - start.delivered);
    measurement_[Metric::rate] = deliveries / Seconds(end.time - start.time).count();
    measurement_[Metric::broker_cpu] =
        (end.broker_cpu - start.broker_cpu).count() * 1e6 / deliveries;
    measurement_[Metric::client_cpu] =
        (end.client_cpu - start.client_cpu).count() * 1e6 / deliveries;
    measurement_[Metric::peak_memory] = server_.peak_resident_mb();
  }

  void verify() {
    std::vector<std::uint64_t> counts;
    counts.reserve(sources_.size());
    for (const Source& source : sources_) {
      counts.push_back(source.count);
    }
    if (const Faults faults = checker_.faults(counts); faults != Faults{}) {
      const std::string verdict =
          fmt::format("{} sent; {} not delivered, {} corrupted, {} repeated", sent(), faults.lost,
                      faults.corrupted, faults.surplus);
      try {
        watchdog_.check();
      } catch (const std::exception& cause) {
        throw std::runtime_error(fmt::format("{} ({})", cause.what(), verdict));
      }
      throw std::runtime_error(verdict);
    }
    watchdog_.check();
  }

  void add_latencies() {
    const std::vector<double> latencies = checker_.latencies_us();
    if (latencies.empty()) {
      return;
    }
    measurement_[Metric::latency_samples] = static_cast<double>(latencies.size());
    measurement_[Metric::median_latency] = median(latencies);
    if (latencies.size() >= 100) {
      measurement_[Metric::p99_latency] = percentile(latencies, 99);
    } else {
      measurement_[Metric::slowest_latency] = std::ranges::max(latencies);
    }
  }

  [[nodiscard]] std::uint64_t sent() const {
    std::uint64_t total = 0;
    for (const Source& source : sources_) {
      total += source.count;
    }
    return total;
  }

  [[nodiscard]] Reading read() const {
    return {Clock::now(), workload_.keys != 0 ? sent() : checker_.delivered(), server_.cpu_time(),
            cpu_time(getpid())};
  }

  Driver& driver_;
  Server& server_;
  const Workload& workload_;
  std::deque<Source> sources_;
  Checker checker_;
  std::atomic<std::uint64_t> naps_ = 0;
  Watchdog watchdog_;
  std::vector<std::unique_ptr<Consumer>> consumers_;
  Measurement measurement_;
};

}  // namespace

Measurement take_turn(Driver& driver, const Workload& workload, Seconds length) {
  return Turn(driver, workload).run(length);
}

}  // namespace weir::bench
