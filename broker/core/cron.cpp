#include "broker/core/cron.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <utility>

#include "proto/wire/text.h"

namespace weir::core {
namespace {

struct CronField {
  std::string_view name;
  int least;
  int most;
  /// Three letters for each value, from the least.
  std::string_view words;
};

constexpr std::array cron_fields{CronField{"minute", 0, 59, ""}, CronField{"hour", 0, 23, ""},
                                 CronField{"day of the month", 1, 31, ""},
                                 CronField{"month", 1, 12, "janfebmaraprmayjunjulaugsepoctnovdec"},
                                 CronField{"day of the week", 0, 7, "sunmontuewedthufrisat"}};

using Macro = std::pair<std::string_view, std::string_view>;
constexpr std::array cron_macros{Macro{"@hourly", "0 * * * *"}, Macro{"@daily", "0 0 * * *"},
                                 Macro{"@weekly", "0 0 * * 0"}, Macro{"@monthly", "0 0 1 * *"},
                                 Macro{"@yearly", "0 0 1 1 *"}};

class CronReader {
 public:
  explicit CronReader(std::string_view text) : text_(text) {}

  /// Returns whether anything follows the spaces.
  bool skip_spaces() {
    at_ = std::min(text_.size(), text_.find_first_not_of(" \t\r\n", at_));
    return at_ != text_.size();
  }
  [[nodiscard]] bool at_star() const { return text_.substr(at_).starts_with('*'); }

  Result<std::uint64_t> field(const CronField& field) {
    if (!skip_spaces()) {
      return fault(at_, fmt::format("the {} is missing", field.name));
    }
    std::uint64_t values = 0;
    do {
      const Result<std::uint64_t> more = range(field);
      if (!more) {
        return more;
      }
      values |= *more;
    } while (take(','));
    if (at_ != text_.size() && !absl::ascii_isspace(text_[at_])) {
      return fault(at_,
                   fmt::format("the {} goes on with something other than , - or /", field.name));
    }
    return values;
  }

  [[nodiscard]] tl::unexpected<v1::Error> fault(std::size_t at, std::string_view what) const {
    return refuse(v1::INVALID_SETTING,
                  "{} is not a cron expression: at position {}, {}; give minute, hour, day of the "
                  "month, month and day of the week, as in */15 8-19 * * MON-FRI",
                  wire::quote(text_), at + 1, what);
  }
  [[nodiscard]] std::size_t at() const { return at_; }

 private:
  bool take(char letter) {
    const bool there = text_.substr(at_).starts_with(letter);
    at_ += there ? 1 : 0;
    return there;
  }

  Result<int> number(const CronField& field) {
    const std::string_view rest = text_.substr(at_);
    const std::string_view word =
        rest.substr(0, std::ranges::find_if_not(rest, absl::ascii_isalnum) - rest.begin());
    int value = -1;
    if (std::from_chars(word.begin(), word.end(), value).ptr != word.end()) {
      const std::size_t found = field.words.find(absl::AsciiStrToLower(std::string(word)));
      value = word.size() == 3 && found < field.words.size() && found % 3 == 0
                  ? field.least + static_cast<int>(found / 3)
                  : -1;
    }
    if (value < field.least || value > field.most) {
      return fault(at_, fmt::format("the {} must be {} to {}{}", field.name, field.least,
                                    field.most, field.words.empty() ? "" : " or three letters"));
    }
    at_ += word.size();
    return value;
  }

  Result<std::uint64_t> range(const CronField& field) {
    const std::size_t start = at_;
    const bool star = take('*');
    const Result<int> first = star ? field.least : number(field);
    const bool dash = first && !star && take('-');
    Result<int> last = dash ? number(field) : first;
    const bool slash = last && take('/');
    const Result<int> step = slash ? number({"step", 1, field.most, ""}) : 1;
    if (!last || !step) {
      return pass_on(last ? step : last);
    }
    // Sunday is both 0 and 7, so that it can end a range.
    if (star || (slash && !dash) || (dash && field.most == 7 && *first != 0 && *last == 0)) {
      last = field.most == 7 && !dash ? 6 : field.most;
    }
    if (*last < *first) {
      return fault(start, "the range runs backwards, so write it as two");
    }
    std::uint64_t values = 0;
    for (int value = *first; value <= *last; value += *step) {
      values |= std::uint64_t{1} << value;
    }
    return values;
  }

  std::string_view text_;
  std::size_t at_ = 0;
};

}  // namespace

Result<Cron> Cron::parse(std::string_view text) {
  const std::string word = absl::AsciiStrToLower(absl::StripAsciiWhitespace(std::string(text)));
  const auto* macro = std::ranges::find(cron_macros, word, &Macro::first);
  CronReader reader(macro == cron_macros.end() ? text : macro->second);
  if (word.starts_with('@') && macro == cron_macros.end()) {
    return reader.fault(text.find('@'),
                        "only @hourly, @daily, @weekly, @monthly and @yearly are known");
  }
  // Checked first, since a field of seconds puts all the others out of range.
  const std::vector<absl::string_view> words = absl::StrSplit(
      absl::string_view(text.data(), text.size()), absl::ByAnyChar(" \t\r\n"), absl::SkipEmpty());
  if (words.size() > cron_fields.size()) {
    return reader.fault(words[cron_fields.size()].data() - text.data(),
                        "there is a sixth field, and seconds and years have none");
  }
  Cron cron;
  cron.either_day_ = true;
  std::size_t day_at = 0;
  for (std::size_t field = 0; field < cron_fields.size(); ++field) {
    reader.skip_spaces();
    day_at = field == day ? reader.at() : day_at;
    if ((field == day || field == weekday) && reader.at_star()) {
      cron.either_day_ = false;
    }
    const Result<std::uint64_t> values = reader.field(cron_fields.at(field));
    if (!values) {
      return pass_on(values);
    }
    cron.values_.at(field) = *values;
  }
  cron.values_[weekday] |= cron.values_[weekday] >> 7;
  if (!cron.first_from(absl::CivilMinute(2000))) {
    return reader.fault(day_at, "none of its months has that day");
  }
  return cron;
}

bool Cron::has(absl::CivilDay date) const {
  // Abseil counts from Monday.
  const bool on_weekday = has(weekday, (static_cast<int>(absl::GetWeekday(date)) + 1) % 7);
  const bool on_day = has(day, date.day());
  return has(month, date.month()) && (either_day_ ? on_day || on_weekday : on_day && on_weekday);
}

std::optional<absl::CivilMinute> Cron::first_from(absl::CivilMinute time) const {
  // The 29th of February falls on each day of the week within this.
  constexpr int most_years = 41;
  for (const auto end = time.year() + most_years; time.year() <= end;) {
    if (!has(absl::CivilDay(time))) {
      time = absl::CivilDay(time) + 1;
    } else if (!has(hour, time.hour())) {
      time = absl::CivilHour(time) + 1;
    } else if (!has(minute, time.minute())) {
      ++time;
    } else {
      return time;
    }
  }
  return std::nullopt;
}

Time Cron::next_after(Time time, const absl::TimeZone& zone) const {
  using Kind = absl::TimeZone::TimeInfo;
  // A clock that goes back repeats less than this.
  constexpr int minutes_back = 3 * 60;
  const absl::Time after = absl::FromUnixMicros(time.time_since_epoch().count());
  const bool every_hour = std::popcount(values_[hour]) == 24;
  absl::Time next = absl::InfiniteFuture();
  const auto consider = [&](absl::Time tick) { next = tick > after ? std::min(next, tick) : next; };
  for (auto civil = first_from(absl::ToCivilMinute(after, zone) - minutes_back); civil;
       civil = first_from(*civil + 1)) {
    const Kind times = zone.At(*civil);
    if (times.kind == Kind::SKIPPED && every_hour) {
      continue;
    }
    const absl::Time first = times.kind == Kind::SKIPPED ? times.trans : times.pre;
    consider(first);
    if (times.kind == Kind::REPEATED && every_hour) {
      consider(times.post);
    }
    if (first > after) {
      break;
    }
  }
  return next == absl::InfiniteFuture() ? never : Time(Duration(absl::ToUnixMicros(next)));
}

Result<absl::TimeZone> load_zone(const std::string& name) {
  constexpr std::size_t longest_name = 64;
  // Abseil would take a path, or this machine's own zone.
  const auto allowed = [](char letter) {
    return absl::ascii_isalnum(letter) ||
           std::string_view("/_+-").find(letter) != std::string::npos;
  };
  absl::TimeZone zone;
  if (name.empty() || name.size() > longest_name || !absl::ascii_isupper(name.front()) ||
      !std::ranges::all_of(name, allowed) || !absl::LoadTimeZone(name, &zone)) {
    return refuse(v1::INVALID_SETTING,
                  "{} is not a time zone that the broker knows; give an IANA name such as "
                  "Europe/Berlin, and check that its machine has the tzdata package",
                  wire::quote(name));
  }
  return zone;
}

}  // namespace weir::core
