#include "client/cli/render.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/time/time.h>
#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "client/cli/output.h"
#include "client/cli/values.h"
#include "proto/wire/text.h"

namespace weir::cli {
namespace {

using Json = nlohmann::ordered_json;
using Table = std::vector<std::vector<std::string>>;

std::string dump(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string json_line(const Json& value) {
  std::string text;
  append_line(text, dump(value));
  return text;
}

std::string cell(const Json& value) {
  return value.is_string() ? value.get<std::string>() : dump(value);
}

std::string align(const Table& table) {
  std::vector<std::size_t> widths(table.front().size());
  for (const auto& row : table) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], row[column].size());
    }
  }
  std::string text;
  for (const auto& row : table) {
    std::string line;
    for (std::size_t column = 0; column + 1 < row.size(); ++column) {
      line += fmt::format("{:{}}  ", row[column], widths[column]);
    }
    append_line(text, line + row.back());
  }
  return text;
}

/// A row for each field, and for each item of a field that is a list.
std::string render_fields(const Json& object, bool json) {
  if (json) {
    return json_line(object);
  }
  Table table;
  for (const auto& field : object.items()) {
    for (const Json& item : field.value()) {
      table.push_back({field.key(), cell(item)});
    }
  }
  return align(table);
}

std::string render_rows(const std::vector<Json>& objects, const std::vector<std::string>& columns,
                        bool json) {
  if (json) {
    std::string text;
    for (const Json& object : objects) {
      text += json_line(object);
    }
    return text;
  }
  Table table(objects.size() + 1);
  for (const std::string& column : columns) {
    table.front().push_back(absl::AsciiStrToUpper(column));
    for (std::size_t row = 0; row < objects.size(); ++row) {
      table[row + 1].push_back(cell(objects[row].value(column, Json("-"))));
    }
  }
  return align(table);
}

Json bound(std::uint64_t value) {
  return value == unlimited ? Json("unlimited") : Json(value);
}

Json describe(const QueueInfo& queue) {
  const QueueSettings& settings = queue.settings;
  return {{"name", queue.name},
          {"ready", queue.ready},
          {"leased", queue.leased},
          {"delayed", 0},
          {"retrying", queue.retrying},
          {"bytes", queue.bytes},
          {"subscribers", queue.subscribers},
          {"temporary", queue.temporary},
          {"transient", settings.transient.value_or(false)},
          {"lease", format_duration(settings.lease.value_or(Duration()))},
          {"max_attempts", bound(settings.max_attempts.value_or(unlimited))},
          {"backoff", format_duration(settings.backoff.value_or(Duration()))},
          {"max_backoff", format_duration(settings.max_backoff.value_or(Duration()))},
          {"dead_letter", settings.dead_letter.value_or("")},
          {"max_message_bytes", settings.max_message_bytes.value_or(0)},
          {"max_messages", bound(settings.max_messages.value_or(unlimited))},
          {"max_bytes", bound(settings.max_bytes.value_or(unlimited))}};
}

Json describe(const TopicInfo& topic) {
  Json object{{"name", topic.name}};
  if (topic.settings.unrouted_queue) {
    object["unrouted_queue"] = *topic.settings.unrouted_queue;
  } else {
    object["unrouted"] = topic.settings.unrouted == Unrouted::drop ? "drop" : "refuse";
  }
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
  if (const std::string_view body = delivery.body(); wire::is_utf8(body)) {
    object["body"] = body;
  } else {
    object["body_base64"] = absl::Base64Escape({body.data(), body.size()});
  }
  object["headers"] = delivery.headers();
  object["routing_key"] = delivery.routing_key();
  object["attempt"] = delivery.attempt();
  object["publish_time"] = format_time(delivery.publish_time());
  for (const auto& [name, value] : {std::pair("content_type", delivery.content_type()),
                                    std::pair("reply_to", delivery.reply_to()),
                                    std::pair("correlation_id", delivery.correlation_id())}) {
    if (!value.empty()) {
      object[name] = value;
    }
  }
  if (const auto error = delivery.last_error()) {
    object["last_error"] = {{"type", error->type}, {"text", error->text}};
  }
  if (const auto dead = delivery.dead_letter()) {
    object["dead_letter"] = {{"source", dead->source},
                             {"reason", dead->reason},
                             {"attempts", dead->attempts},
                             {"time", format_time(dead->time)}};
  }
  return object;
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

}  // namespace

void append_message(std::string& text, const Delivery& delivery, bool json) {
  if (json) {
    append_line(text, dump(describe(delivery)));
  } else {
    append_line(text, delivery.body());
  }
}

std::string render(const QueueInfo& queue, bool json) {
  return render_fields(describe(queue), json);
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
  return render_rows(describe_each(queues),
                     {"name", "ready", "leased", "retrying", "bytes", "subscribers", "transient"},
                     json);
}

std::string render(const std::vector<TopicInfo>& topics, bool json) {
  return render_rows(describe_each(topics),
                     {"name", "binding_count", "listeners", "unrouted", "unrouted_queue"}, json);
}

std::string render_confirm(std::string_view id, std::optional<std::uint64_t> line) {
  Json object{{"id", id}, {"duplicate", false}};
  if (line) {
    object["line"] = *line;
  }
  return json_line(object);
}

std::string format_headers(const Headers& headers) {
  return dump(Json(headers));
}

std::string format_time(std::chrono::system_clock::time_point time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::FromChrono(time), absl::UTCTimeZone());
}

}  // namespace weir::cli
