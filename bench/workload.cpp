#include "bench/workload.h"

#include "bench/drivers/weir_use.h"

namespace weir::bench {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kibibyte = 1024;

std::vector<Target> times_best_peer(double first, double goal) {
  return {{Metric::rate, Bound{first}, Bound{goal}}};
}

Target share_of_plain(double share) {
  return {Metric::rate, Bound{share, Against::plain_weir}};
}

std::vector<Target> latency_within(double times_rabbitmq, Metric tail) {
  const Bound first{times_rabbitmq, Against::rabbitmq};
  const Bound goal{1.3};
  return {{Metric::median_latency, first, goal}, {tail, first, goal}};
}

void self_sizing_prefetch(WeirUse& use) {
  use.subscribe.prefetch.reset();
}

void breaker(WeirUse& use) {
  use.subscribe.breaker.circuit = "bench";
}

void breaker_and_self_sizing_prefetch(WeirUse& use) {
  breaker(use);
  self_sizing_prefetch(use);
}

void headers_and_routing_key(WeirUse& use) {
  use.message.headers = {{"region", "eu-west"},
                         {"tenant", "acme"},
                         {"trace", "4bf92f3577b34da6a3ce929d0e0e4736"},
                         {"version", "2"}};
  use.message.routing_key = "orders.eu.created";
  use.binding = Binding{.routing_key = "orders.*.created"};
}

void nack_one_in_a_hundred(WeirUse& use) {
  use.divert = [seen = 0U](const Delivery& delivery) mutable -> std::optional<Outcome> {
    if (delivery.attempt() == 1 && ++seen % 100 == 0) {
      // The default backoff would add an idle second to the end of the turn.
      return nack("busy", "try again", 10ms);
    }
    return std::nullopt;
  };
}

}  // namespace

std::vector<Workload> all_workloads() {
  return {
      {.name = "persistent-128",
       .description = "Persistent, 128 B",
       .body_bytes = 128,
       .targets = times_best_peer(4, 7)},
      {.name = std::string(plain_workload),
       .description = "Persistent, 1 KiB",
       .targets = times_best_peer(5, 8)},
      {.name = "many-producers",
       .description = "Persistent, 1 KiB, 16 pipelined producers and 4 consumers",
       .producers = 16,
       .consumers_per_queue = 4,
       .targets = times_best_peer(2, 3)},
      {.name = "persistent-64k",
       .description = "Persistent, 64 KiB",
       .body_bytes = 64 * kibibyte,
       .targets = times_best_peer(1, 2)},
      {.name = "transient-128",
       .description = "Transient, 128 B",
       .persistent = false,
       .body_bytes = 128,
       .targets = times_best_peer(3, 6)},
      {.name = "transient-1k",
       .description = "Transient, 1 KiB",
       .persistent = false,
       .targets = times_best_peer(2.5, 4)},
      {.name = "transient-64k",
       .description = "Transient, 64 KiB",
       .persistent = false,
       .body_bytes = 64 * kibibyte,
       .targets = times_best_peer(1.2, 2)},
      {.name = "lone-persistent",
       .description = "Lone persistent messages, 2 ms apart",
       .sending = Sending::lone,
       .gap = 2ms,
       .targets = latency_within(1, Metric::p99_latency)},
      {.name = "idle-persistent",
       .description = "Lone persistent messages, after 2 s idle",
       .sending = Sending::lone,
       .gap = 2s,
       .targets = latency_within(1, Metric::slowest_latency)},
      {.name = "lone-transient",
       .description = "Lone transient messages, 2 ms apart",
       .persistent = false,
       .sending = Sending::lone,
       .gap = 2ms,
       .targets = latency_within(1.5, Metric::p99_latency)},
      {.name = "idle-transient",
       .description = "Lone transient messages, after 2 s idle",
       .persistent = false,
       .sending = Sending::lone,
       .gap = 2s,
       .targets = latency_within(1.5, Metric::slowest_latency)},
      {.name = "half-rate",
       .description = "Persistent, 1 KiB, at a steady rate",
       .sending = Sending::paced,
       .offered_rate = 25'000,
       .targets = {{Metric::p99_latency, Bound{1}, Bound{0.5}}}},
      {.name = "waiting-producers",
       .description = "Persistent, 1 KiB, 64 threads that each wait for every confirm",
       .sending = Sending::one_by_one,
       .producers = 64,
       .targets = times_best_peer(1, 2)},
      {.name = "fan-out",
       .description = "Fan-out of 1 KiB to 10 persistent queues",
       .queues = 10,
       .targets = times_best_peer(4, 10)},
      {.name = "default-prefetch",
       .description = "Self-sizing prefetch",
       .feature = self_sizing_prefetch,
       .targets = {share_of_plain(0.8)}},
      {.name = "breaker",
       .description = "Breaker on",
       .feature = breaker,
       .targets = {share_of_plain(0.8)}},
      {.name = "breaker-default-prefetch",
       .description = "Breaker on, and self-sizing prefetch",
       .feature = breaker_and_self_sizing_prefetch,
       .targets = {share_of_plain(0.8)}},
      {.name = "headers",
       .description = "4 headers and a routing key, through a topic",
       .feature = headers_and_routing_key,
       .targets = {share_of_plain(0.6)}},
      {.name = "nacked",
       .description = "1% nacked, and retried after 10 ms",
       .feature = nack_one_in_a_hundred,
       .targets = {share_of_plain(0.4)}},
      {.name = "cold-backlog",
       .description = "Draining a cold backlog of 500,000",
       .sending = Sending::backlog,
       .backlog = 500'000,
       .targets = {share_of_plain(0.6)}},
      {.name = "big-backlog",
       .description = "Two million waiting, then kill -9 and a drain",
       .sending = Sending::backlog,
       .backlog = 2'000'000,
       .targets = {{Metric::fill_rate},
                   {Metric::fill_peak_memory, Bound{400, Against::nothing}},
                   {Metric::first_delivery, Bound{3, Against::nothing}},
                   share_of_plain(0.6)}},
  };
}

}  // namespace weir::bench
