#include "tests/core/rig.h"

namespace weir::test {

TEST_CASE(
    "creating again succeeds if the given settings agree, and otherwise names the difference") {
  Rig rig;
  rig.create_queue("jobs", "max_attempts: 5 lease { seconds: 60 }");
  rig.restart();
  CHECK(rig.create_queue("jobs").reason() == accepted);
  CHECK(rig.create_queue("jobs", "max_attempts: 5 transient: false").reason() == accepted);
  const v1::Error error = rig.create_queue("jobs", "max_attempts: 5 lease { seconds: 30 }");
  CHECK(error.reason() == v1::SETTINGS_DIFFER);
  CHECK(error.message().find("lease is 1m, not 30s") != std::string::npos);
  CHECK(rig.create_topic("jobs").reason() == v1::WRONG_KIND);
}

TEST_CASE("a bad name or setting is refused, and creates nothing") {
  Rig rig;
  for (const std::string& name : Strings{"", "a b", "a/b", "é", std::string(128, 'q')}) {
    CHECK(rig.create_queue(name).reason() == v1::INVALID_NAME);
    CHECK(rig.create_topic(name).reason() == v1::INVALID_NAME);
  }
  for (const char* setting :
       {"lease {}", "lease { seconds: 9223372036854775807 }", "backoff { seconds: -1 }",
        "backoff { seconds: 9 } max_backoff { seconds: 8 }", "max_message_bytes: 67108865"}) {
    CHECK(rig.create_queue("jobs", setting).reason() == v1::INVALID_SETTING);
  }
  CHECK(rig.stored_records() == 0);
}

TEST_CASE("one backoff setting alone moves the other's default out of its way") {
  Rig rig;
  rig.create_queue("slow", "backoff { seconds: 600 }");
  rig.create_queue("quick", "max_backoff { nanos: 5000000 }");
  CHECK(rig.queue("slow").settings().max_backoff().seconds() == 600);
  CHECK(wire::from_proto(rig.queue("quick").settings().backoff()) == 5ms);
}

TEST_CASE("deleting a queue ends its consumers and its bindings") {
  Rig rig;
  rig.create_queue("jobs");
  rig.create_topic("work");
  rig.bind("work", "queue: 'jobs'");
  const std::array consumers{rig.subscribe("jobs", 1), rig.start_receive("jobs")};
  rig.delete_queue("jobs");
  for (const CallerId consumer : consumers) {
    CHECK(std::get<v1::Error>(rig.replies(consumer).back()).reason() == v1::NAME_NOT_FOUND);
  }
  rig.create_queue("jobs");
  rig.restart();
  CHECK(rig.publish_message("work", "") == v1::UNROUTED);
}

TEST_CASE("a list comes in pages") {
  Rig rig;
  for (const char* name : {"c", "a", "b"}) {
    rig.create_queue(name);
  }
  const auto page = [&](const std::string& request) {
    const core::Reply reply = rig.call(proto<v1::ListQueuesRequest>(request));
    return dynamic_cast<const v1::ListQueuesResponse&>(*std::get<core::Response>(reply));
  };
  const auto first = page("page_size: 2");
  CHECK(first.queues(1).name() == "b");
  const auto last = page("page_size: 2 page_token: '" + first.next_page_token() + "'");
  CHECK(last.queues(0).name() == "c");
  CHECK(last.next_page_token().empty());
}

}  // namespace weir::test
