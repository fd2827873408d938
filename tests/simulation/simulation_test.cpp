// WEIR_SEEDS=N runs N seeds. WEIR_SEED=S starts at seed S, and alone replays just that one.
// WEIR_TRACE_LINES=N is how many of its last operations a failed run prints.
// WEIR_REACHED=1 prints how often each path of interest was taken.

#include <doctest/doctest.h>
#include <fmt/ranges.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <optional>
#include <span>
#include <tuple>

#include "tests/simulation/run.h"

namespace weir::simulation {
namespace {

constexpr std::uint64_t default_seeds = 1000;

std::optional<std::uint64_t> from_environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? std::nullopt : std::optional(std::stoull(value));
}

std::string last_words;

/// A run that crashes, or loops inside the core, still names its seed.
void watch(std::uint64_t seed) {
  constexpr unsigned longest_run_seconds = 60;
  last_words = fmt::format("seed {}: crashed or hung\n", seed);
  for (const int number : {SIGALRM, SIGSEGV, SIGABRT}) {
    static_cast<void>(std::signal(number, [](int) {
      std::ignore = ::write(STDERR_FILENO, last_words.data(), last_words.size());
      _exit(EXIT_FAILURE);
    }));
  }
  alarm(longest_run_seconds);
}

/// Returns the promise that was broken, if any.
std::optional<std::string> fault_of(std::uint64_t seed, Trace& trace) {
  spdlog::set_level(spdlog::level::off);
  watch(seed);
  try {
    run(seed, trace);
  } catch (const std::exception& broken) {
    return broken.what();
  }
  return std::nullopt;
}

Trace run_checked(std::uint64_t seed, bool verbose = false) {
  Trace trace{.verbose = verbose};
  if (const auto fault = fault_of(seed, trace)) {
    Trace again{.verbose = true};
    const std::size_t lines = from_environment("WEIR_TRACE_LINES").value_or(40);
    if (lines != 0) {
      std::ignore = fault_of(seed, again);
    }
    const auto last = std::span(again.lines).last(std::min(again.lines.size(), lines));
    FAIL_CHECK(fmt::format("{}\nseed {}: {}", fmt::join(last, "\n"), seed, *fault));
  }
  return trace;
}

TEST_CASE("every promise holds through faults, and everything drains after them") {
  const auto first = from_environment("WEIR_SEED");
  const std::uint64_t seeds = from_environment("WEIR_SEEDS").value_or(first ? 1 : default_seeds);
  std::map<std::string, std::uint64_t> reached;
  for (std::uint64_t i = 0; i < seeds; ++i) {
    for (const auto& [path, count] : run_checked(first.value_or(1) + i).reached) {
      reached[path] += count;
    }
  }
  if (from_environment("WEIR_REACHED")) {
    for (const auto& [path, count] : reached) {
      fmt::print("{:>10} {}\n", count, path);
    }
  }
  if (seeds < default_seeds) {
    return;
  }
  CHECK_MESSAGE(reached["undecidable"] <= seeds / 50, "too many runs end early");
  for (const std::string path : {"cold read",
                                 "full page",
                                 "failed read",
                                 "failed acquire",
                                 "failed commit kept",
                                 "failed commit lost",
                                 "crashed commit kept",
                                 "crashed commit lost",
                                 "stop",
                                 "fan-out",
                                 "resend",
                                 "resend after restart",
                                 "INVALID_MESSAGE",
                                 "MESSAGE_TOO_LARGE",
                                 "NAME_NOT_FOUND",
                                 "UNROUTED",
                                 "QUEUE_FULL",
                                 "TRANSIENT_FULL",
                                 "DISK_LOW",
                                 "DISK_BUSY",
                                 "OUT_OF_SEQUENCE",
                                 "OUTCOME_UNKNOWN",
                                 "REFUSED_EARLIER",
                                 "ACK",
                                 "NACK",
                                 "REJECT",
                                 "RELEASE",
                                 "EXTEND",
                                 "RECLAIM",
                                 "late ACK",
                                 "late RECLAIM",
                                 "late ACK after restart",
                                 "late RECLAIM after restart",
                                 "NACK after restart",
                                 "postponed",
                                 "postponed behind another",
                                 "error SUBSCRIBER_REPLACED",
                                 "suspect",
                                 "excused",
                                 "CLOSED to OPEN",
                                 "HALF_OPEN to OPEN",
                                 "HALF_OPEN to CLOSED",
                                 "trip_timeout",
                                 "probe_timeout",
                                 "probe among several",
                                 "probe across queues",
                                 "late result",
                                 "own breaker kept",
                                 "OPERATOR",
                                 "error MESSAGE_LEASED",
                                 "error MESSAGE_NOT_FOUND",
                                 "LEASE_LOST",
                                 "INVALID_RECEIPT",
                                 "retry",
                                 "abandoned alone",
                                 "abandoned with others",
                                 "REJECTED",
                                 "ATTEMPTS_EXHAUSTED",
                                 "dead letter goes to disk",
                                 "drop",
                                 "empty receive",
                                 "backlog deleted",
                                 "peek of several pages",
                                 "peek by id",
                                 "count",
                                 "delayed made ready",
                                 "delayed purged",
                                 "ready expired",
                                 "retrying expired",
                                 "EXPIRED",
                                 "priority goes first",
                                 "active subscriber deposed",
                                 "stall HANDOVER",
                                 "stall AWAITING_DISK",
                                 "drop_oldest",
                                 "delayed dropped",
                                 "retrying dropped",
                                 "rate limit reached",
                                 "stall PAUSED",
                                 "stall PURGING",
                                 "lease purged",
                                 "retrying purged",
                                 "PURGE goes on after restart",
                                 "breaker updated",
                                 "ready redriven",
                                 "redrive paced",
                                 "REDRIVE goes on after restart",
                                 "job cancelled",
                                 "job resent",
                                 "retry in a group",
                                 "parked",
                                 "group held",
                                 "group resumed",
                                 "held group redriven",
                                 "stall GROUP_LIMIT",
                                 "FEATURES_CONFLICT",
                                 "duplicate id",
                                 "duplicate content",
                                 "duplicate at a queue",
                                 "duplicate at a topic",
                                 "duplicate after restart",
                                 "dedup window over",
                                 "ack and publish",
                                 "transaction resend",
                                 "transaction resend after restart",
                                 "transaction LEASE_LOST",
                                 "transaction QUEUE_FULL",
                                 "transaction FRAME_TOO_LARGE",
                                 "transaction OUT_OF_SEQUENCE",
                                 "transaction REFUSED_EARLIER",
                                 "settlement of several acks",
                                 "full batch",
                                 "partial batch",
                                 "full batch by group",
                                 "partial batch by group",
                                 "batch of several frames",
                                 "batch cut short",
                                 "several of a group in a plain batch",
                                 "batch by group as a probe",
                                 "batch of one as a probe",
                                 "batch succeeds",
                                 "batch fails",
                                 "stall BATCH_FILLING",
                                 "ack, publish and write",
                                 "write resent",
                                 "write resent after restart",
                                 "condition holds",
                                 "transaction CONDITION_FAILED",
                                 "expired key is absent",
                                 "small value got",
                                 "large value got",
                                 "get waits for a commit",
                                 "error ENTRY_NOT_FOUND",
                                 "later page of keys",
                                 "watcher told PUT",
                                 "watcher told ERASED",
                                 "watcher told EXPIRED",
                                 "bucket deleted",
                                 "interval tick",
                                 "cron tick",
                                 "missed ticks become one",
                                 "tick refused",
                                 "new timing",
                                 "enough replies from a queue",
                                 "enough replies from a topic",
                                 "too few replies from a topic",
                                 "request NO_REPLY",
                                 "request OUTCOME_UNKNOWN",
                                 "request expired",
                                 "second reply from a queue",
                                 "reply to nobody",
                                 "reply waits for a commit",
                                 "demand told"}) {
    CHECK_MESSAGE(reached[path] != 0, "no seed reached: ", path);
  }
}

TEST_CASE("the same seed gives the same run") {
  for (std::uint64_t seed = 1; seed <= 5; ++seed) {
    CHECK(run_checked(seed, true).fingerprint == run_checked(seed, true).fingerprint);
  }
}

}  // namespace
}  // namespace weir::simulation
