#include "broker/core/cron.h"

#include <absl/strings/numbers.h>

#include <algorithm>
#include <bitset>
#include <span>

#include "proto/wire/text.h"
#include "tests/fuzz/targets.h"

namespace weir::fuzz {
namespace {

/// A field's text, made together with the values that it means.
struct CronPart {
  CronPart(Input& input, int least, int most, std::span<const char* const> names = {}) {
    // Clocks change in the small hours.
    const auto from = [&](int low, int high) {
      const int span = input.percent(50) ? std::min(4, high - low + 1) : high - low + 1;
      return low + static_cast<int>(input.below(span));
    };
    const auto spell = [&](int value) {
      return names.empty() || input.percent(50) ? std::to_string(value)
                                                : names[(value - least) % names.size()];
    };
    // Sunday is also 7, where it is spelt out.
    const int highest = most == 6 ? 7 : most;
    for (int left = input.one_of({1, 1, 1, 2, 3}); left != 0; --left) {
      int first = least;
      int last = most;
      const int step = input.percent(25) ? from(1, most) : 0;
      if (!input.percent(names.empty() && least == 0 ? 75 : 25)) {
        text += "*";
      } else if (first = from(least, most); input.percent(40)) {
        last = from(first, first == 0 ? most : highest);
        text += spell(first);
        text += "-" + spell(last);
      } else {
        last = step == 0 ? first : most;
        text += spell(first);
      }
      text += (step == 0 ? "" : fmt::format("/{}", step)) + (left == 1 ? "" : ",");
      for (int value = first; value <= last; value += std::max(step, 1)) {
        values.set(value == 7 && most == 6 ? 0 : value);
      }
    }
  }

  std::string text;
  std::bitset<60> values;
};

constexpr std::array month_names{"JAN", "feb", "Mar", "APR", "may", "Jun",
                                 "JUL", "aug", "Sep", "OCT", "nov", "Dec"};
constexpr std::array day_names{"SUN", "mon", "Tue", "WED", "thu", "Fri", "SAT"};

/// Says of each minute whether it ticks.
struct PlainCron {
  PlainCron(Input& input, Input& dates)
      : minute(input, 0, 59),
        hour(input, 0, 23),
        day(dates, 1, 31),
        month(dates, 1, 12, month_names),
        weekday(dates, 0, 6, day_names) {}

  [[nodiscard]] std::string text() const {
    return fmt::format("{} {}  {}\t{} {}", minute.text, hour.text, day.text, month.text,
                       weekday.text);
  }

  [[nodiscard]] bool has(absl::CivilDay date) const {
    const absl::CivilDay a_sunday(1970, 1, 4);
    const bool on_day = day.values[date.day()];
    const bool on_weekday = weekday.values[(date - a_sunday) % 7];
    const bool both = day.text.starts_with('*') || weekday.text.starts_with('*');
    return month.values[date.month()] && (both ? on_day && on_weekday : on_day || on_weekday);
  }

  [[nodiscard]] bool has(absl::CivilMinute time) const {
    return minute.values[time.minute()] && hour.values[time.hour()] && has(absl::CivilDay(time));
  }

  [[nodiscard]] bool ever_ticks() const {
    absl::CivilDay date(2000);
    while (date.year() < 2028 && !has(date)) {
      ++date;
    }
    return date.year() < 2028;
  }

  [[nodiscard]] bool ticks_at(absl::Time time, const absl::TimeZone& zone) const {
    const auto clock = [&](int ago) { return ToCivilMinute(time - absl::Minutes(ago), zone); };
    const absl::CivilMinute now = clock(0);
    if (hour.values.count() == 24) {
      return has(now);
    }
    for (absl::CivilMinute skipped = clock(1) + 1; skipped < now; ++skipped) {
      if (has(skipped)) {
        return true;
      }
    }
    bool ticks = has(now);
    for (int ago = 1; ticks && ago <= 4 * 60; ++ago) {
      ticks = clock(ago) != now;
    }
    return ticks;
  }

  [[nodiscard]] absl::Time next_after(absl::Time after, const absl::TimeZone& zone) const {
    absl::Time time = absl::FromUnixSeconds((absl::ToUnixSeconds(after) / 60 + 1) * 60);
    while (!ticks_at(time, zone)) {
      const absl::CivilDay today = ToCivilDay(time, zone);
      const bool near = has(today) || has(today + 1);
      time += absl::Minutes(near ? 1 : 12 * 60);
    }
    return time;
  }

  CronPart minute;
  CronPart hour;
  CronPart day;
  CronPart month;
  CronPart weekday;
};

core::Time core_time(absl::Time time) {
  return core::Time(core::Duration(absl::ToUnixMicros(time)));
}

/// Mostly within hours of a change of the zone's clocks.
absl::Time time_from(Input& input, const absl::TimeZone& zone) {
  absl::Time time = FromCivil(absl::CivilDay(2000) + static_cast<int>(input.below(20'000)), zone);
  if (absl::TimeZone::CivilTransition change;
      !input.percent(20) && zone.NextTransition(time, &change)) {
    time = zone.At(change.to).trans;
  }
  time += absl::Minutes(static_cast<int>(input.below(5 * 60)) - (3 * 60));
  return time + absl::Microseconds(input.one_of({0, 1, -1, 30'000'000}));
}

void check_any_cron(const std::string& text) {
  const core::Result<core::Cron> cron = core::Cron::parse(text);
  if (cron) {
    const core::Time next = cron->next_after({}, absl::UTCTimeZone());
    require(next > core::Time() && next != core::never, "{} is accepted, and never ticks", text);
    return;
  }
  const std::string& message = cron.error().message();
  constexpr std::string_view lead = "at position ";
  const std::size_t at = message.rfind(lead) + lead.size();
  std::size_t position = 0;
  require(wire::is_utf8(message) &&
              absl::SimpleAtoi(message.substr(at, message.find(',', at) - at), &position) &&
              position != 0 && position <= text.size() + 1,
          "a refusal is not UTF-8, or has no position in the text: {}", message);
}

}  // namespace

void fuzz_cron(Input input) {
  check_any_cron(std::string(Input(input).rest()));

  // They change by an hour, half an hour, two hours or a whole day, and some at midnight.
  const char* name =
      input.one_of({"Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "Antarctica/Troll",
                    "Pacific/Apia", "America/Havana", "America/Santiago", "Asia/Kathmandu", "UTC"});
  const absl::TimeZone zone = core::load_zone(name).value();
  absl::Time time = time_from(input, zone);
  // With no choices, each field is a star. Few others would tick on the day of a change.
  Input none("");
  const PlainCron plain(input, input.percent(50) ? input : none);
  std::string text = plain.text();
  const core::Result<core::Cron> cron = core::Cron::parse(text);
  require(cron.has_value() == plain.ever_ticks(), "{} is wrongly accepted or refused", text);
  for (int ticks = 0; cron && ticks < 3; ++ticks) {
    const absl::Time next = plain.next_after(time, zone);
    require(cron->next_after(core_time(time), zone) == core_time(next),
            "after {} in {}, {} does not tick next at {}", FormatTime(time, zone), name, text,
            FormatTime(next, zone));
    time = next;
  }

  const std::size_t at = input.below(text.size());
  const std::size_t length = input.below(3);
  check_any_cron(text.replace(at, length, input.text(3)));
}

Seeds cron_seeds() {
  Seeds seeds = random_seeds(300, 100);
  seeds.insert(seeds.end(),
               {"*/15 8-19 * * MON-FRI", "30 2 * * *", " @Daily ", "0 0 29 2 */7", "0 0 30 2 *",
                "* * * * 6-0", "* * * * * *", "99999999999 * * * *", ""});
  return seeds;
}

}  // namespace weir::fuzz
