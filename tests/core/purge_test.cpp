#include <fmt/core.h>

#include "tests/core/rig.h"

namespace weir::test {

TEST_CASE("a purge takes messages in every state, and ends their leases") {
  Rig rig(cramped);
  rig.create_queue("jobs");
  const std::size_t records = rig.stored_records();
  rig.put("jobs", with("message_group: 'a' ttl { seconds: 500 }", numbers(1, 100)));
  rig.publish("jobs", numbers(1, 100));
  rig.put("jobs", with("delay { seconds: 100 }", numbers(1, 100)));
  const auto held = rig.take("jobs", 10);
  rig.settle(held.at(0), v1::NACK);
  CHECK(rig.purge("jobs", "dry_run: true").done() == 300);
  CHECK(rig.queue("jobs").leased() == 9);
  CHECK(rig.purge("jobs", "job_id: 'all'").done() == 300);
  CHECK(rig.log() == Strings{"job all purged 300 messages from queue jobs"});
  CHECK(rig.settle(held.at(1), v1::ACK) == v1::LEASE_LOST);
  CHECK(rig.stored_payload_bytes() == 0);
  // The queue's counters, and the job.
  CHECK(rig.stored_records() <= records + 2);
  rig.put("jobs", {"body: 'new' message_group: 'a'"});
  rig.pass(1000s);
  CHECK(rig.drain("jobs") == Strings{"new"});
}

TEST_CASE("a purge with no client attached, between two restarts, leaves the queue empty") {
  Rig rig(cramped);
  rig.create_queue("jobs");
  rig.publish("jobs", numbers(1, 500));
  rig.restart(0s);
  rig.purge("jobs");
  rig.restart();
  CHECK(rig.queue("jobs").ready() == 0);
  CHECK(rig.take("jobs").empty());
  CHECK(rig.stored_payload_bytes() == 0);
}

TEST_CASE("what is published during a purge survives it, and other queues go on") {
  Rig rig(cramped);
  rig.create_queue("jobs");
  rig.create_queue("other");
  rig.publish("jobs", numbers(1, 500));
  rig.hold_reads(true);
  const CallerId purge = rig.send(proto<v1::PurgeRequest>("queue: 'jobs' job_id: 'all'"));
  rig.publish("jobs", {"new"});
  rig.publish("other", {"other"});
  CHECK(rig.drain("other") == Strings{"other"});
  CHECK(rig.refusal_of<v1::CancelJobRequest>("id: 'all'") != accepted);
  CHECK(rig.replies(purge).empty());
  rig.hold_reads(false);
  CHECK(Rig::response<v1::Job>(rig.replies(purge).at(0)).done() == 500);
  // A resend is answered, not run again.
  CHECK(rig.purge("jobs", "job_id: 'all'").done() == 500);
  CHECK(rig.drain("jobs") == Strings{"new"});
}

TEST_CASE("a purge leaves another queue's copies") {
  Rig rig(cramped);
  rig.create_topic("work");
  for (const char* name : {"kept", "purged"}) {
    rig.create_queue(name);
    rig.bind("work", fmt::format("queue: '{}'", name));
  }
  rig.publish("work", numbers(1, 100));
  rig.purge("purged");
  rig.restart();
  CHECK(rig.drain("kept") == numbers(1, 100));
  CHECK(rig.stored_payload_bytes() == 0);
}

TEST_CASE("a condition that came out empty does not purge a healthy queue") {
  Rig rig;
  rig.create_queue("jobs");
  rig.publish("jobs", {"failed", "healthy"});
  rig.settle_all(rig.take("jobs", 1), v1::NACK);
  CHECK(rig.refusal_of<v1::PurgeRequest>("queue: 'jobs' filter { id: '' }") == v1::INVALID_REQUEST);
  CHECK(rig.purge("jobs", "filter { error_type: '' }").done() == 1);
  CHECK(rig.drain("jobs") == Strings{"healthy"});
}

TEST_CASE("a filtered purge takes what matches, and leaves what is leased") {
  Rig rig(cramped);
  rig.create_queue("jobs");
  Strings messages;
  for (int i = 1; i <= 100; ++i) {
    messages.push_back(fmt::format("body: '{0}' headers {{ key: 'n' value: '{0}' }}", i));
  }
  rig.put("jobs", messages);
  const auto held = rig.take("jobs", 2);
  const v1::Job job = rig.purge("jobs", "filter { where: 'n<=90' }");
  CHECK(job.done() == 88);
  CHECK(job.skipped() == 2);
  rig.settle_all(held, v1::ACK);
  CHECK(rig.drain("jobs") == numbers(91, 100));
  CHECK(rig.refusal_of<v1::PurgeRequest>("queue: 'jobs' filter { where: 'n<' }") != accepted);
}

}  // namespace weir::test
