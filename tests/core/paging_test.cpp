#include "tests/core/rig.h"

namespace weir::test {

TEST_CASE("a consumer that keeps up is served without a read") {
  Rig rig;
  rig.create_queue("jobs");
  const CallerId worker = rig.subscribe("jobs", 100);
  const std::size_t reads = rig.reads();
  for (int round = 0; round < 20; ++round) {
    rig.publish("jobs", numbers(1, 100));
    for (const Got& job : rig.got(worker)) {
      rig.settle(job, v1::ACK);
    }
  }
  CHECK(rig.queue("jobs").bytes() == 0);
  CHECK(rig.reads() == reads);
}

TEST_CASE("a backlog larger than memory comes back in order, and its space with it") {
  Rig rig(cramped);
  rig.create_queue("jobs");
  rig.publish("jobs", numbers(1, 1000));
  const std::size_t commits = rig.commits();
  const std::size_t reads = rig.reads();
  CHECK(bodies(rig.peek("jobs", v1::READY, 13)) == numbers(1, 1000));
  CHECK(rig.commits() == commits);
  CHECK(rig.reads() > reads);

  const auto all = rig.take("jobs");
  CHECK(bodies(all) == numbers(1, 1000));
  CHECK(bodies(rig.peek("jobs", v1::LEASED)) == numbers(1, 1000));
  for (const Got& job : all) {
    rig.settle(job, v1::ACK);
  }
  CHECK(rig.stored_payload_bytes() == 0);
}

TEST_CASE("an idle core gives its caches back when its allowance falls") {
  Rig rig;
  rig.create_queue("jobs");
  rig.publish("jobs", numbers(1, 5000));
  REQUIRE(rig.usage().reference_bytes > 100'000);
  rig.set_allowance({.cache_bytes = 1000, .reference_bytes = 1000});
  CHECK(rig.usage().reference_bytes <= 1000);
  CHECK(rig.usage().cache_bytes <= 1000);
  CHECK(rig.drain("jobs") == numbers(1, 5000));
}

TEST_CASE("start-up knows a backlog's counts without reading it") {
  Rig rig(cramped);
  rig.create_queue("jobs");
  rig.publish("jobs", numbers(1, 1000));
  rig.settle(rig.take("jobs", 1).at(0), v1::NACK);
  const std::size_t reads = rig.reads();
  rig.restart();
  CHECK(rig.queue("jobs").ready() == 999);
  CHECK(rig.queue("jobs").retrying() == 1);
  CHECK(rig.reads() == reads + 1);
}

TEST_CASE("a deleted queue's space comes back, except what another queue shares") {
  Rig rig(cramped);
  rig.create_topic("work");
  for (const std::string& name : Strings{"kept", "deleted"}) {
    rig.create_queue(name);
    rig.bind("work", "queue: '" + name + "'");
  }
  rig.publish("work", numbers(1, 500));
  const std::size_t shared_bytes = rig.stored_payload_bytes();
  rig.publish("deleted", numbers(1, 500));
  rig.settle(rig.take("deleted", 1).at(0), v1::NACK);
  rig.delete_queue("deleted");
  CHECK(rig.stored_payload_bytes() == shared_bytes);
  CHECK(bodies(rig.take("kept")) == numbers(1, 500));

  rig.delete_queue("kept");
  rig.call(proto<v1::DeleteTopicRequest>("name: 'work'"));
  CHECK(rig.stored_payload_bytes() == 0);
  // The next id, which is never reused.
  CHECK(rig.stored_records() == 1);
}

TEST_CASE("disk use levels off while one message is held and ten are nacked for ever") {
  Rig rig;
  rig.create_queue("jobs", "max_attempts: 0");
  const Strings frame(100, std::string(1000, 'x'));
  rig.publish("jobs", {"held"});
  const Got held = rig.take("jobs").at(0);
  std::size_t level = 0;
  for (int round = 0; round < 100; ++round) {
    rig.publish("jobs", frame);
    std::vector<Got> acked;
    for (const Got& job : rig.take("jobs")) {
      if (job.attempt() > 1 || (round < 10 && job.id.number % 100 == 0)) {
        rig.settle(job, v1::NACK, "delay { seconds: 1 }");
      } else {
        acked.push_back(job);
      }
    }
    rig.settle_all(acked, v1::ACK);
    rig.settle(held, v1::EXTEND);
    rig.pass(1s);
    level = round == 10 ? rig.stored_records() : level;
  }
  CHECK(rig.queue("jobs").ready() == 10);
  CHECK(rig.queue("jobs").leased() == 1);
  CHECK(rig.stored_records() == level);
  CHECK(rig.stored_payload_bytes() < 11'000);
}

TEST_CASE("a missing payload stops the core rather than leave a gap") {
  Rig rig;
  rig.create_queue("jobs");
  rig.publish("jobs", {"job"});
  rig.lose_payloads();
  rig.restart();
  CHECK_THROWS_AS(rig.take("jobs"), core::Damage);
}

TEST_CASE("publishes that await one commit behind a cold backlog do not slow each other") {
  Rig rig;
  rig.create_queue("jobs");
  rig.publish("jobs", {"cold"});
  rig.restart();
  const std::vector<v1::Message> message(1);
  rig.hold_disk(true);
  for (int i = 0; i < 50'000; ++i) {
    rig.start_publish("jobs", message);
  }
  rig.hold_disk(false);
  const std::size_t reads = rig.reads();
  CHECK(rig.drain("jobs").size() == 50'001);
  CHECK(rig.reads() > reads + 10);
}

}  // namespace weir::test
