#include "tests/core/rig.h"

namespace weir::test {

TEST_CASE("a dedup id holds after an ack or a purge, and a kill") {
  Rig rig;
  rig.create_queue("jobs");
  const auto first = rig.put("jobs", {"body: 'first' dedup_id: 'a'"}).at(0);
  CHECK_FALSE(first.duplicate);
  SUBCASE("acked") {
    rig.drain("jobs");
  }
  SUBCASE("purged") {
    rig.purge("jobs");
  }
  rig.restart();
  const auto again = rig.put("jobs", {"body: 'again' dedup_id: 'a'"}).at(0);
  CHECK(again.duplicate);
  CHECK(again.id == first.id);
  CHECK(rig.queue("jobs").ready() == 0);
}

TEST_CASE("publishes that wait for slow reads are bounded, and refused in their turn") {
  Rig rig({.postponed_bytes = 1000});
  rig.create_queue("jobs");
  rig.hold_reads(true);
  const auto frame = [](const std::string& id) {
    return proto<v1::Message>(fmt::format("body: '{:600}' dedup_id: '{}'", id, id));
  };
  const CallerId caller = rig.start_publish("jobs", {frame("a")});
  for (const char* id : {"b", "c"}) {
    const std::string message = frame(id).SerializeAsString();
    rig.send(caller, core::Publish{"jobs", {message}});
  }
  // Those that need no read are not held up.
  CHECK(rig.publish_message("jobs", "body: 'plain'") == accepted);
  rig.hold_reads(false);
  const auto replies = rig.replies(caller);
  REQUIRE(replies.size() == 3);
  CHECK(std::get<v1::Error>(replies[2]).retryable());
  CHECK(rig.queue("jobs").ready() == 3);
  CHECK_FALSE(rig.put("jobs", {"dedup_id: 'c'"}).at(0).duplicate);
}

TEST_CASE("a dedup id lasts for its window, and then leaves no record") {
  Rig rig;
  rig.create_queue("jobs", "dedup_window { seconds: 60 }");
  rig.publish("jobs", {"plain"});
  rig.drain("jobs");
  const std::size_t records = rig.stored_records();
  rig.put("jobs",
          {"body: '1' dedup_id: 'a'", "body: 'x' dedup_id: 'a'", "body: '2' dedup_id: 'b'"});
  rig.pass(60s - 1us);
  rig.put("jobs", {"body: 'y' dedup_id: 'a'"});
  rig.pass(1us);
  rig.put("jobs", {"body: '3' dedup_id: 'a'"});
  CHECK(rig.queue("jobs").stats().duplicates().total() == 2);
  CHECK(rig.drain("jobs") == numbers(1, 3));
  rig.restart(10min);
  CHECK(rig.stored_records() == records);
}

TEST_CASE("a duplicate is not answered before its original is durable") {
  Rig rig;
  rig.create_queue("jobs");
  const std::vector message{proto<v1::Message>("dedup_id: 'a'")};
  rig.hold_disk(true);
  rig.start_publish("jobs", message);
  CHECK(rig.replies(rig.start_publish("jobs", message)).empty());
  rig.restart();
  CHECK_FALSE(rig.put("jobs", {"dedup_id: 'a'"}).at(0).duplicate);
}

TEST_CASE("a refused publish records no dedup id, and a duplicate needs no room") {
  Rig rig;
  rig.create_queue("jobs", "max_messages: 1");
  rig.put("jobs", {"dedup_id: 'a'"});
  CHECK(rig.publish_message("jobs", "dedup_id: 'b'") == v1::QUEUE_FULL);
  CHECK(rig.put("jobs", {"dedup_id: 'a'"}).at(0).duplicate);
  rig.drain("jobs");
  CHECK_FALSE(rig.put("jobs", {"dedup_id: 'b'"}).at(0).duplicate);
}

TEST_CASE("dedup ids belong to one destination, and go with it") {
  Rig rig;
  rig.create_queue("jobs");
  rig.create_queue("fleeting", "transient: true");
  const auto is_duplicate = [&](const char* queue) {
    return rig.put(queue, {"dedup_id: 'a'"}).at(0).duplicate;
  };
  CHECK_FALSE(is_duplicate("jobs"));
  CHECK_FALSE(is_duplicate("fleeting"));
  CHECK(is_duplicate("fleeting"));
  rig.restart();
  CHECK_FALSE(is_duplicate("fleeting"));
  rig.delete_queue("jobs");
  rig.create_queue("jobs");
  CHECK_FALSE(is_duplicate("jobs"));
}

TEST_CASE("dedup by content knows a message by its body, unless it has an id") {
  Rig rig;
  rig.create_queue("jobs", "dedup_by_content: true");
  rig.put("jobs", {"body: 'a'", "body: 'b'", "body: 'a' content_type: 'x'", "", "",
                   "body: 'a' dedup_id: 'own'"});
  CHECK(rig.drain("jobs") == Strings{"a", "b", "", "a"});
}

TEST_CASE("a publish that waits for its dedup record keeps its place in its stream") {
  Rig rig;
  rig.create_queue("jobs");
  rig.hold_reads(true);
  const CallerId stream =
      rig.start_publish("jobs", {proto<v1::Message>("body: '1' dedup_id: 'a'")});
  const std::string second = proto<v1::Message>("body: '2'").SerializeAsString();
  rig.send(stream, core::Publish{"jobs", {second}});
  rig.hold_reads(false);
  CHECK(rig.drain("jobs") == numbers(1, 2));
}

TEST_CASE("deleting a transient queue frees the memory of its dedup ids, and of no others") {
  Rig rig({.transient_bytes = 10'000});
  rig.create_queue("other", "transient: true");
  rig.put("other", {"dedup_id: 'kept'"});
  rig.create_queue("jobs", "transient: true dedup_window { seconds: 1000000 }");
  for (const std::string& id : numbers(1, 200)) {
    rig.publish_message("jobs", "dedup_id: '" + id + "'");
    rig.drain("jobs");
  }
  const Strings large{std::string(1000, 'x')};
  REQUIRE_FALSE(rig.publish("other", large).at(0));
  rig.delete_queue("jobs");
  CHECK(rig.publish("other", large).at(0));
  CHECK(rig.put("other", {"dedup_id: 'kept'"}).at(0).duplicate);
}

TEST_CASE("fifty thousand callers wait for their dedup records without slowing each other") {
  Rig rig;
  rig.create_queue("jobs");
  rig.hold_reads(true);
  std::vector<v1::Message> message(1);
  for (const std::string& id : numbers(1, 50'000)) {
    message[0].set_dedup_id(id);
    rig.start_publish("jobs", message);
  }
  rig.hold_reads(false);
  CHECK(rig.queue("jobs").ready() == 50'000);
}

}  // namespace weir::test
