#include "tests/core/rig.h"

namespace weir::test {

TEST_CASE("a broken stream's messages wait out the grace, and a new stream can keep them") {
  Rig rig;
  rig.create_queue("jobs");
  rig.publish("jobs", numbers(1, 2));
  const CallerId broken = rig.subscribe("jobs", 2);
  const auto held = rig.got(broken);
  const CallerId other = rig.subscribe("jobs", 9);
  rig.send(broken, core::Leave{true});
  rig.pass(999ms);
  const CallerId mended = rig.subscribe("jobs", 0);
  CHECK(rig.reclaim(mended, held[1]) == accepted);
  CHECK(rig.got(other).empty());

  rig.pass(20s);
  CHECK(bodies(rig.got(other)) == Strings{"1"});
  CHECK(rig.reclaim(mended, held[0]) == v1::LEASE_LOST);
  CHECK(rig.settle(held[1], v1::RECLAIM) == v1::INVALID_REQUEST);
  CHECK(rig.settle(held[1], v1::NACK) == accepted);
}

TEST_CASE("a killed consumer's messages are another's within two seconds, whatever its lease") {
  Rig rig;
  rig.create_queue("jobs", "lease { seconds: 300 }");
  rig.publish("jobs", numbers(1, 5));
  const CallerId killed = rig.subscribe("jobs", 5);
  const CallerId other = rig.subscribe("jobs", 5);
  rig.send(killed, core::Leave{true});
  REQUIRE(rig.got(other).empty());
  rig.pass(2s);
  CHECK(bodies(rig.got(other)) == numbers(1, 5));
}

TEST_CASE("a subscriber that comes back ends the stream that the broker still thinks open") {
  Rig rig;
  rig.create_queue("jobs");
  rig.publish("jobs", {"1"});
  const CallerId stale = rig.subscribe("jobs", 9, "subscriber_id: 'a'");
  const Got job = rig.got(stale).at(0);
  const CallerId fresh = rig.subscribe("jobs", 9, "subscriber_id: 'a'");
  CHECK(std::get<v1::Error>(rig.replies(stale).at(0)).reason() == v1::SUBSCRIBER_REPLACED);
  CHECK(rig.reclaim(fresh, job) == accepted);
  rig.send(stale, core::Leave{true});
  rig.pass(2s);
  CHECK(rig.got(fresh).empty());
  CHECK(rig.queue("jobs").subscribers() == 1);
}

TEST_CASE("receipts outlive restarts, however deep on disk their messages are") {
  Rig rig({.page_bytes = 100, .chunk_messages = 4});
  rig.create_queue("jobs");
  rig.publish("jobs", numbers(0, 199));
  const auto held = rig.take("jobs");
  rig.settle(held[196], v1::ACK);
  CallerId worker{};
  for (int restarts = 0; restarts < 2; ++restarts) {
    rig.restart(0s);
    const CallerId eager = rig.subscribe("jobs", 1000);
    worker = rig.subscribe("jobs", 0);
    rig.pass(999ms);
    CHECK(rig.got(eager).empty());
    CHECK(rig.reclaim(worker, held[198]) == accepted);
    CHECK(rig.reclaim(worker, held[196]) == v1::LEASE_LOST);
    CHECK(rig.settle(held[101], v1::ACK) == (restarts == 0 ? accepted : v1::LEASE_LOST));
    rig.pass(1ms);
    CHECK(rig.got(eager).size() == 197);
    CHECK(rig.settle(held[0], v1::ACK) == v1::LEASE_LOST);
    CHECK(rig.reclaim(worker, held[0]) == v1::LEASE_LOST);
  }
  CHECK(rig.settle(held[198], v1::EXTEND) == accepted);
  CHECK(rig.settle(held[198], v1::REJECT) == accepted);
  CHECK(bodies(rig.peek("jobs.dead")) == Strings{"198"});
}

TEST_CASE("a receipt does nothing to another message that stands where its own stood") {
  Rig elsewhere;
  elsewhere.create_queue("jobs");
  elsewhere.publish("jobs", {"theirs"});
  const Got theirs = elsewhere.take("jobs").at(0);

  // As if a backup from before that publish had been restored.
  Rig rig;
  rig.create_queue("jobs");
  rig.restart();
  rig.publish("jobs", {"ours"});
  CHECK(rig.settle(theirs, v1::ACK) == v1::LEASE_LOST);
  CHECK(rig.queue("jobs").ready() == 1);
}

TEST_CASE("a queue that was empty at a start delivers at once") {
  Rig rig;
  rig.create_queue("jobs");
  rig.publish("jobs", {"1"});
  rig.settle(rig.take("jobs").at(0), v1::ACK);
  rig.restart(0s);
  rig.publish("jobs", {"2"});
  CHECK(bodies(rig.take("jobs")) == Strings{"2"});
}

}  // namespace weir::test
