#include "broker/core/settings.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <google/protobuf/reflection.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <vector>

#include "broker/core/cron.h"
#include "proto/wire/text.h"

namespace weir::core {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using std::chrono::minutes;
using std::chrono::seconds;

constexpr Duration default_lease = seconds(30);
constexpr std::uint32_t default_max_attempts = 20;
constexpr Duration default_backoff = seconds(1);
constexpr Duration default_max_backoff = minutes(5);
constexpr Duration default_reclaim_grace = seconds(1);
constexpr std::uint32_t default_threshold = 5;
constexpr Duration default_trip_timeout = seconds(30);
constexpr Duration default_rate_period = seconds(1);
constexpr Duration default_dedup_window = minutes(10);
constexpr DurationRange dedup_window_range{std::chrono::milliseconds(1), std::chrono::days(366)};
constexpr Duration longest_backoff = std::chrono::days(30);

std::size_t fields_set(const Message& settings) {
  std::vector<const FieldDescriptor*> fields;
  settings.GetReflection()->ListFields(settings, &fields);
  return fields.size();
}

std::string setting_text(const Message& settings, const FieldDescriptor* field) {
  const auto* reflection = settings.GetReflection();
  if (field->is_repeated()) {
    const auto items = reflection->GetRepeatedFieldRef<std::string>(settings, field);
    return fmt::format("[{}]", fmt::join(std::set(items.begin(), items.end()), ", "));
  }
  if (!reflection->HasField(settings, field)) {
    return "unset";
  }
  if (field->message_type() == google::protobuf::Duration::descriptor()) {
    return to_text(wire::from_proto(
        static_cast<const google::protobuf::Duration&>(reflection->GetMessage(settings, field))));
  }
  if (field->message_type() == v1::BreakerSettings::descriptor()) {
    return is_off(static_cast<const v1::BreakerSettings&>(reflection->GetMessage(settings, field)))
               ? "unset"
               : "set";
  }
  if (field->message_type() == v1::Rate::descriptor()) {
    const auto& rate = static_cast<const v1::Rate&>(reflection->GetMessage(settings, field));
    const Duration period =
        rate.has_period() ? wire::from_proto(rate.period()) : default_rate_period;
    return rate.count() == 0 ? "unlimited" : fmt::format("{}/{}", rate.count(), to_text(period));
  }
  std::string text;
  google::protobuf::TextFormat::Printer printer;
  printer.SetSingleLineMode(true);
  printer.PrintFieldValueToString(settings, field, -1, &text);
  if (field->message_type() != nullptr) {
    return fmt::format("{{ {}}}", text);
  }
  return field->enum_type() != nullptr ? absl::AsciiStrToLower(text) : text;
}

void list_differences(const std::string& prefix, const Message& given, const Message& existing,
                      std::vector<std::string>& differences) {
  const auto* reflection = given.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection->ListFields(given, &fields);
  for (const FieldDescriptor* field : fields) {
    const std::string wanted = setting_text(given, field);
    if (const std::string actual = setting_text(existing, field); actual != wanted) {
      differences.push_back(fmt::format("{}{} is {}, not {}", prefix, field->name(),
                                        wire::cut_text(actual, 2 * max_name_length),
                                        wire::cut_text(wanted, 2 * max_name_length)));
    } else if (field->message_type() == v1::BreakerSettings::descriptor() && wanted == "set") {
      list_differences(field->name() + ".", reflection->GetMessage(given, field),
                       reflection->GetMessage(existing, field), differences);
    }
  }
}

Result<> check_known(const Message& settings) {
  if (const auto& unknown = settings.GetReflection()->GetUnknownFields(settings);
      !unknown.empty()) {
    return refuse(v1::INVALID_SETTING, "setting number {} is unknown to this version of Weir",
                  unknown.field(0).number());
  }
  return {};
}

/// A merge alone would mix the seconds of one duration with the nanoseconds of another.
template <typename Settings>
Settings overlaid(Settings base, const Settings& given) {
  std::vector<const FieldDescriptor*> fields;
  given.GetReflection()->ListFields(given, &fields);
  for (const FieldDescriptor* field : fields) {
    base.GetReflection()->ClearField(&base, field);
  }
  base.MergeFrom(given);
  return base;
}

v1::QueueSettings defaults_beside(std::string_view queue, const v1::QueueSettings& given) {
  v1::QueueSettings defaults;
  defaults.set_transient(false);
  *defaults.mutable_lease() = wire::to_proto(default_lease);
  defaults.set_max_attempts(default_max_attempts);
  const Duration max_backoff =
      given.has_max_backoff() ? wire::from_proto(given.max_backoff())
                              : std::max(default_max_backoff, wire::from_proto(given.backoff()));
  *defaults.mutable_max_backoff() = wire::to_proto(max_backoff);
  *defaults.mutable_backoff() = wire::to_proto(std::clamp(max_backoff, {}, default_backoff));
  defaults.set_dead_letter(default_dead_letter(queue));
  defaults.set_max_message_bytes(default_max_message_bytes);
  defaults.set_max_messages(0);
  defaults.set_max_bytes(0);
  *defaults.mutable_reclaim_grace() = wire::to_proto(default_reclaim_grace);
  defaults.mutable_delay();
  defaults.mutable_ttl();
  defaults.set_on_expiry(v1::QueueSettings::DEAD_LETTER);
  defaults.set_when_full(v1::QueueSettings::REFUSE);
  defaults.set_single_active(false);
  *defaults.mutable_dedup_window() = wire::to_proto(default_dedup_window);
  defaults.set_dedup_by_content(false);
  defaults.set_on_dead_letter(v1::QueueSettings::MOVE_ON);
  return defaults;
}

/// Refuses an enum that is set to zero or to a value that it does not have.
Result<> check_choices(const Message& settings) {
  std::vector<const FieldDescriptor*> fields;
  settings.GetReflection()->ListFields(settings, &fields);
  for (const FieldDescriptor* field : fields) {
    const auto* type = field->enum_type();
    const int value = type == nullptr ? 0 : settings.GetReflection()->GetEnumValue(settings, field);
    if (type != nullptr && (value == 0 || type->FindValueByNumber(value) == nullptr)) {
      return refuse(v1::INVALID_SETTING, "{} must be {} or {}", field->name(),
                    type->value(1)->name(), type->value(2)->name());
    }
  }
  return {};
}

}  // namespace

Result<> check_name(std::string_view name) {
  const auto allowed = [](char letter) {
    return absl::ascii_isalnum(letter) || letter == '.' || letter == '-' || letter == '_';
  };
  if (name.empty() || name.size() > max_name_length || !std::ranges::all_of(name, allowed)) {
    return refuse(v1::INVALID_NAME,
                  "{} is not a valid name; use 1 to {} letters, digits, '.', '-' and '_'",
                  wire::quote(name), max_name_length);
  }
  return {};
}

Result<> check_new_name(std::string_view kind, std::string_view name, std::size_t existing) {
  constexpr std::size_t most = 10'000;
  if (existing >= most) {
    return refuse(v1::TOO_MANY_NAMES, "the namespace has {} {}s, which is the limit; delete one",
                  most, kind);
  }
  return check_name(name);
}

Result<std::uint64_t> check_page_size(bool given, std::uint32_t value) {
  constexpr std::uint32_t default_page_size = 100;
  return check_number(v1::INVALID_REQUEST, "page_size", given ? value : default_page_size, 1,
                      wire::max_page_size);
}

std::string default_dead_letter(std::string_view queue) {
  return fmt::format("{}.dead", queue);
}

Result<v1::QueueSettings> complete(std::string_view queue, v1::QueueSettings given) {
  given = overlaid(defaults_beside(queue, given), given);
  Checks checks(v1::INVALID_SETTING);
  checks.require(check_known(given));
  checks.require(check_choices(given));
  checks.duration("lease", given.lease(), lease_range);
  const Duration backoff = checks.duration("backoff", given.backoff(), {{}, longest_backoff});
  checks.duration("max_backoff", given.max_backoff(), {backoff, longest_backoff});
  checks.number("max_message_bytes", given.max_message_bytes(), 1, wire::largest_message_bytes);
  checks.duration("reclaim_grace", given.reclaim_grace(), {{}, std::chrono::hours(1)});
  checks.duration("delay", given.delay(), {{}, wire::max_wait});
  if (checks.duration("ttl", given.ttl(), {{}, wire::max_wait}) != Duration(0) &&
      given.on_dead_letter() == v1::QueueSettings::HOLD_GROUP) {
    checks.require(refuse(v1::FEATURES_CONFLICT,
                          "a ttl would tear gaps in the groups that on_dead_letter = hold_group "
                          "keeps whole; set one or the other"));
  }
  checks.duration("dedup_window", given.dedup_window(), dedup_window_range);
  *given.mutable_rate_limit() = checks.take(complete("rate_limit", given.rate_limit()));
  // The default may be longer than a name that users choose.
  if (given.dead_letter() != default_dead_letter(queue)) {
    checks.require(check_name(given.dead_letter()));
  }
  if (given.has_breaker()) {
    *given.mutable_breaker() = checks.take(complete(given.breaker()));
  }
  return checks.give(std::move(given));
}

Result<v1::QueueSettings> updated(std::string_view queue, v1::QueueSettings settings,
                                  const v1::QueueSettings& changes) {
  if (changes.has_transient() && changes.transient() != settings.transient()) {
    return refuse(v1::INVALID_SETTING, "queue {} is {}, which cannot change; make another queue",
                  wire::quote(queue), settings.transient() ? "transient" : "persistent");
  }
  return complete(queue, overlaid(std::move(settings), changes));
}

Result<v1::Rate> complete(std::string_view field, v1::Rate given) {
  if (!given.has_period()) {
    *given.mutable_period() = wire::to_proto(default_rate_period);
  }
  Checks checks(v1::INVALID_SETTING);
  checks.require(check_known(given));
  checks.duration(fmt::format("the period of {}", field), given.period(),
                  {std::chrono::milliseconds(1), std::chrono::days(30)});
  return checks.give(std::move(given));
}

Result<v1::BreakerSettings> complete(v1::BreakerSettings given) {
  constexpr DurationRange up_to_a_day{std::chrono::milliseconds(1), std::chrono::days(1)};
  Checks checks(v1::INVALID_SETTING);
  checks.require(check_known(given));
  if (!given.circuit().empty()) {
    checks.require(check_name(given.circuit()));
  }
  if (is_off(given) && fields_set(given) != 1) {
    checks.require(refuse(v1::INVALID_SETTING,
                          "a threshold of 0 means no breaker, so leave out its other settings"));
  }
  if (is_off(given) || only_names_circuit(given)) {
    return checks.give(std::move(given));
  }
  given = with_defaults(std::move(given));
  checks.number("the breaker's threshold", given.threshold(), 0, 10'000);
  checks.number("the breaker's probes", given.probes(), 1, 1000);
  checks.duration("the breaker's trip_timeout", given.trip_timeout(), up_to_a_day);
  if (given.has_window()) {
    checks.duration("the breaker's window", given.window(), up_to_a_day);
  }
  if (given.has_probe_timeout()) {
    checks.duration("the breaker's probe_timeout", given.probe_timeout(), handler_timeout_range);
  }
  checks.number("the number of error_types", given.error_types_size(), 0, 32);
  for (const std::string& type : given.error_types()) {
    checks.text("an error type", type, wire::max_error_type_bytes);
  }
  return checks.give(std::move(given));
}

v1::BreakerSettings with_defaults(v1::BreakerSettings given) {
  if (!given.has_threshold()) {
    given.set_threshold(default_threshold);
  }
  if (!given.has_trip_timeout()) {
    *given.mutable_trip_timeout() = wire::to_proto(default_trip_timeout);
  }
  if (!given.has_probes()) {
    given.set_probes(1);
  }
  return given;
}

bool only_names_circuit(const v1::BreakerSettings& settings) {
  return fields_set(settings) == 1 && !settings.circuit().empty();
}

bool is_off(const v1::BreakerSettings& settings) {
  return settings.has_threshold() && settings.threshold() == 0;
}

Result<v1::TopicSettings> complete(v1::TopicSettings given) {
  v1::TopicSettings defaults;
  defaults.set_unrouted(v1::TopicSettings::REFUSE);
  *defaults.mutable_dedup_window() = wire::to_proto(default_dedup_window);
  defaults.set_dedup_by_content(false);
  given = overlaid(std::move(defaults), given);
  Checks checks(v1::INVALID_SETTING);
  checks.require(check_known(given));
  checks.require(check_choices(given));
  checks.duration("dedup_window", given.dedup_window(), dedup_window_range);
  return checks.give(std::move(given));
}

Result<v1::BucketSettings> complete(v1::BucketSettings given) {
  given.set_transient(given.transient());
  Checks checks(v1::INVALID_SETTING);
  checks.require(check_known(given));
  checks.duration("ttl", *given.mutable_ttl(), {{}, wire::max_wait});
  return checks.give(std::move(given));
}

Result<v1::ScheduleSettings> complete(v1::ScheduleSettings given) {
  constexpr std::size_t most_message_bytes = 16 * wire::kib;
  Checks checks(v1::INVALID_SETTING);
  checks.require(check_known(given));
  given.set_paused(given.paused());
  const v1::Message& message = *given.mutable_message();
  checks.number("the size of the message", message.ByteSizeLong(), 0, most_message_bytes);
  if (given.destination().empty() || given.timing_case() == v1::ScheduleSettings::TIMING_NOT_SET) {
    checks.require(refuse(v1::INVALID_SETTING,
                          "a schedule needs a destination, and a cron expression or an interval"));
  } else if (!message.dedup_id().empty() || message.has_due_time()) {
    checks.require(refuse(v1::FEATURES_CONFLICT,
                          "a schedule's message takes no dedup_id or due_time; leave those out"));
  } else if (given.has_interval() && given.has_time_zone()) {
    checks.require(refuse(v1::FEATURES_CONFLICT,
                          "only a cron expression has a time_zone; leave it out of an interval"));
  } else if (given.has_interval()) {
    checks.duration("interval", given.interval(), {std::chrono::milliseconds(100), wire::max_wait});
  } else {
    checks.take(Cron::parse(checks.text("cron", given.cron(), wire::max_property_bytes)));
    given.set_time_zone(given.has_time_zone() ? given.time_zone() : "UTC");
  }
  return checks.give(std::move(given));
}

Result<v1::ScheduleSettings> updated(v1::ScheduleSettings settings,
                                     const v1::ScheduleSettings& changes) {
  if (changes.has_interval()) {
    settings.clear_time_zone();
  }
  return complete(overlaid(std::move(settings), changes));
}

Result<> check_agreement(std::string_view kind, std::string_view name, const Message& given,
                         const Message& existing) {
  std::vector<std::string> differences;
  list_differences("", given, existing, differences);
  if (!differences.empty()) {
    return refuse(v1::SETTINGS_DIFFER,
                  "{} {} exists with other settings: {}; leave those out, or {} it first", kind,
                  wire::quote(name), fmt::join(differences, "; "),
                  kind == "queue" || kind == "schedule" ? "update" : "delete");
  }
  return check_known(given);
}

Duration backoff_after(const v1::QueueSettings& settings, std::uint32_t failures, double jitter) {
  const auto first = static_cast<double>(wire::from_proto(settings.backoff()).count());
  const auto longest = static_cast<double>(wire::from_proto(settings.max_backoff()).count());
  const double doubled = std::ldexp(first, static_cast<int>(std::min(failures - 1, 64U)));
  // At the cap the spread goes downwards, so that retries stay spread and the cap stays a cap.
  const double spread = jitter / 5;
  const double wait = std::min(doubled * (1 + spread), longest * (1 - spread));
  return Duration(std::llround(std::max(wait, first)));
}

}  // namespace weir::core
