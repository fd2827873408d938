#include "tests/core/rig.h"

namespace weir::test {

TEST_CASE("a holder whose message went to another is told, and the other is unaffected") {
  Rig rig;
  rig.create_queue("jobs");
  rig.publish("jobs", {"job"});
  const Got first = rig.take("jobs").at(0);
  rig.pass(30s);
  const Got second = rig.take("jobs").at(0);
  CHECK(second.attempt() == 2);
  CHECK(second.history.last_error().type() == "abandoned");

  for (const v1::Action action : {v1::ACK, v1::NACK, v1::REJECT, v1::RELEASE, v1::EXTEND}) {
    CHECK(rig.settle(first, action) == v1::LEASE_LOST);
    CHECK(rig.queue("jobs").leased() == 1);
  }
  CHECK(rig.settle(second, v1::ACK) == accepted);
  CHECK(rig.settle(second, v1::ACK) == v1::LEASE_LOST);
}

TEST_CASE("a late ack counts if nobody was given the message since, and nothing else late does") {
  Rig rig;
  rig.create_queue("jobs");
  rig.publish("jobs", {"job"});
  const Got late = rig.take("jobs").at(0);
  rig.pass(31s);
  CHECK(rig.settle(late, v1::NACK) == v1::LEASE_LOST);
  CHECK(rig.settle(late, v1::EXTEND) == v1::LEASE_LOST);
  CHECK(rig.settle(late, v1::ACK) == accepted);
  rig.restart();
  CHECK(rig.take("jobs").empty());
}

TEST_CASE("an extended lease runs from the time of the extension") {
  Rig rig;
  rig.create_queue("jobs");
  rig.publish("jobs", {"job"});
  const Got job = rig.take("jobs").at(0);
  rig.pass(29s);
  CHECK(rig.settle(job, v1::EXTEND) == accepted);
  rig.pass(29s);
  CHECK(rig.settle(job, v1::EXTEND, "lease { seconds: 2 }") == accepted);
  rig.pass(1999ms);
  CHECK(rig.queue("jobs").leased() == 1);
  rig.pass(1ms);
  CHECK(rig.queue("jobs").ready() == 1);
}

TEST_CASE("messages that expire together return in order, ahead of later ones, at no cost") {
  Rig rig;
  rig.create_queue("jobs");
  for (const std::string& body : numbers(1, 6)) {
    rig.publish("jobs", {body});
  }
  REQUIRE(bodies(rig.take("jobs", 5)) == numbers(1, 5));
  rig.pass(30s);
  const auto again = rig.take("jobs");
  CHECK(bodies(again) == numbers(1, 6));
  CHECK(again.front().attempt() == 1);
}

TEST_CASE("an old receipt has no effect on a recreated queue, or after a restart") {
  for (const char* settings : {"", "transient: true"}) {
    Rig rig;
    rig.create_queue("jobs", settings);
    rig.publish("jobs", {"old"});
    const Got old = rig.take("jobs").at(0);
    SUBCASE("recreated") {
      rig.delete_queue("jobs");
      rig.create_queue("jobs", settings);
    }
    SUBCASE("restarted") {
      rig.settle(old, v1::ACK);
      rig.restart();
    }
    rig.publish("jobs", {"new"});
    const Got fresh = rig.take("jobs").at(0);
    CHECK(rig.settle(old, v1::ACK) == v1::LEASE_LOST);
    CHECK(fresh.id > old.id);
    CHECK(rig.settle(fresh, v1::ACK) == accepted);
  }
}

TEST_CASE("a parked long poll is woken by whatever makes a message ready") {
  Rig rig;
  rig.create_queue("jobs");
  rig.publish("jobs", {"job"});
  const Got held = rig.take("jobs").at(0);
  const CallerId poll = rig.start_receive("jobs", "wait { seconds: 600 }");
  const auto woken_between = [&](core::Duration earliest, core::Duration latest) {
    rig.pass(earliest - 1us);
    CHECK(rig.got(poll).empty());
    rig.pass(latest - earliest + 1us);
  };
  SUBCASE("a publish") {
    rig.publish("jobs", {"job"});
  }
  SUBCASE("a release") {
    rig.settle(held, v1::RELEASE);
  }
  SUBCASE("an expiry") {
    woken_between(30s, 30s);
  }
  SUBCASE("a retry") {
    rig.settle(held, v1::NACK);
    woken_between(1s, 1200ms);
  }
  SUBCASE("a delay falling due") {
    rig.settle(held, v1::NACK, "delay { seconds: 90 }");
    woken_between(90s, 90s);
  }
  CHECK(bodies(rig.got(poll)) == Strings{"job"});
}

TEST_CASE("a long poll on an empty queue is answered empty when its wait is over") {
  Rig rig;
  rig.create_queue("jobs");
  const CallerId poll = rig.start_receive("jobs");
  rig.pass(9999ms);
  CHECK(rig.replies(poll).empty());
  rig.pass(1ms);
  CHECK(std::get<core::Delivered>(rig.replies(poll).at(0)).deliveries.empty());
}

TEST_CASE("a subscriber that let a lease expire gets nothing more until it is heard from") {
  Rig rig;
  rig.create_queue("jobs");
  rig.publish("jobs", numbers(1, 3));
  const CallerId frozen = rig.subscribe("jobs", 1);
  const Got first = rig.got(frozen).at(0);
  rig.pass(1h);
  CHECK(rig.got(frozen).empty());
  SUBCASE("on its stream") {
    rig.send(frozen, core::Settle{});
  }
  SUBCASE("by a call of its own") {
    rig.settle(first, v1::EXTEND);
  }
  CHECK(bodies(rig.got(frozen)) == Strings{"1"});
}

TEST_CASE("only a lone message pays an attempt for a broken stream, and none for a closed one") {
  const auto attempt_after = [](std::uint32_t prefetch, bool abandoning) {
    Rig rig;
    rig.create_queue("jobs");
    rig.publish("jobs", numbers(1, 2));
    rig.send(rig.subscribe("jobs", prefetch), core::Leave{abandoning});
    rig.pass(1s);
    rig.restart();
    return rig.take("jobs").at(0).attempt();
  };
  CHECK(attempt_after(1, true) == 2);
  CHECK(attempt_after(2, true) == 1);
  CHECK(attempt_after(1, false) == 1);
}

TEST_CASE("a flood goes in runs to subscribers that have proved quick, and evenly to slow ones") {
  const auto busy_after = [](core::Duration job) {
    Rig rig;
    rig.create_queue("jobs");
    std::vector<CallerId> workers;
    std::generate_n(std::back_inserter(workers), 50, [&] { return rig.subscribe("jobs", 100); });
    std::vector<Got> held;
    int busy = 0;
    for (int round = 0; round < 4; ++round) {
      rig.pass(job);
      rig.settle_all(std::exchange(held, {}), v1::ACK);
      rig.publish("jobs", numbers(1, 100));
      busy = 0;
      for (const CallerId worker : workers) {
        const auto got = rig.got(worker);
        busy += got.empty() ? 0 : 1;
        held.insert(held.end(), got.begin(), got.end());
      }
    }
    return busy;
  };
  CHECK(busy_after(1ms) < 15);
  CHECK(busy_after(1s) == 50);
}

TEST_CASE("ready messages are shared evenly among subscribers with credit") {
  Rig rig;
  rig.create_queue("jobs");
  const std::array workers{rig.subscribe("jobs", 100), rig.subscribe("jobs", 100),
                           rig.subscribe("jobs", 100)};
  rig.publish("jobs", numbers(1, 30));
  for (const std::string& body : numbers(1, 6)) {
    rig.publish("jobs", {body});
  }
  for (const CallerId worker : workers) {
    CHECK(rig.got(worker).size() == 12);
  }
}

TEST_CASE("credit counts bytes too, but one that holds nothing takes any size") {
  Rig rig;
  rig.create_queue("jobs");
  rig.publish("jobs", {"far too large", "four", "four", "four"});
  const CallerId worker = rig.subscribe("jobs", 100, "prefetch_bytes: 8");
  const auto first = rig.got(worker);
  REQUIRE(first.size() == 1);
  rig.settle(first[0], v1::ACK);
  CHECK(rig.got(worker).size() == 2);
}

TEST_CASE("a settlement that makes no sense is refused and leaves the lease alone") {
  Rig rig;
  rig.create_queue("jobs");
  rig.publish("jobs", {"job"});
  const Got job = rig.take("jobs").at(0);
  CHECK(rig.settle(job, v1::ACTION_UNSPECIFIED) == v1::INVALID_REQUEST);
  CHECK(rig.settle(job, v1::RELEASE, "delay { seconds: 1 }") == v1::INVALID_REQUEST);
  CHECK(rig.settle(job, v1::NACK, "delay { seconds: -1 }") == v1::INVALID_REQUEST);
  CHECK(rig.settle(job, v1::EXTEND, "lease {}") == v1::INVALID_REQUEST);
  CHECK(rig.settle({.receipt = "not a receipt"}, v1::ACK) == v1::INVALID_RECEIPT);
  CHECK(rig.settle({}, v1::ACK) == v1::INVALID_RECEIPT);
  CHECK(rig.settle(job, v1::ACK) == accepted);
}

}  // namespace weir::test
