// Runs the demo's payment gateway, takes it down and brings it back, and then checks from the
// broker's own figures that the outage did no harm. Each step waits for an event, not for a time,
// so that a slow machine tells the same story.

#include <algorithm>
#include <stdexcept>
#include <thread>

#include "gateway.h"
#include "orders.h"

namespace orders {
namespace {

/// The outage lasts until this many probes have failed.
constexpr std::uint64_t probes_to_fail = 2;

std::uint64_t waiting(const weir::QueueInfo& info) {
  return info.ready + info.leased + info.retrying;
}

/// What the broker says has happened since this was made, as of the last `look`.
class Watch {
 public:
  explicit Watch(unsigned count) : count_(count) {}

  void look() {
    now_ = program::must(client_.get_queue(queue));
    // There is no circuit until a worker has named it.
    breaker_ = client_.get_circuit(circuit).value_or(weir::BreakerInfo{});
    for (const weir::State state : {weir::State::retrying, weir::State::ready}) {
      const weir::PeekPage page = program::must(client_.peek(queue, {.filter = {.state = state}}));
      for (const weir::Delivery& order : page.messages) {
        most_attempts_ = std::max<std::uint64_t>(most_attempts_, order.attempt() - 1);
      }
    }
  }

  [[nodiscard]] const weir::BreakerInfo& breaker() const { return breaker_; }
  [[nodiscard]] std::uint64_t backlog() const { return waiting(now_); }
  /// An interrupted run may have left some behind.
  [[nodiscard]] std::uint64_t expected() const { return count_ + waiting(start_); }
  [[nodiscard]] std::uint64_t most_attempts() const { return most_attempts_; }
  [[nodiscard]] std::uint64_t processed() const {
    return now_.stats.traffic.acked.total - start_.stats.traffic.acked.total;
  }
  [[nodiscard]] std::uint64_t failed_calls() const {
    return now_.stats.traffic.failed.total - start_.stats.traffic.failed.total;
  }
  [[nodiscard]] std::uint64_t dead_letters() const {
    return now_.stats.dead_lettered.total - start_.stats.dead_lettered.total;
  }
  [[nodiscard]] bool finished() const { return processed() + dead_letters() >= expected(); }

  /// Every opening after the first is a failed probe.
  [[nodiscard]] std::uint64_t failed_probes() const {
    const auto openings = std::ranges::count_if(breaker_.transitions, [&](const auto& change) {
      return change.state == weir::BreakerState::open && change.time > began_;
    });
    return openings == 0 ? 0 : openings - 1;
  }

 private:
  unsigned count_;
  weir::Client client_ = connect();
  std::chrono::system_clock::time_point began_ = std::chrono::system_clock::now();
  weir::QueueInfo start_ = program::must(client_.get_queue(queue));
  weir::QueueInfo now_ = start_;
  weir::BreakerInfo breaker_;
  std::uint64_t most_attempts_ = 0;
};

/// Returns once `condition` holds, or no order is left that could make it.
void wait_until(Watch& watch, const std::string& event, const std::function<bool()>& condition) {
  auto deadline = std::chrono::steady_clock::now() + 1min;
  while (!watch.finished() && !condition()) {
    std::this_thread::sleep_for(20ms);
    const std::uint64_t before = watch.processed();
    watch.look();
    if (watch.processed() > before) {
      deadline = std::chrono::steady_clock::now() + 1min;
    } else if (std::chrono::steady_clock::now() > deadline) {
      throw std::runtime_error("waited a minute in vain for " + event);
    }
  }
}

void stage_outage(Watch& watch, Gateway& gateway) {
  wait_until(watch, "the first orders", [&] {
    gateway.serve();
    return gateway.charged() >= watch.expected() / 4;
  });

  program::say("gateway", "=== GOING DOWN: every call is refused from now on ===");
  gateway.take_down();
  wait_until(watch, "probes to fail", [&] { return watch.failed_probes() >= probes_to_fail; });

  program::say("gateway",
               fmt::format("=== BACK UP: {} orders wait in the queue ===", watch.backlog()));
  gateway.bring_up();
  wait_until(watch, "the remaining orders", [&] {
    gateway.serve();
    return false;
  });
}

/// Prints the figures, and returns whether all are as Weir promises.
bool report(const Watch& watch) {
  bool right = true;
  const auto figure = [&](const char* name, auto value, bool good, const std::string& wanted) {
    fmt::print("  {:<34}{:>7}  {} {}\n", name, value, good ? "ok:" : "WRONG: expected", wanted);
    right = right && good;
  };
  // When the breaker opens, each of the other workers may have a call under way.
  const weir::BreakerInfo& breaker = watch.breaker();
  const std::uint64_t to_open = breaker.settings.threshold.value_or(0);
  const std::uint64_t under_way = std::max(breaker.consumers, 1U) - 1;
  const std::uint64_t probes = watch.failed_probes();
  const std::uint64_t most_calls = to_open + under_way + probes;

  fmt::print("\nFrom the broker:\n");
  figure("orders processed", watch.processed(), watch.processed() == watch.expected(),
         fmt::format("all {}", watch.expected()));
  figure("calls made to the dead gateway", watch.failed_calls(),
         probes >= probes_to_fail && watch.failed_calls() <= most_calls,
         fmt::format("at most {} ({} to open, {} under way, {} probes)", most_calls, to_open,
                     under_way, probes));
  figure("most attempts spent by an order", watch.most_attempts(), watch.most_attempts() <= 1,
         "at most 1");
  figure("dead letters", watch.dead_letters(), watch.dead_letters() == 0, "none");
  figure("breaker", weir::to_string(breaker.state), breaker.state == weir::BreakerState::closed,
         "closed again");
  return right;
}

}  // namespace
}  // namespace orders

int main(int argc, char** argv) try {
  const unsigned count = argc == 3 ? program::number(argv[2]) : 0;
  if (count < 4) {
    fmt::print(stderr, "usage: weir-order-story LISTEN_HOST:PORT COUNT, for 4 orders or more\n");
    return 2;
  }
  orders::Watch watch(count);
  orders::Gateway gateway(argv[1]);
  program::say("gateway", "taking payments on " + gateway.address());
  orders::stage_outage(watch, gateway);
  return orders::report(watch) ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "weir-order-story: {}\n", error.what());
  return 1;
}
