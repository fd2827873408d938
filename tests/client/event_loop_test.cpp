#include <deque>
#include <functional>
#include <optional>
#include <thread>

#include "tests/client/fixture.h"

namespace weir::test {
namespace {

/// An app whose one thread, the test's, runs all of its code.
struct Looped : Served {
  [[nodiscard]] Executor executor() {
    return [this](std::function<void()> task) {
      const std::lock_guard lock(mutex);
      tasks.push_back(std::move(task));
    };
  }

  std::function<void()> next_task() {
    const std::lock_guard lock(mutex);
    if (tasks.empty()) {
      return {};
    }
    auto task = std::move(tasks.front());
    tasks.pop_front();
    return task;
  }

  template <typename Condition>
  [[nodiscard]] bool run_until(Condition condition) {
    return eventually([&] {
      while (const auto task = next_task()) {
        task();
      }
      return condition();
    });
  }

  [[nodiscard]] bool on_loop() const { return std::this_thread::get_id() == loop; }

  std::thread::id loop = std::this_thread::get_id();
  std::mutex mutex;
  std::deque<std::function<void()>> tasks;
};

TEST_CASE_FIXTURE(Looped, "an event loop publishes, consumes and closes without ever blocking") {
  fill(0);
  Strings confirmed;
  Strings handled;
  std::optional<Flushed> flushed;
  std::optional<Result<>> closed;
  broker.freeze();
  auto worker = must(client.subscribe("q", {.executor = executor(), .wait_for_broker = false},
                                      [&](const Delivery& job) {
                                        CHECK(on_loop());
                                        handled.emplace_back(job.body());
                                        return ack();
                                      }));
  auto publisher = client.publisher("q", {.max_unconfirmed_messages = 10, .executor = executor()});
  std::size_t sent = 0;
  const std::function<void()> pump = [&] {
    for (; sent < 500; ++sent) {
      const std::string body = std::to_string(sent);
      const auto done = [&, body](const Result<Published>& id) {
        CHECK((on_loop() && id));
        confirmed.push_back(body);
        pump();
      };
      if (!publisher.try_send({.body = body}, done)) {
        return;
      }
    }
  };
  pump();
  CHECK(sent == 10);
  broker.thaw();
  REQUIRE(run_until([&] { return sent == 500; }));
  publisher.close([&](const Flushed& result) { flushed = result; });
  REQUIRE(run_until([&] { return flushed.has_value(); }));
  CHECK(confirmed == numbers(0, 500));
  REQUIRE(run_until([&] { return handled.size() == 500; }));
  CHECK(handled == numbers(0, 500));

  broker.freeze();
  worker.close([&](const Result<>& result) { closed = result; });
  CHECK_FALSE(worker.active());
  broker.thaw();
  REQUIRE(run_until([&] { return closed.has_value(); }));
  CHECK(reason_of(*closed) == "no error");
  CHECK(settles_at(0, 0));
}

TEST_CASE_FIXTURE(Looped,
                  "a closing publisher refuses what its callbacks send, and is done with the "
                  "executor when it says so") {
  fill(0);
  auto guard = std::make_shared<int>();
  const std::weak_ptr<int> guarded = guard;
  auto publisher = client.publisher("q", {.executor = [kept = std::move(guard), run = executor()](
                                                          auto task) { run(std::move(task)); }});
  Strings heard;
  publisher.send({}, [&](const Result<Published>&) {
    CHECK_FALSE(publisher.try_send({}));
    publisher.send({}, [&](const Result<Published>& id) { heard.push_back(reason_of(id)); });
  });
  publisher.close([&](const Flushed&) { heard.emplace_back("done"); });
  CHECK(run_until([&] { return heard == Strings{"CLOSED", "done"}; }));
  CHECK(eventually([&] { return guarded.expired(); }));
  CHECK(queue().ready == 1);
}

TEST_CASE_FIXTURE(Looped, "a failure goes to its own callback, and the others to the flush") {
  Strings reasons;
  auto publisher = client.publisher("missing", {.executor = executor()});
  publisher.send({}, [&](const Result<Published>& id) { reasons.push_back(reason_of(id)); });
  publisher.send({});
  const Flushed flushed = publisher.flush();
  REQUIRE(flushed.failures.size() == 1);
  CHECK(flushed.failures[0].first_index == 1);
  CHECK(run_until([&] { return reasons == Strings{"NAME_NOT_FOUND"}; }));
}

TEST_CASE_FIXTURE(Looped, "a refusal of a subscription that was not waited for goes to on_error") {
  const Log errors;
  const auto worker = must(client.subscribe(
      "missing", {.executor = executor(), .wait_for_broker = false, .on_error = errors.reasons()},
      errors.acker()));
  CHECK(run_until([&] { return errors.entries() == Strings{"NAME_NOT_FOUND"}; }));
  CHECK_FALSE(worker.active());
}

TEST_CASE_FIXTURE(
    Looped, "destructors on the loop's thread do not wait for its tasks, which then do nothing") {
  fill(5);
  const Log log;
  {
    const auto worker =
        must(client.subscribe("q", {.drain_timeout = 1h, .executor = executor()}, log.acker()));
    auto publisher = client.publisher("q", {.timeout = 1h, .executor = executor()});
    publisher.send({}, [log](const Result<Published>&) { log.add("confirmed"); });
    REQUIRE(eventually([&] {
      const std::lock_guard lock(mutex);
      return tasks.size() == 2;
    }));
  }
  CHECK(run_until([&] { return queue().ready == 6; }));
  CHECK(log.size() == 0);
}

}  // namespace
}  // namespace weir::test
