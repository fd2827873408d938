#include "client/src/intake.h"

#include <doctest/doctest.h>

#include <ostream>

#include "client/src/errors.h"
#include "weir/v1/broker.pb.h"

namespace weir::detail {
namespace {

using namespace std::chrono_literals;

/// An intake with a lease of 30 s, on a clock that the test moves. Receipts count from 0.
class Scripted {
 public:
  explicit Scripted(const SubscribeOptions& options) : intake(options, "p", 1min) {
    static_cast<void>(intake.open());
    intake.subscribed(30s, false, now);
  }

  void deliver(int count) {
    v1::SubscribeResponse response;
    for (int i = 0; i < count; ++i) {
      response.add_deliveries()->set_receipt(std::to_string(delivered_++));
    }
    const auto frame = std::make_shared<std::string>(response.SerializeAsString());
    intake.deliver(read_parcel({*frame}, frame, v1::SubscribeResponse::kDeliveriesFieldNumber),
                   now);
    intake.tick(now);
  }

  void pass(Duration time) { intake.tick(now += time); }

  void handle(int count, const Outcome& outcome = ack()) {
    for (int i = 0; i < count; ++i) {
      REQUIRE(intake.runnable() > 0);
      const auto held = intake.take(now);
      intake.returned(*held);
      intake.finish(Settlement::of(held, outcome));
      intake.tick(now);
    }
  }

  /// The next frame in words, such as "prefetch 2, ACK 0". Empty if there is none.
  std::string send() {
    v1::SubscribeRequest request;
    if (intake.has_frame()) {
      REQUIRE(request.ParseFromString(intake.take_frame(now)));
    }
    std::string words =
        request.has_prefetch() ? "prefetch " + std::to_string(request.prefetch()) : "";
    for (const v1::Settlement& settlement : request.settlements()) {
      words += (words.empty() ? "" : ", ") + v1::Action_Name(settlement.action()) + " " +
               settlement.receipt();
    }
    return words;
  }

  /// Answers a frame, with a letter for each settlement: "y" for success, "n" for a lost lease.
  void answer(std::string_view letters) {
    const auto lost = std::make_shared<Error>(make_error(v1::LEASE_LOST, ""));
    std::vector<Verdict> verdicts;
    for (const char letter : letters) {
      verdicts.push_back({{}, letter == 'y' ? nullptr : lost});
    }
    REQUIRE(intake.answer(verdicts, now));
    intake.tick(now);
  }

  std::string errors() {
    std::string reasons;
    for (const Error& error : intake.take_errors()) {
      reasons += (reasons.empty() ? "" : " ") + error.reason;
    }
    return reasons;
  }

  Time now = Time() + 1h;
  Intake intake;

 private:
  int delivered_ = 0;
};

TEST_CASE("acks gather briefly, and behind an unanswered frame, up to half the prefetch") {
  Scripted script({.prefetch = 6});
  script.deliver(6);
  script.handle(1);
  CHECK(script.send().empty());
  script.pass(10ms);
  CHECK(script.send() == "ACK 0");
  script.handle(2);
  script.pass(10ms);
  CHECK(script.send().empty());
  script.handle(1);
  CHECK(script.send() == "ACK 1, ACK 2, ACK 3");
  script.handle(2);
  script.answer("y");
  CHECK(script.send().empty());
  script.answer("yyy");
  CHECK(script.send() == "ACK 4, ACK 5");
  CHECK((script.intake.next_due() > script.now + 1min));
}

TEST_CASE("waiting and running messages are renewed early, and settled ones are not") {
  Scripted script({.prefetch = 10});
  script.deliver(3);
  script.handle(1);
  const auto running = script.intake.take(script.now);
  script.pass(5s);
  script.send();
  script.deliver(1);
  CHECK((script.intake.next_due() == script.now + 5s));
  script.pass(5s);
  CHECK(script.send() == "EXTEND 1, EXTEND 2");
  script.pass(5s);
  CHECK(script.send() == "EXTEND 3");
}

TEST_CASE("a waiting message whose lease is lost never starts") {
  Scripted script({.prefetch = 10});
  script.deliver(2);
  SUBCASE("when the broker says so") {
    script.pass(10s);
    script.send();
    script.answer("ny");
    CHECK(script.send() == "prefetch 0, RELEASE 1");
  }
  SUBCASE("when this process was stopped for longer than the lease") {
    script.pass(30s);
    CHECK(script.send() == "prefetch 0, RELEASE 0, RELEASE 1");
    script.answer("nn");
  }
  CHECK(script.intake.runnable() == 0);
  CHECK(script.errors() == "LEASE_LOST");
}

TEST_CASE("no message overtakes a waiting one whose lease is lost, not even one on its way") {
  Scripted script({.prefetch = 5});
  script.deliver(1);
  script.now += 30s;
  script.deliver(1);
  CHECK(script.send() == "prefetch 0, RELEASE 0, RELEASE 1");
  script.deliver(1);
  CHECK(script.intake.runnable() == 0);
  script.answer("nn");
  CHECK(script.send() == "RELEASE 2");
  CHECK(script.send() == "prefetch 5");
  script.deliver(1);
  CHECK(script.intake.runnable() == 1);
}

TEST_CASE("excess is given back from the end, only once the broker has seen the lower prefetch") {
  Scripted script({});
  for (int i = 0; i < 3; ++i) {
    script.deliver(1);
    script.handle(1);
  }
  CHECK(script.send() == "prefetch 3, ACK 0, ACK 1, ACK 2");
  script.deliver(2);
  const auto running = script.intake.take(script.now);
  script.pass(2 * pace_window);
  CHECK(script.send() == "prefetch 1");
  script.answer("yyy");
  script.deliver(1);
  CHECK(script.send().empty());
  script.answer("");
  CHECK(script.send() == "RELEASE 5, RELEASE 4");
}

TEST_CASE("a new stream sends the unanswered settlements before it asks for messages") {
  Scripted script({.prefetch = 10});
  script.deliver(4);
  script.handle(2);
  script.pass(10ms);
  script.send();
  script.handle(1);
  script.intake.broken();
  CHECK(script.intake.runnable() == 0);
  CHECK(script.intake.open() == 0);
  script.intake.subscribed(30s, false, script.now);
  CHECK(script.send() == "ACK 0, ACK 1, ACK 2, RELEASE 3");
  CHECK(script.send() == "prefetch 10");
  script.answer("nnnn");
  CHECK(script.errors() == "OUTCOME_UNKNOWN LEASE_LOST");
}

TEST_CASE("a new stream reclaims what runs or was nacked, and stops a handler that it cannot") {
  Scripted script({.prefetch = 10, .concurrency = 2});
  script.deliver(3);
  script.handle(1, nack());
  const auto kept = script.intake.take(script.now);
  const auto taken = script.intake.take(script.now);
  for (int breaks = 0; breaks < 2; ++breaks) {
    script.intake.broken();
    script.pass(5min);
    CHECK(script.intake.open() == 0);
    script.intake.subscribed(30s, false, script.now);
    script.pass(0s);
    CHECK(script.send() == "RECLAIM 0, NACK 0, RECLAIM 1, RECLAIM 2");
  }
  script.answer("yyyn");
  CHECK((script.intake.take_lost() == std::vector{taken}));
  script.pass(10s);
  CHECK(script.send() == "prefetch 10, EXTEND 1");
}

TEST_CASE("under a breaker no handler starts until a failure is answered, nor once it is open") {
  Scripted script({.prefetch = 10});
  script.intake.set_breaker(BreakerInfo{.settings = {.error_types = {"down"}}});
  script.deliver(5);
  script.handle(1, nack("other"));
  script.handle(1, nack("down"));
  CHECK(script.intake.runnable() == 0);
  CHECK(script.send() == "NACK 0, NACK 1");
  script.answer("yy");
  script.handle(1, nack("down"));
  CHECK(script.send() == "NACK 2");
  script.intake.set_breaker(BreakerInfo{.state = BreakerState::open});
  script.answer("y");
  CHECK(script.intake.runnable() == 0);
  CHECK(script.send() == "RELEASE 4, RELEASE 3");
}

TEST_CASE("a subscriber with no free handler offers to take no probe") {
  Scripted script({.prefetch = 2});
  script.deliver(1);
  const auto running = script.intake.take(script.now);
  script.intake.set_breaker(BreakerInfo{.state = BreakerState::half_open});
  script.deliver(1);
  CHECK(script.send() == "prefetch 0, RELEASE 1");
  CHECK(script.intake.returned(*running));
  CHECK(script.send() == "prefetch 2");
}

TEST_CASE("after a timeout on the user's executor, nothing is taken until a task gets through it") {
  Scripted script(
      {.prefetch = 8, .concurrency = 4, .handler_timeout = 5s, .executor = [](const auto&) {}});
  script.deliver(1);
  const auto hung = script.intake.take(script.now);
  script.pass(5s);
  CHECK(script.send() == "prefetch 0, NACK 0");
  CHECK(script.intake.take_doubt_of_executor());
  script.intake.executor_works();
  CHECK(script.send() == "prefetch 8");
}

TEST_CASE("a handler past its timeout is nacked once, and takes no more work until it returns") {
  Scripted script({.prefetch = 3, .handler_timeout = 5s});
  script.deliver(2);
  script.pass(2s);
  auto slow = script.intake.take(script.now);
  script.pass(4999ms);
  CHECK(script.send().empty());
  CHECK((script.intake.next_due() == script.now + 1ms));
  script.pass(1ms);
  CHECK(script.send() == "prefetch 0, NACK 0, RELEASE 1");
  CHECK((script.intake.take_lost() == std::vector{slow}));
  script.answer("yy");
  script.intake.returned(*slow);
  script.intake.finish(Settlement::of(std::move(slow), ack()));
  CHECK(script.send() == "prefetch 3");
}

TEST_CASE("in immediate mode a message runs only if its ack succeeded") {
  Scripted script({.prefetch = 2, .ack_mode = AckMode::immediate});
  script.deliver(2);
  CHECK(script.send() == "ACK 0, ACK 1");
  script.deliver(2);
  CHECK(script.intake.runnable() == 0);
  CHECK(script.send().empty());
  script.answer("ny");
  CHECK(script.intake.runnable() == 1);
  CHECK(script.send() == "ACK 2");
  script.handle(1);
  CHECK(script.send() == "ACK 3");
}

TEST_CASE("after a stop, what waits or arrives is given back") {
  Scripted script({.prefetch = 10});
  script.deliver(2);
  auto running = script.intake.take(script.now);
  script.intake.stop();
  CHECK(script.send() == "prefetch 0, RELEASE 1");
  script.deliver(1);
  script.intake.finish(Settlement::of(std::move(running), ack()));
  CHECK(script.send() == "RELEASE 2, ACK 0");
  script.answer("y");
  CHECK_FALSE(script.intake.drained());
  script.answer("yy");
  CHECK(script.intake.drained());
}

TEST_CASE("the prefetch follows the work done in a window of time spent holding messages") {
  Pace pace(2, 1000);
  Time now;
  const auto work = [&](int count, Clock::duration each) {
    pace.observe(now, true);
    for (int i = 0; i < count; ++i) {
      pace.count_finished();
      pace.observe(now += each, true);
    }
  };
  CHECK(pace.prefetch() == 2);
  work(5000, 10us);
  CHECK(pace.prefetch() == 1000);

  pace.observe(now, false);
  CHECK((pace.next_due() == never));
  pace.observe(now += 1h, true);
  CHECK(pace.prefetch() == 1000);

  work(200, 2ms);
  CHECK(pace.prefetch() == 50);
  work(200, 2200us);
  CHECK(pace.prefetch() == 50);

  pace.observe(now = pace.next_due(), true);
  pace.observe(pace.next_due(), true);
  CHECK(pace.prefetch() == 2);
}

}  // namespace
}  // namespace weir::detail
