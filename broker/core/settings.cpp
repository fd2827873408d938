#include "broker/core/settings.h"

#include <absl/strings/ascii.h>
#include <absl/time/time.h>
#include <fmt/format.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <cmath>
#include <vector>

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
constexpr Duration longest_backoff = std::chrono::days(30);

std::string to_text(Duration duration) {
  return absl::FormatDuration(absl::FromChrono(duration));
}

std::string to_text(const Message& settings, const FieldDescriptor* field) {
  const auto* reflection = settings.GetReflection();
  if (!reflection->HasField(settings, field)) {
    return "unset";
  }
  if (field->message_type() == google::protobuf::Duration::descriptor()) {
    return to_text(wire::from_proto(
        static_cast<const google::protobuf::Duration&>(reflection->GetMessage(settings, field))));
  }
  std::string text;
  google::protobuf::TextFormat::PrintFieldValueToString(settings, field, -1, &text);
  return field->enum_type() != nullptr ? absl::AsciiStrToLower(text) : text;
}

Result<> check_known(const Message& settings) {
  if (const auto& unknown = settings.GetReflection()->GetUnknownFields(settings);
      !unknown.empty()) {
    return refuse(v1::INVALID_SETTING, "setting number {} is unknown to this version of Weir",
                  unknown.field(0).number());
  }
  return {};
}

void fill_defaults(std::string_view queue, v1::QueueSettings& settings) {
  v1::QueueSettings defaults;
  defaults.set_transient(false);
  defaults.set_max_attempts(default_max_attempts);
  defaults.set_dead_letter(default_dead_letter(queue));
  defaults.set_max_message_bytes(default_max_message_bytes);
  defaults.set_max_messages(0);
  defaults.set_max_bytes(0);
  defaults.MergeFrom(settings);
  settings = std::move(defaults);

  // A merge would mix the seconds of one duration with the nanoseconds of another.
  if (!settings.has_lease()) {
    *settings.mutable_lease() = wire::to_proto(default_lease);
  }
  if (!settings.has_max_backoff()) {
    *settings.mutable_max_backoff() =
        wire::to_proto(std::max(default_max_backoff, wire::from_proto(settings.backoff())));
  }
  if (!settings.has_backoff()) {
    *settings.mutable_backoff() = wire::to_proto(
        std::clamp(wire::from_proto(settings.max_backoff()), Duration(0), default_backoff));
  }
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

Result<Duration> check_duration(v1::Reason reason, std::string_view field,
                                const google::protobuf::Duration& value, DurationRange range) {
  const Duration duration = wire::from_proto(value);
  if (duration < range.least || duration > range.most) {
    return refuse(reason, "{} is {}; it must be from {} to {}", field, to_text(duration),
                  to_text(range.least), to_text(range.most));
  }
  return duration;
}

Result<std::uint64_t> check_number(v1::Reason reason, std::string_view field, std::uint64_t value,
                                   std::uint64_t least, std::uint64_t most) {
  if (value < least || value > most) {
    return refuse(reason, "{} is {}; it must be from {} to {}", field, value, least, most);
  }
  return value;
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
  constexpr v1::Reason invalid = v1::INVALID_SETTING;
  fill_defaults(queue, given);
  const Result<> checked =
      check_known(given)
          .and_then([&] { return check_duration(invalid, "lease", given.lease(), lease_range); })
          .and_then([&](Duration) {
            return check_duration(invalid, "backoff", given.backoff(), {{}, longest_backoff});
          })
          .and_then([&](Duration backoff) {
            return check_duration(invalid, "max_backoff", given.max_backoff(),
                                  {backoff, longest_backoff});
          })
          .and_then([&](Duration) {
            return check_number(invalid, "max_message_bytes", given.max_message_bytes(), 1,
                                wire::largest_message_bytes);
          })
          .and_then([&](std::uint64_t) {
            // The default may be longer than a name that users choose.
            return given.dead_letter() == default_dead_letter(queue)
                       ? Result<>()
                       : check_name(given.dead_letter());
          });
  if (!checked) {
    return pass_on(checked);
  }
  return given;
}

Result<v1::TopicSettings> complete(v1::TopicSettings given) {
  if (const auto known = check_known(given); !known) {
    return pass_on(known);
  }
  if (given.when_unrouted_case() == v1::TopicSettings::WHEN_UNROUTED_NOT_SET) {
    given.set_unrouted(v1::TopicSettings::REFUSE);
  }
  if (given.has_unrouted() && given.unrouted() != v1::TopicSettings::REFUSE &&
      given.unrouted() != v1::TopicSettings::DROP) {
    return refuse(v1::INVALID_SETTING, "unrouted must be REFUSE or DROP");
  }
  return given;
}

Result<> check_agreement(std::string_view kind, std::string_view name, const Message& given,
                         const Message& existing) {
  std::vector<const FieldDescriptor*> fields;
  given.GetReflection()->ListFields(given, &fields);
  std::vector<std::string> differences;
  for (const FieldDescriptor* field : fields) {
    const std::string wanted = to_text(given, field);
    if (const std::string actual = to_text(existing, field); actual != wanted) {
      differences.push_back(fmt::format("{} is {}, not {}", field->name(), actual,
                                        wire::cut_text(wanted, 2 * max_name_length)));
    }
  }
  if (!differences.empty()) {
    return refuse(v1::SETTINGS_DIFFER,
                  "{} {} exists with other settings: {}; leave those out, or delete it first", kind,
                  wire::quote(name), fmt::join(differences, "; "));
  }
  return check_known(given);
}

Duration backoff_after(const v1::QueueSettings& settings, std::uint32_t attempts, double jitter) {
  const auto first = static_cast<double>(wire::from_proto(settings.backoff()).count());
  const auto longest = static_cast<double>(wire::from_proto(settings.max_backoff()).count());
  const double doubled = std::ldexp(first, static_cast<int>(std::min(attempts - 1, 64U)));
  // At the cap the spread goes downwards, so that retries stay spread and the cap stays a cap.
  const double spread = jitter / 5;
  const double wait = std::min(doubled * (1 + spread), longest * (1 - spread));
  return Duration(std::llround(std::max(wait, first)));
}

}  // namespace weir::core
