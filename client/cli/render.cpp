#include "client/cli/render.h"

#include <fmt/core.h>

#include <cmath>

#include "client/cli/json_fields.h"
#include "client/cli/layout.h"
#include "client/cli/names.h"
#include "client/cli/output.h"
#include "client/cli/values.h"

namespace weir::cli {
namespace {

Json bound(std::uint64_t value) {
  return value == unlimited ? Json("unlimited") : Json(value);
}

template <typename Enum>
Json choice(const std::optional<Enum>& value) {
  return value ? Json(name_of(*value)) : Json();
}

double rate(const Meter& meter) {
  return std::round(meter.per_second * 10) / 10;
}

Json describe(const Failure& error) {
  return {{"type", error.type}, {"text", error.text}};
}

Json describe(const BreakerSettings& breaker) {
  if (breaker == BreakerSettings()) {
    return {};
  }
  return {{"circuit", or_null(breaker.circuit)},
          {"threshold", or_null(breaker.threshold)},
          {"window", or_null(breaker.window)},
          {"error_types", breaker.error_types},
          {"trip_timeout", or_null(breaker.trip_timeout)},
          {"probes", or_null(breaker.probes)},
          {"probe_timeout", or_null(breaker.probe_timeout)}};
}

Json describe(const BreakerInfo::Transition& transition) {
  return {{"time", format_time(transition.time)},
          {"state", to_string(transition.state)},
          {"cause", transition.cause}};
}

Json describe(const BreakerInfo& breaker) {
  Json object{{"circuit", nullptr},           {"state", to_string(breaker.state)},
              {"forced", breaker.forced},     {"open_until", or_null(breaker.open_until)},
              {"failures", breaker.failures}, {"consumers", breaker.consumers},
              {"trips", breaker.trips}};
  object.update(describe(breaker.settings));
  return object;
}

Json describe(const Traffic& traffic) {
  return {{"delivered", traffic.delivered.total}, {"delivered_per_second", rate(traffic.delivered)},
          {"acked", traffic.acked.total},         {"acked_per_second", rate(traffic.acked)},
          {"failed", traffic.failed.total},       {"failed_per_second", rate(traffic.failed)}};
}

Json describe(const SubscriberInfo& subscriber) {
  Json object{{"name", subscriber.name},         {"address", subscriber.address},
              {"prefetch", subscriber.prefetch}, {"leased", subscriber.leased},
              {"bytes", subscriber.bytes},       {"silent", subscriber.silent},
              {"standby", subscriber.standby}};
  object.update(describe(subscriber.traffic));
  object["breaker"] = subscriber.breaker ? describe(*subscriber.breaker) : Json();
  return object;
}

Json describe(const QueueStats& stats) {
  using Seconds = std::chrono::duration<double>;
  const auto& [stall, stuck] = std::tie(stats.stall, stats.stuck);
  Json object{
      {"oldest_age_seconds", stats.oldest_age ? Json(Seconds(*stats.oldest_age).count()) : Json()},
      {"stall", stall ? Json{{"reason", stall->reason}, {"message", stall->message}} : Json()},
      {"stuck", stuck ? Json{{"id", stuck->id},
                             {"failures", stuck->failures},
                             {"last_error", describe(stuck->last_error)}}
                      : Json()},
      {"published", stats.published.total},
      {"published_per_second", rate(stats.published)}};
  object.update(describe(stats.traffic));
  object["dead_lettered"] = stats.dead_lettered.total;
  object["expired"] = stats.expired.total;
  object["dropped"] = stats.dropped.total;
  object["duplicates"] = stats.duplicates.total;
  object["held_groups"] = stats.held_groups;
  return object;
}

Json describe(const QueueInfo& queue) {
  const QueueSettings& settings = queue.settings;
  Json object{{"name", queue.name},
              {"ready", queue.ready},
              {"leased", queue.leased},
              {"delayed", queue.delayed},
              {"retrying", queue.retrying},
              {"bytes", queue.bytes},
              {"subscribers", queue.subscribers},
              {"paused", queue.paused},
              {"demand", queue.stats.demand}};
  object.update(describe(queue.stats));
  object.update({{"temporary", queue.temporary},
                 {"transient", settings.transient.value_or(false)},
                 {"lease", or_null(settings.lease)},
                 {"max_attempts", bound(settings.max_attempts.value_or(unlimited))},
                 {"backoff", or_null(settings.backoff)},
                 {"max_backoff", or_null(settings.max_backoff)},
                 {"dead_letter", settings.dead_letter.value_or("")},
                 {"max_message_bytes", settings.max_message_bytes.value_or(0)},
                 {"max_messages", bound(settings.max_messages.value_or(unlimited))},
                 {"max_bytes", bound(settings.max_bytes.value_or(unlimited))},
                 {"reclaim_grace", or_null(settings.reclaim_grace)},
                 {"breaker", describe(settings.breaker)},
                 {"delay", or_null(settings.delay)},
                 {"ttl", describe_ttl(settings.ttl)},
                 {"on_expiry", choice(settings.on_expiry)},
                 {"when_full", choice(settings.when_full)},
                 {"single_active", settings.single_active.value_or(false)},
                 {"rate_limit", format_rate(settings.rate_limit.value_or(Rate()))},
                 {"dedup_window", or_null(settings.dedup_window)},
                 {"dedup_by_content", settings.dedup_by_content.value_or(false)},
                 {"on_dead_letter", choice(settings.on_dead_letter)}});
  return object;
}

Json describe(const TopicInfo& topic) {
  Json object{{"name", topic.name}};
  if (topic.settings.unrouted_queue) {
    object["unrouted_queue"] = *topic.settings.unrouted_queue;
  } else {
    object["unrouted"] = choice(topic.settings.unrouted);
  }
  object["dedup_window"] = or_null(topic.settings.dedup_window);
  object["dedup_by_content"] = topic.settings.dedup_by_content.value_or(false);
  object["listeners"] = topic.listeners;
  object["binding_count"] = topic.binding_count;
  return object;
}

Json describe(const Binding& binding, bool json) {
  if (json) {
    return {
        {"queue", binding.queue}, {"routing_key", binding.routing_key}, {"where", binding.where}};
  }
  std::string flags = fmt::format("{} --routing-key '{}'", binding.queue, binding.routing_key);
  for (const std::string& condition : binding.where) {
    flags += fmt::format(" --where '{}'", condition);
  }
  return flags;
}

Json describe(const Delivery& delivery) {
  Json object = Json::object();
  object["id"] = delivery.id();
  add_bytes(object, "body", delivery.body());
  object["headers"] = delivery.headers();
  object["routing_key"] = delivery.routing_key();
  object["message_group"] = delivery.message_group();
  object["attempt"] = delivery.attempt();
  object["publish_time"] = format_time(delivery.publish_time());
  for (const auto& [name, value] : {std::pair("content_type", delivery.content_type()),
                                    std::pair("reply_to", delivery.reply_to()),
                                    std::pair("correlation_id", delivery.correlation_id()),
                                    std::pair("dedup_id", delivery.dedup_id())}) {
    if (!value.empty()) {
      object[name] = value;
    }
  }
  if (const std::uint32_t priority = delivery.priority(); priority != 0) {
    object["priority"] = priority;
  }
  add_unless_null(object, "delay", or_null(delivery.delay()));
  add_unless_null(object, "due_time", or_null(delivery.due_time()));
  add_unless_null(object, "ttl", or_null(delivery.ttl()));
  // So that a ready message looks the same to `peek` as to `sub`.
  if (const auto state = delivery.state(); state != State::ready) {
    add_unless_null(object, "state", choice(state));
  }
  add_unless_null(object, "ready_time", or_null(delivery.ready_time()));
  add_unless_null(object, "expire_time", or_null(delivery.expire_time()));
  if (const auto error = delivery.last_error()) {
    object["last_error"] = describe(*error);
  }
  if (const auto dead = delivery.dead_letter()) {
    object["dead_letter"] = {{"source", dead->source},
                             {"reason", dead->reason},
                             {"attempts", dead->attempts},
                             {"time", format_time(dead->time)}};
  }
  return object;
}

Json describe(const MessageCounts::Tally& tally) {
  return {{"messages", tally.messages},
          {"source", or_null(tally.source)},
          {"reason", or_null(tally.reason)},
          {"error_type", or_null(tally.error_type)}};
}

Json describe(const Filter& filter) {
  Json object = Json::object();
  add_unless_null(object, "id", or_null(filter.id));
  add_unless_null(object, "state", choice(filter.state));
  add_unless_null(object, "reason", or_null(filter.reason));
  add_unless_null(object, "error_type", or_null(filter.error_type));
  add_unless_null(object, "source", or_null(filter.source));
  add_unless_null(object, "since", or_null(filter.since));
  add_unless_null(object, "before", or_null(filter.before));
  add_unless_null(object, "where", filter.where.empty() ? Json() : Json(filter.where));
  add_unless_null(object, "message_group", or_null(filter.message_group));
  return object;
}

Json describe(const Job& job) {
  return {{"id", or_null(job.id)},
          {"kind", name_of(job.kind)},
          {"queue", job.queue},
          {"status", name_of(job.status)},
          {"total", job.total},
          {"done", job.done},
          {"skipped", job.skipped},
          {"note", or_null(job.note)},
          {"start_time", format_time(job.start_time)},
          {"rate", format_rate(job.rate)},
          {"filter", describe(job.filter)}};
}

template <typename T>
std::vector<Json> describe_each(const std::vector<T>& items) {
  std::vector<Json> objects;
  objects.reserve(items.size());
  for (const T& item : items) {
    objects.push_back(describe(item));
  }
  return objects;
}

/// In JSON the rows are the object's field `name`.
std::string render_with_table(Json object, const char* name, const std::vector<Json>& rows,
                              const std::vector<Column>& columns, bool json) {
  if (json) {
    object[name] = rows;
  }
  return render_fields(object, json) +
         (json || rows.empty() ? "" : "\n" + render_rows(rows, columns, false));
}

}  // namespace

void append_message(std::string& text, const Delivery& delivery, bool json) {
  if (json) {
    append_line(text, dump(describe(delivery)));
  } else {
    append_line(text, delivery.body());
  }
}

std::string format_in_batch(const Portion& batch, std::size_t index) {
  Json object = describe(batch.messages[index]);
  object["batch"] = {
      {"number", batch.number}, {"size", batch.messages.size()}, {"partial", batch.partial}};
  return dump(object);
}

std::string render(const Gathered::Reply& reply) {
  Json object = describe(reply.message);
  object["queue"] = or_null(reply.queue);
  return json_line(object);
}

std::string render(const QueueInfo& queue, bool json) {
  return render_with_table(describe(queue), "subscriber_list",
                           describe_each(queue.stats.subscribers),
                           {{"name", "subscriber"},
                            "address",
                            "prefetch",
                            "leased",
                            "acked",
                            {"acked_per_second", "acked/s"},
                            "failed",
                            "silent",
                            "standby",
                            {"breaker/state", "breaker"},
                            {"breaker/circuit", "circuit"}},
                           json);
}

std::string render(const BreakerInfo& circuit, bool json) {
  return render_with_table(describe(circuit), "transitions", describe_each(circuit.transitions),
                           {"time", "state", "cause"}, json);
}

std::string render(const std::vector<BreakerInfo>& circuits, bool json) {
  return render_rows(describe_each(circuits),
                     {"circuit", "state", "forced", "consumers", "failures", "trips", "open_until"},
                     json);
}

std::string render(const TopicInfo& topic, bool json) {
  Json object = describe(topic);
  object["bindings"] = Json::array();
  for (const Binding& binding : topic.bindings) {
    object["bindings"].push_back(describe(binding, json));
  }
  return render_fields(object, json);
}

std::string render(const std::vector<QueueInfo>& queues, bool json) {
  std::vector<Json> rows = describe_each(queues);
  for (std::size_t row = 0; row < rows.size() && !json; ++row) {
    if (const auto age = queues[row].stats.oldest_age) {
      rows[row]["oldest"] = format_duration(std::chrono::floor<std::chrono::seconds>(*age));
    }
  }
  return render_rows(rows,
                     {"name",
                      "ready",
                      "leased",
                      "delayed",
                      "retrying",
                      "bytes",
                      "subscribers",
                      "transient",
                      "demand",
                      "oldest",
                      {"published_per_second", "in/s"},
                      {"acked_per_second", "acked/s"},
                      {"stall/reason", "stall"}},
                     json);
}

std::string render(const std::vector<TopicInfo>& topics, bool json) {
  return render_rows(describe_each(topics),
                     {"name", "binding_count", "listeners", "unrouted", "unrouted_queue"}, json);
}

std::string render(const MessageCounts& counts, bool json) {
  return render_with_table({{"messages", counts.messages}}, "tallies",
                           describe_each(counts.tallies),
                           {"messages", "source", "reason", "error_type"}, json);
}

std::string render(const Job& job, bool json) {
  return render_fields(describe(job), json);
}

std::string render(const std::vector<Job>& jobs, bool json) {
  return render_rows(describe_each(jobs),
                     {"id", "kind", "queue", "status", "total", "done", "skipped", "start_time"},
                     json);
}

std::string render(const std::vector<std::string>& namespaces, bool json) {
  std::vector<Json> rows;
  rows.reserve(namespaces.size());
  for (const std::string& name : namespaces) {
    rows.push_back({{"name", name}});
  }
  return render_rows(rows, {"name"}, json);
}

std::string render_confirm(const Published& published, std::optional<std::uint64_t> line) {
  Json object{{"id", published.id}, {"duplicate", published.duplicate}};
  if (line) {
    object["line"] = *line;
  }
  return json_line(object);
}

std::string format_headers(const Headers& headers) {
  return dump(Json(headers));
}

}  // namespace weir::cli
