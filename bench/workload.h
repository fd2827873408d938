#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "bench/clock.h"
#include "bench/metric.h"

namespace weir::bench {

/// The most unconfirmed messages per producer, and unacknowledged ones per consumer.
inline constexpr std::uint32_t window = 1000;

inline constexpr std::uint32_t default_keys = 100'000;

/// The workload whose rates others are compared with, or paced by.
inline constexpr std::string_view plain_workload = "persistent-1k";
/// The one whose latency others are compared with.
inline constexpr std::string_view lone_workload = "lone-transient";

enum class Sending : std::uint8_t {
  /// As fast as the window allows.
  pipelined,
  /// Waits for each confirm.
  one_by_one,
  /// Rests for `gap`, sends, and waits for the confirm. Timed from the send to the delivery.
  lone,
  /// Pipelined at `offered_rate`. Timed from when each was meant to be sent.
  paced,
  /// `backlog` messages with no consumer. The broker is then killed, restarted and drained.
  backlog,
  /// No messages: each producer reads or writes one of a bucket's `keys`, and waits for the answer.
  key_reads,
  key_writes,
};

/// What Weir's figure is divided by. `plain_weir` is its own at the workload's `control`.
enum class Against : std::uint8_t { best_peer, rabbitmq, plain_weir, nothing };

/// The least, or where less is better the most, that the quotient should be.
struct Bound {
  double limit = 0;
  Against against = Against::best_peer;
};

/// A figure for the summary. One without bounds is only shown.
struct Target {
  Metric metric = Metric::rate;
  std::optional<Bound> first{};
  std::optional<Bound> goal{};
};

struct WeirUse;

/// Which queue each of a producer's messages goes to, when they take turns.
struct Rota {
  std::uint32_t queues = 1;
  std::uint32_t run_length = 1;

  [[nodiscard]] std::uint64_t queue_of(std::uint64_t sequence) const {
    return queues == 1 ? 0 : sequence / run_length % queues;
  }
  /// How many of the producer's earlier messages went to the same queue.
  [[nodiscard]] std::uint64_t rank_of(std::uint64_t sequence) const {
    return queues == 1 ? sequence
                       : (sequence / run_length / queues * run_length) + (sequence % run_length);
  }
};

struct Workload {
  std::string name;
  std::string description;
  bool persistent = true;
  std::size_t body_bytes = 1024;
  Sending sending = Sending::pipelined;
  std::uint32_t producers = 1;
  std::uint32_t queues = 1;
  /// How many messages in a row go to one queue. With 0, every queue gets every message.
  std::uint32_t run_length = 0;
  std::uint32_t consumers_per_queue = 1;
  Clock::duration gap{};
  /// Messages a second. Half the best syncing peer's plain rate replaces it, if that was measured.
  double offered_rate = 0;
  std::uint64_t backlog = 0;
  /// How long after the fill began a backlog first falls due.
  Clock::duration delay{};
  std::uint32_t keys = 0;
  /// Whether a bucket's users share one of Weir's clients. Otherwise each has its own connection.
  bool one_client = false;
  /// It takes so long that it runs only when it is named.
  bool on_request = false;
  /// Turns on a feature of Weir's.
  std::function<void(WeirUse&)> feature{};
  std::vector<Target> targets{};

  [[nodiscard]] bool weir_only() const { return feature || sending == Sending::backlog; }
  /// The workload with no feature that this one is compared with.
  [[nodiscard]] Workload control() const {
    if (sending != Sending::lone) {
      return {.name = std::string(plain_workload)};
    }
    return {
        .name = std::string(lone_workload), .persistent = false, .sending = sending, .gap = gap};
  }
  /// How many queues get each message.
  [[nodiscard]] std::uint32_t copies() const { return run_length == 0 ? queues : 1; }
  [[nodiscard]] Rota rota() const { return run_length == 0 ? Rota() : Rota{queues, run_length}; }
  [[nodiscard]] std::uint32_t consumers() const { return queues * consumers_per_queue; }

  /// Producers pause while this many deliveries are owed, so that memory stays level and the end of
  /// a turn is not one long drain.
  [[nodiscard]] std::uint64_t most_lead() const {
    return std::min<std::uint64_t>(50'000, (std::size_t{256} << 20) / body_bytes);
  }
};

std::vector<Workload> all_workloads();

}  // namespace weir::bench
