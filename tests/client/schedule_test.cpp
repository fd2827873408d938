#include <set>

#include "tests/client/fixture.h"
#include "tests/support/says.h"

namespace weir::test {

TEST_CASE_FIXTURE(Served, "a schedule publishes each tick once through kills") {
  fill(0);
  must(client.create_schedule(
      "s", {.destination = "q", .interval = 100ms, .message = {{.body = "go", .priority = 2}}}));
  for (const std::uint64_t ticks : {2, 4, 6}) {
    REQUIRE(eventually([&] { return queue().ready >= ticks; }));
    broker.crash_and_restart();
  }
  const ScheduleInfo paused = must(client.update_schedule("s", {.paused = true}));
  std::set<std::string> ticks;
  for (const Delivery& message : peek_all()) {
    ticks.emplace(message.header("weir-tick").value());
  }
  CHECK(ticks.size() == paused.ticks);
  CHECK(queue().ready == paused.ticks);
  CHECK(paused.settings.message->priority == 2);
  CHECK(!paused.next_time);
}

TEST_CASE_FIXTURE(Served, "schedules are listed and deleted, and a bad one is refused") {
  fill(0);
  const ScheduleSettings nightly{"q", "30 2 * * *", "Europe/Berlin"};
  CHECK(must(client.create_schedule("s", nightly)).next_time > std::chrono::system_clock::now());
  CHECK(must(client.list_schedules()).at(0).settings.time_zone == "Europe/Berlin");
  CHECK(says(client.update_schedule("s", {.cron = "30 24 * * *"}).error().message, "position 4"));
  CHECK(reason_of(client.update_schedule("s", {.message = {{.routing_key = "\xff"}}})) ==
        "INVALID_MESSAGE");
  must(client.delete_schedule("s"));
  CHECK(reason_of(client.get_schedule("s")) == "NAME_NOT_FOUND");
}

}  // namespace weir::test
