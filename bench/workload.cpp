#include "bench/workload.h"

#include <fmt/format.h>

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

void unreached_limits(WeirUse& use) {
  use.queue.single_active = true;
  use.queue.max_messages = 1'000'000;
  use.queue.rate_limit = Rate{.count = 10'000'000};
}

void batches_of_100(WeirUse& use) {
  constexpr std::uint32_t size = 100;
  // The default wait, for the last batch, would add an idle second to the end of the turn.
  use.subscribe.batch = {.size = size, .wait = 10ms};
  use.subscribe.prefetch = window / size;
}

void cache_of_every_key(WeirUse& use) {
  use.cache = CacheOptions{.max_bytes = SIZE_MAX};
}

std::function<void(WeirUse&)> at_random(void (*change)(Message&, std::uint64_t)) {
  return [change](WeirUse& use) { use.vary = change; };
}

void any_priority(Message& message, std::uint64_t random) {
  message.priority = random % 10;
}

void one_of_10000_groups(Message& message, std::uint64_t random) {
  message.message_group = fmt::format("customer-{}", random % 10'000);
}

void own_group(Message& message, std::uint64_t random) {
  message.message_group = fmt::format("customer-{:x}", random);
}

void own_dedup_id(Message& message, std::uint64_t random) {
  message.dedup_id = fmt::format("order-{:016x}", random);
}

void dedup_by_content(WeirUse& use) {
  use.queue.dedup_by_content = true;
  // Each turn sends the bodies of the last.
  use.queue.dedup_window = 1ms;
}

void own_delay(Message& message, std::uint64_t random) {
  message.due_time = std::chrono::system_clock::now() + std::chrono::microseconds(random % 100'000);
}

/// Longer than it takes to publish ten million.
constexpr std::chrono::seconds long_delay{90};

Workload feature(std::string name, std::string description, std::function<void(WeirUse&)> change,
                 double share) {
  return {.name = std::move(name),
          .description = std::move(description),
          .feature = std::move(change),
          .targets = {share_of_plain(share)}};
}

Workload rota(std::string name, std::string description, std::uint32_t run_length, double share) {
  Workload workload = feature(std::move(name), std::move(description), [](WeirUse&) {}, share);
  workload.queues = 1000;
  workload.run_length = run_length;
  return workload;
}

Workload bucket(std::string name, const std::string& what, Sending sending, bool one_client,
                std::function<void(WeirUse&)> change = {}) {
  return {.name = std::move(name),
          .description = what + (one_client ? ", 128 B, 64 threads on one client of Weir's"
                                            : ", 128 B, 64 connections"),
          .body_bytes = 128,
          .sending = sending,
          .producers = 64,
          .queues = 0,
          .keys = default_keys,
          .one_client = one_client,
          .feature = std::move(change),
          .targets = {{Metric::rate}}};
}

Workload ten_million(const std::string& name, const std::string& what,
                     std::function<void(WeirUse&)> change, Clock::duration delay = {}) {
  const Bound memory{400, Against::nothing};
  return {.name = "10m-" + name,
          .description = fmt::format("Ten million {}, then kill -9 and a drain", what),
          .sending = Sending::backlog,
          .backlog = 10'000'000,
          .delay = delay,
          .on_request = true,
          .feature = std::move(change),
          .targets = {{Metric::fill_rate},
                      {Metric::fill_peak_memory, memory},
                      {Metric::first_delivery, Bound{3, Against::nothing}},
                      {Metric::rate},
                      {Metric::peak_memory, memory}}};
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
      {.name = std::string(lone_workload),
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
      feature("default-prefetch", "Self-sizing prefetch", self_sizing_prefetch, 0.8),
      feature("breaker", "Breaker on", breaker, 0.8),
      feature("breaker-default-prefetch", "Breaker on, and self-sizing prefetch",
              breaker_and_self_sizing_prefetch, 0.8),
      feature("headers", "4 headers and a routing key, through a topic", headers_and_routing_key,
              0.6),
      feature("priorities", "A random priority on each", at_random(any_priority), 0.6),
      feature(
          "ttl", "A TTL of 1 h on each", [](WeirUse& use) { use.message.ttl = 1h; }, 0.6),
      feature("bounded", "Single active, with a bound and a rate limit that are not reached",
              unreached_limits, 0.8),
      feature("groups", "One of 10,000 groups on each, at random", at_random(one_of_10000_groups),
              0.4),
      feature("nacked", "1% nacked, and retried after 10 ms", nack_one_in_a_hundred, 0.4),
      feature(
          "one-delay", "A delay of 50 ms on each", [](WeirUse& use) { use.message.delay = 50ms; },
          0.4),
      feature(
          "ack-publish", "Through two queues, joined by ack and publish",
          [](WeirUse& use) { use.relayed = true; }, 0.4),
      rota("queues-in-runs", "1,000 queues, in runs of 100", 100, 0.4),
      {.name = "subscribers",
       .description = "100 subscribers of one queue",
       .consumers_per_queue = 100,
       .feature = [](WeirUse&) {},
       .targets = {share_of_plain(0.4)}},
      feature("dedup", "A random dedup id on each", at_random(own_dedup_id), 0.25),
      feature("dedup-content", "Dedup by content", dedup_by_content, 0.25),
      feature("own-delays", "A random due time on each, within 100 ms", at_random(own_delay), 0.25),
      rota("round-robin", "1,000 queues, round robin", 1, 0.1),
      feature("batches", "Consumed in batches of 100, with ten in flight", batches_of_100, 1),
      {.name = "request-reply",
       .description = "Lone requests to a transient queue, 2 ms apart, timed to the reply",
       .persistent = false,
       .sending = Sending::lone,
       .gap = 2ms,
       .feature = [](WeirUse& use) { use.replied = true; },
       .targets = {{Metric::median_latency, Bound{2.5, Against::plain_weir}}}},
      bucket("bucket-reads", "Reads of a bucket", Sending::key_reads, false),
      bucket("bucket-writes", "Synced writes to a bucket", Sending::key_writes, false),
      bucket("shared-reads", "Reads of a bucket", Sending::key_reads, true),
      bucket("shared-writes", "Synced writes to a bucket", Sending::key_writes, true),
      bucket("cached-reads", "Reads through a cached reader that holds every key",
             Sending::key_reads, true, cache_of_every_key),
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
      ten_million(
          "delayed", "delayed by 90 s", [](WeirUse& use) { use.message.delay = long_delay; },
          long_delay),
      ten_million("dedup", "dedup ids", at_random(own_dedup_id)),
      ten_million("groups", "distinct groups", at_random(own_group)),
  };
}

}  // namespace weir::bench
