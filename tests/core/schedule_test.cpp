#include <fmt/core.h>

#include "tests/core/rig.h"
#include "tests/support/says.h"

namespace weir::test {
namespace {

/// The rig starts at 08:00:01 UTC on 2027-01-15.
struct Scheduled : Rig {
  explicit Scheduled(const std::string& queue_settings = {}) { create_queue("q", queue_settings); }

  v1::Error create(const std::string& settings) {
    return error_of(proto<v1::CreateScheduleRequest>(
        fmt::format("name: 's' settings {{ destination: 'q' {} }}", settings)));
  }
  v1::Reason change(const std::string& settings) {
    return refusal_of<v1::UpdateScheduleRequest>(
        fmt::format("name: 's' settings {{ {} }}", settings));
  }
  v1::Schedule schedule() { return ask<v1::Schedule, v1::GetScheduleRequest>("name: 's'"); }

  /// The hours and minutes of those in the queue.
  Strings ticks() {
    Strings all;
    for (const Got& got : peek("q")) {
      all.push_back(got.message.headers().at("weir-tick").substr(11, 5));
    }
    return all;
  }
};

}  // namespace

TEST_CASE("a schedule publishes its message at each tick, and says which tick") {
  Scheduled rig("dedup_by_content: true");
  REQUIRE(rig.create("cron: '*/2 * * * *' message { body: 'go' }").reason() == accepted);
  rig.pass(118s);
  CHECK(rig.ticks().empty());
  rig.pass(121s);
  CHECK(rig.ticks() == Strings{"08:02", "08:04"});
  const v1::Message message = rig.peek("q").at(0).message;
  CHECK(message.body() == "go");
  CHECK(message.headers().at("weir-schedule") == "s");
  CHECK(message.headers().at("weir-tick") == "2027-01-15T08:02:00.000Z");
  CHECK(rig.schedule().ticks() == 2);
  CHECK(rig.schedule().next_time().seconds() - rig.schedule().last_time().seconds() == 120);
}

TEST_CASE("ticks that are missed while the broker is down become one") {
  Scheduled rig;
  SUBCASE("cron") {
    rig.create("cron: '0 * * * *'");
  }
  SUBCASE("interval") {
    rig.create("interval { seconds: 3600 }");
  }
  rig.skip(330min);
  rig.restart();
  rig.restart();
  CHECK(rig.ticks() == Strings{"09:00"});
  rig.pass(30min);
  CHECK(rig.ticks() == Strings{"09:00", "14:00"});
}

TEST_CASE("a tick whose commit a crash undoes is published once, and is not shown before it") {
  Scheduled rig("transient: true");
  rig.create("interval { seconds: 60 }");
  const CallerId worker = rig.subscribe("q", 9);
  rig.hold_disk(true);
  rig.pass(60s);
  CHECK(rig.got(worker).empty());
  rig.restart();
  CHECK(rig.ticks() == Strings{"08:01"});
  CHECK(rig.schedule().ticks() == 1);
}

TEST_CASE("a clock that is set back repeats no tick, and one set forward makes up one") {
  Scheduled rig;
  rig.create("cron: '30 * * * *'");
  rig.pass(40min);
  rig.step_wall(-1h);
  SUBCASE("with a restart") {
    rig.restart();
  }
  SUBCASE("with a new timing") {
    rig.change("cron: '30 */1 * * *'");
  }
  SUBCASE("with neither") {}
  rig.pass(70min);
  CHECK(rig.ticks() == Strings{"08:30"});
  rig.step_wall(5h);
  rig.pass(1min);
  CHECK(rig.ticks() == Strings{"08:30", "09:30"});
  rig.pass(40min);
  CHECK(rig.ticks().back() == "14:30");
}

TEST_CASE("an interval keeps its pace when the clock steps") {
  Scheduled rig;
  rig.create("interval { seconds: 600 }");
  for (const auto step : {-60min, 120min}) {
    rig.step_wall(step);
    rig.pass(10min);
  }
  CHECK(rig.ticks().size() == 2);
}

TEST_CASE("a tick that its destination refuses is shown, logged once and published later") {
  Scheduled rig("max_messages: 1");
  rig.create("interval { seconds: 60 }");
  rig.pass(10min);
  CHECK(rig.schedule().error().reason() == v1::QUEUE_FULL);
  CHECK(std::ranges::count_if(rig.log(), [](auto& line) { return says(line, "schedule s"); }) == 1);
  rig.drain("q");
  rig.pass(30s);
  CHECK(rig.ticks() == Strings{"08:02"});
  CHECK(!rig.schedule().has_error());
}

TEST_CASE("a paused or deleted schedule has no ticks, and none is made up for") {
  Scheduled rig;
  const std::size_t records = rig.stored_records();
  rig.create("cron: '* * * * *' paused: true");
  rig.restart(10min);
  CHECK(!rig.schedule().has_next_time());
  rig.change("paused: false");
  rig.pass(1min);
  CHECK(rig.refusal_of<v1::DeleteScheduleRequest>("name: 's'") == accepted);
  rig.restart(10min);
  CHECK(rig.ticks() == Strings{"08:11"});
  rig.drain("q");
  // The queue's backlog has one now.
  CHECK(rig.stored_records() == records + 1);
}

TEST_CASE("a schedule that could never tick is refused, and creating one again must agree") {
  Scheduled rig("max_message_bytes: 100");
  const std::map<std::string, v1::Reason> refused{
      {"", v1::INVALID_SETTING},
      {"cron: '61 * * * *'", v1::INVALID_SETTING},
      {"cron: '@daily' time_zone: 'Berlin'", v1::INVALID_SETTING},
      {"interval { nanos: 1000 }", v1::INVALID_SETTING},
      {"interval { seconds: 1 } time_zone: 'UTC'", v1::FEATURES_CONFLICT},
      {"cron: '@daily' message { dedup_id: 'x' }", v1::FEATURES_CONFLICT},
      {"cron: '@daily' message { priority: 10 }", v1::INVALID_MESSAGE},
      {"cron: '@daily' message { body: '" + std::string(200, 'x') + "' }", v1::MESSAGE_TOO_LARGE}};
  for (const auto& each : refused) {
    CHECK_MESSAGE(rig.create(each.first).reason() == each.second, each.first);
  }
  CHECK(rig.refusal_of<v1::CreateScheduleRequest>(
            "name: 's' settings { destination: 'none' cron: '@daily' }") == v1::NAME_NOT_FOUND);
  CHECK(rig.create("cron: '@daily' time_zone: 'Asia/Tokyo'").reason() == accepted);
  CHECK(rig.create("cron: '@daily'").reason() == accepted);
  CHECK(says(rig.create("cron: '@hourly'").message(), R"(cron is "@daily", not "@hourly")"));
  CHECK(rig.change("interval { seconds: 5 }") == accepted);
  CHECK(!rig.schedule().settings().has_time_zone());
}

}  // namespace weir::test
