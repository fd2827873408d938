#include "client/src/scale.h"

#include <filesystem>

#include "tests/client/fixture.h"

namespace weir::test {
namespace {

std::ptrdiff_t own_threads() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

}  // namespace

TEST_CASE("a range grows at once, and shrinks to the most that the last two seconds asked for") {
  detail::Scale scale({2, 10});
  detail::Time now;
  const auto after = [&](Duration time, std::uint64_t demand) {
    scale.tick(now += time);
    scale.set_demand(demand);
    scale.tick(now);
    return scale.current();
  };
  CHECK(after(0ms, 99) == 10);
  CHECK(after(0ms, 0) == 10);
  CHECK(after(1000ms, 6) == 10);
  CHECK(after(999ms, 0) == 10);
  CHECK(after(1ms, 0) == 6);
  CHECK(after(2000ms, 0) == 2);
  CHECK(scale.next_due() == detail::never);
}

TEST_CASE_FIXTURE(Served, "concurrency follows a backlog up, and its threads go with it") {
  fill(0);
  const Log started;
  const Gate gate;
  const auto worker =
      must(client.subscribe("q", {.concurrency = {1, 40}}, [=](const Delivery& job) {
        started.add(job.body());
        gate.pass();
        return ack();
      }));
  CHECK(worker.concurrency() == 1);
  const auto publish = [&](int count) {
    for (int i = 0; i < count; ++i) {
      must(client.publish("q", {}));
    }
  };
  publish(5);
  REQUIRE(started.reaches(5));
  CHECK(worker.concurrency() == 5);
  publish(45);
  REQUIRE(started.reaches(40));
  CHECK(queue().stats.demand == 50);
  CHECK(started.size() == 40);
  const std::ptrdiff_t threads = own_threads();
  gate.open();
  CHECK(eventually([&] { return worker.concurrency() == 1 && own_threads() <= threads - 35; }));
  publish(1);
  CHECK(started.reaches(51));
}

TEST_CASE_FIXTURE(Served, "a range grows past handlers that are busy and hold no lease") {
  fill(1, {.backoff = 0ms});
  SubscribeOptions options{.concurrency = {1, 8}};
  SUBCASE("timed out") {
    options.handler_timeout = 50ms;
  }
  SUBCASE("acked ahead") {
    options.ack_mode = AckMode::immediate;
  }
  const Log started;
  const Gate gate;
  const auto worker = must(client.subscribe("q", options, [=](const Delivery& job) {
    started.add(job.body());
    gate.pass();
    return ack();
  }));
  REQUIRE(started.reaches(1));
  if (options.ack_mode == AckMode::immediate) {
    must(client.publish("q", {}));
  }
  CHECK(eventually([&] { return started.size() >= 2; }, patience / 2));
  gate.open();
}

TEST_CASE_FIXTURE(Served, "a range that runs backwards is refused") {
  CHECK(reason_of(client.subscribe("q", {.concurrency = {8, 2}}, Log().acker())) ==
        "INVALID_SETTING");
}

}  // namespace weir::test
