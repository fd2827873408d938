#include "broker/core/cron.h"

#include "tests/core/rig.h"
#include "tests/support/says.h"

namespace weir::test {
namespace {

core::Time utc(const std::string& text) {
  absl::Time time;
  REQUIRE(absl::ParseTime("%Y-%m-%d %H:%M", text, &time, nullptr));
  return core::Time(core::Duration(absl::ToUnixMicros(time)));
}

/// The ticks between those times of UTC, as the zone's clocks show them.
Strings ticks_between(const std::string& cron, const std::string& zone_name,
                      const std::string& from, const std::string& to,
                      const char* format = "%d %H:%M%z") {
  const core::Cron parsed = core::Cron::parse(cron).value();
  const absl::TimeZone zone = core::load_zone(zone_name).value();
  Strings ticks;
  for (core::Time time = utc(from); (time = parsed.next_after(time, zone)) < utc(to);) {
    ticks.push_back(
        absl::FormatTime(format, absl::FromUnixMicros(time.time_since_epoch().count()), zone));
  }
  return ticks;
}

}  // namespace

TEST_CASE("office hours in Berlin have 48 ticks on both daylight-saving days") {
  const Strings spring =
      ticks_between("*/15 8-19 * * *", "Europe/Berlin", "2027-03-27 22:00", "2027-03-28 22:00");
  REQUIRE(spring.size() == 48);
  CHECK(spring.front() == "28 08:00+0200");
  CHECK(spring.back() == "28 19:45+0200");
  const Strings autumn =
      ticks_between("*/15 8-19 * * *", "Europe/Berlin", "2027-10-30 22:00", "2027-10-31 23:00");
  REQUIRE(autumn.size() == 48);
  CHECK(autumn.front() == "31 08:00+0100");
  CHECK(autumn.back() == "31 19:45+0100");
}

TEST_CASE("half past two in Berlin ticks once on the day that lacks it and the day that has two") {
  CHECK(ticks_between("30 2 * * *", "Europe/Berlin", "2027-03-27 00:00", "2027-03-30 00:00") ==
        Strings{"27 02:30+0100", "28 03:00+0200", "29 02:30+0200"});
  CHECK(ticks_between("30 2 * * *", "Europe/Berlin", "2027-10-30 00:00", "2027-11-02 00:00") ==
        Strings{"30 02:30+0200", "31 02:30+0200", "01 02:30+0100"});
}

TEST_CASE("an expression for every hour keeps its pace through both changes of the clocks") {
  CHECK(ticks_between("30 * * * *", "Europe/Berlin", "2027-03-28 00:00", "2027-03-28 02:00") ==
        Strings{"28 01:30+0100", "28 03:30+0200"});
  CHECK(
      ticks_between("*/30 * * * *", "Europe/Berlin", "2027-10-30 23:59", "2027-10-31 02:01") ==
      Strings{"31 02:00+0200", "31 02:30+0200", "31 02:00+0100", "31 02:30+0100", "31 03:00+0100"});
}

TEST_CASE("cron takes lists, ranges, steps, names and macros as crontab does") {
  const auto days = [](const std::string& cron) {
    return ticks_between(cron, "UTC", "2027-01-31 12:00", "2027-02-15 12:00", "%a %d");
  };
  CHECK(days("0 0 * * SAT-sun") == Strings{"Sat 06", "Sun 07", "Sat 13", "Sun 14"});
  CHECK(days("0 0 * * 7") == days(" @Weekly\r\n"));
  CHECK(days("0 0 * * 0") == Strings{"Sun 07", "Sun 14"});
  CHECK(days("0\t0  2,9-13/2 feb *") == Strings{"Tue 02", "Tue 09", "Thu 11", "Sat 13"});
  CHECK(days("0 0 3 * FRI") == Strings{"Wed 03", "Fri 05", "Fri 12"});
  CHECK(days("0 0 */2 * FRI") == Strings{"Fri 05"});
  CHECK(days("0 0 5/5 * *") == Strings{"Fri 05", "Wed 10", "Mon 15"});
  CHECK(ticks_between("0 0 29 2 *", "UTC", "2027-01-01 00:00", "2033-01-01 00:00", "%Y") ==
        Strings{"2028", "2032"});
}

TEST_CASE("a bad cron expression is refused with the position and the cause") {
  const std::map<std::string, std::string> faults{
      {"", "position 1, the minute is missing"},
      {"* * * *", "position 8, the day of the week is missing"},
      {"60 * * * *", "position 1, the minute must be 0 to 59"},
      {"*/15 8-25 * * *", "position 8, the hour must be 0 to 23"},
      {"*/0 * * * *", "position 3, the step must be"},
      {"0 19-8 * * *", "position 3, the range runs backwards"},
      {"0 0 0 * *", "position 5, the day of the month must be 1 to 31"},
      {"0 0 * JUNE *", "position 7, the month must be 1 to 12 or three letters"},
      {"0 0 * * MON,", "position 13, the day of the week must be"},
      {"0 0 * * 1#2", "position 10, the day of the week goes on"},
      {"0 0 12 * * *", "position 12, there is a sixth field"},
      {"0 0 30 2 *", "position 5, none of its months has that day"},
      {"99999999999 * * * *", "position 1, the minute must be"}};
  for (const auto& fault : faults) {
    const auto parsed = core::Cron::parse(fault.first);
    REQUIRE(!parsed);
    CHECK_MESSAGE(says(parsed.error().message(), fault.second), parsed.error().message());
  }
}

TEST_CASE("a time zone is a name from the database, and never a path") {
  for (const std::string name :
       {"", "Mars/Olympus", "localtime", "/usr/share/zoneinfo/UTC", "Europe/../UTC", "Europe"}) {
    CHECK(!core::load_zone(name));
  }
}

}  // namespace weir::test
