#include "client/cli/flag_sets.h"

#include <fmt/core.h>

#include <limits>

#include "client/cli/report.h"
#include "proto/wire/limits.h"

namespace weir::cli {
namespace {

Result<std::uint64_t> parse_priority(std::string_view text) {
  const Result<std::uint64_t> priority = text == "0" ? 0 : parse_count(text, wire::max_priority);
  return priority ? priority : misuse(fmt::format("it must be from 0 to {}", wire::max_priority));
}

/// Of a queue or a topic.
template <typename Settings>
void add_dedup_flags(const Syntax& verb, Settings& settings) {
  verb.add("--dedup-window", settings.dedup_window, duration(),
           "How long a dedup id is remembered. Default: 10m");
  verb.add_switch("--dedup-by-content,!--no-dedup-by-content", settings.dedup_by_content,
                  "Know a message with no dedup id by its body");
}

void add_failure_flags(const Syntax& verb, QueueSettings& settings) {
  verb.add("--lease", settings.lease, duration(),
           "How long a consumer has a message. Default: 30s");
  verb.add("--max-attempts", settings.max_attempts,
           or_unlimited(count(std::numeric_limits<std::uint32_t>::max())),
           "Failures before a message is dead-lettered. Default: 20");
  verb.add("--backoff", settings.backoff, duration(),
           "The wait after the first failure, which then doubles. Default: 1s");
  verb.add("--max-backoff", settings.max_backoff, duration(), "The longest wait. Default: 5m");
  verb.add("--dead-letter", settings.dead_letter, text("QUEUE"),
           "Where dead letters go. Default: NAME.dead");
  verb.add("--on-dead-letter", settings.on_dead_letter, one_of<OnDeadLetter>(),
           "What a message group does after a dead letter. Default: move_on");
  verb.add("--reclaim-grace", settings.reclaim_grace, duration(),
           "How long running messages wait for a subscriber to reconnect. Default: 1s");
}

void add_limit_flags(const Syntax& verb, QueueSettings& settings) {
  verb.add("--max-message-bytes", settings.max_message_bytes, size(),
           "The largest message, up to 64MiB. Default: 1MiB");
  verb.add("--max-messages", settings.max_messages, or_unlimited(count()),
           "It is full at this many. Default: unlimited");
  verb.add("--max-bytes", settings.max_bytes, or_unlimited(size()),
           "It is full at this much. Default: unlimited");
  verb.add("--when-full", settings.when_full, one_of<WhenFull>(),
           "Default: refuse, so that publishers wait");
  verb.add("--rate-limit", settings.rate_limit, or_unlimited(rate()),
           "The most deliveries over all consumers, like 100/s. Default: unlimited");
}

}  // namespace

void add_flags(const Syntax& verb, ClientFlags& flags, bool timed) {
  const Syntax section = verb.section("Client options");
  section.add("--server", flags.servers,
              Kind<std::vector<std::string>>{"HOST:PORT[,...]", parse_servers},
              "The broker. Default: WEIR_SERVER, or 127.0.0.1:7400");
  section.add("--namespace", flags.namespace_name, filled("NAME"),
              "Default: WEIR_NAMESPACE, or default");
  if (timed) {
    section.add("--timeout", flags.timeout, duration(),
                "How long to wait for the broker. Default: 3s to find it, then 30s");
  }
  section.add_switch("--json", flags.json, "Print a JSON object per line");
}

void add_flags(const Syntax& verb, BatchSettings& batch) {
  const Syntax section = verb.section("Batches (any of these turns them on)");
  section.add("--batch-size", batch.size, count(10'000), "The most messages in one. Default: 100");
  section.add("--batch-bytes", batch.bytes, size(),
              "The most bytes in one, up to 64MiB. Default: 8MiB");
  section.add("--batch-wait", batch.wait, duration(),
              "How long a message waits for its batch to fill. Default: 1s");
  section.add_switch("--batch-by-group", batch.by_group,
                     "Each has the messages of one message group");
}

void add_flags(const Syntax& verb, BucketSettings& settings) {
  verb.add_switch("--transient", settings.transient, "Keep entries in memory only");
  verb.add("--ttl", settings.ttl, or_unlimited(duration()),
           "The TTL of an entry that has none of its own. Default: unlimited");
}

void add_flags(const Syntax& verb, ScheduleSettings& settings) {
  verb.add("--destination", settings.destination, filled("NAME"),
           "The queue or topic to publish to. A new schedule needs it");
  const Flag cron = verb.add("--cron", settings.cron, filled("EXPRESSION"),
                             "When it ticks, like '*/15 8-19 * * MON-FRI' or @daily");
  const Flag zone = verb.add("--time-zone", settings.time_zone, filled("ZONE"),
                             "That of --cron, like Europe/Berlin. Default: UTC");
  verb.add("--interval", settings.interval, duration(),
           "Instead of --cron: the time between ticks, at least 100ms")
      .excludes(cron)
      .excludes(zone);
}

void add_flags(const Syntax& verb, BreakerSettings& breaker) {
  const Syntax section = verb.section("Circuit breaker (any of these turns it on)");
  section.add("--breaker-threshold", breaker.threshold, or_zero(count(10'000), "no breaker"),
              "Failures in a row that open it; 0 for no breaker. Default: 5");
  section.add("--breaker-window", breaker.window, duration(),
              "Count the failures within this time, in a row or not");
  section
      .add("--breaker-error-types", breaker.error_types, word("TYPE[,...]"),
           "The nacks that count, such as exit-75,timeout. Default: any")
      .listed();
  section.add("--breaker-trip-timeout", breaker.trip_timeout, duration(),
              "How long it stays open before a probe. Default: 30s");
  section.add("--breaker-probes", breaker.probes, count(1000),
              "Probes that must succeed to close it. Default: 1");
  section.add("--breaker-probe-timeout", breaker.probe_timeout, duration(),
              "How long a probe may take. Default: the handler timeout");
  section.add("--breaker-circuit", breaker.circuit, word("NAME"),
              "Share one breaker with all that give this name");
}

void add_flags(const Syntax& verb, QueueSettings& settings) {
  verb.add_switch("--transient", settings.transient, "Keep messages in memory only");
  verb.add("--delay", settings.delay, duration(),
           "The delay of a message that has none of its own. Default: 0");
  verb.add("--ttl", settings.ttl, or_unlimited(duration()),
           "The longest that a message stays. Default: unlimited");
  verb.add("--on-expiry", settings.on_expiry, one_of<OnExpiry>(),
           "What happens when a TTL ends. Default: dead_letter");
  verb.add_switch("--single-active,!--no-single-active", settings.single_active,
                  "Give everything to one subscriber at a time");
  add_dedup_flags(verb, settings);
  add_failure_flags(verb.section("Failures"), settings);
  add_limit_flags(verb.section("Limits"), settings);
  add_flags(verb, settings.breaker);
}

void add_flags(const Syntax& verb, TopicSettings& settings) {
  const Flag unrouted =
      verb.add("--unrouted", settings.unrouted, one_of<Unrouted>(),
               "What to do with a message that no binding matches. Default: refuse");
  verb.add("--unrouted-queue", settings.unrouted_queue, text("QUEUE"),
           "Put such a message in this queue")
      .excludes(unrouted);
  add_dedup_flags(verb, settings);
}

void add_flags(const Syntax& verb, Filter& filter) {
  const Syntax section = verb.section("Filter (a message must meet all that are given)");
  section.add("--id", filter.id, word("ID"), "The message with this id");
  section.add("--state", filter.state, one_of<State>(), "Those in this state");
  section.add("--reason", filter.reason,
              one_of({"rejected", "attempts_exhausted", "operator", "expired"}),
              "Dead letters that came for this reason");
  section.add("--error-type", filter.error_type, text("TYPE"),
              "Those whose last error has this type");
  section.add("--source", filter.source, word("QUEUE"), "Dead letters from this queue");
  section.add("--since", filter.since, past_time(),
              "Those that came then or later, like 2030-01-31T09:00:00Z, or 2h for that long ago");
  section.add("--before", filter.before, past_time(), "Those that came earlier");
  section
      .add("--where", filter.where, text("CONDITION"),
           "A condition on a header, like 'amount>=100'. May be repeated")
      .repeated();
  section.add("--message-group", filter.message_group, filled("GROUP"), "Those of this group");
}

void add_flags(const Syntax& verb, Message& message, Sent sent) {
  verb.add("-H,--header", message.headers,
           Kind<std::pair<std::string, std::string>>{"NAME=VALUE", parse_header}, "May be repeated")
      .repeated();
  verb.add("--routing-key", message.routing_key, text("KEY"), "What a topic's bindings match");
  verb.add("--content-type", message.content_type, text("TYPE"), "The body's media type");
  verb.add("--correlation-id", message.correlation_id, text("ID"), "Ties an answer to a request");
  verb.add("--message-group", message.message_group, filled("GROUP"),
           "A group's messages are handled one at a time, in order");
  verb.add("--priority", message.priority, Kind<std::uint64_t>{"N", parse_priority},
           "0 to 9; the highest goes first. Default: 0");
  if (sent == Sent::as_request) {
    return;
  }
  verb.add("--reply-to", message.reply_to, text("NAME"), "Where the answer should go");
  verb.add("--ttl", message.ttl, duration(), "How long it may stay in a queue, after any delay");
  const Flag delay = verb.add("--delay", message.delay, duration(),
                              "How long it waits to be ready. Default: the queue's");
  if (sent == Sent::by_schedule) {
    return;
  }
  verb.add("--due-time", message.due_time, Kind<Timestamp>{"TIME", parse_time},
           "When it will be ready, like 2030-01-31T09:00:00Z")
      .excludes(delay);
  verb.add("--dedup-id", message.dedup_id, filled("ID"),
           "Store nothing if this id came lately. With --lines, line N has ID:N");
}

}  // namespace weir::cli
