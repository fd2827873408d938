#include <doctest/doctest.h>

#include <random>
#include <string>

#include "proto/wire/frame.h"
#include "proto/wire/message.h"
#include "proto/wire/text.h"
#include "tests/support/text_proto.h"
#include "weir/v1/broker.pb.h"

namespace weir::test {
namespace {

using namespace std::string_literals;

const std::string sample =
    proto<v1::Message>(
        "body: 'b\\000' headers { key: 'k' value: 'é' } routing_key: 'a.b' content_type: 'c' "
        "reply_to: 'r' correlation_id: 'i' message_group: 'g' dedup_id: 'd' "
        "delay { seconds: 1 } ttl { seconds: 2 nanos: 5000 }")
        .SerializeAsString();

std::string refusal(const std::string& encoded) {
  wire::MessageView view;
  const auto parsed = wire::parse_message(encoded, view);
  return parsed ? "" : parsed.error().message();
}

}  // namespace

TEST_CASE("a message's fields are found in place, and all count towards its size") {
  wire::MessageView view;
  REQUIRE(wire::parse_message(sample, view));
  CHECK(view.body == "b\0"s);
  CHECK(view.header("k") == "é");
  CHECK(view.routing_key == "a.b");
  CHECK(view.correlation_id == "i");
  CHECK(view.message_group == "g");
  CHECK(view.delay == std::chrono::seconds(1));
  CHECK(view.ttl == std::chrono::microseconds(2'000'005));
  CHECK(view.size() == 13);
  REQUIRE(wire::parse_message("", view));
  CHECK(view.size() == 0);
}

TEST_CASE("whatever is accepted parses at a consumer") {
  const google::protobuf::LogSilencer quiet;
  std::minstd_rand random(1);
  int accepted = 0;
  for (int i = 0; i < 50'000; ++i) {
    std::string mutated = sample;
    for (auto changes = random() % 3; changes-- != 0;) {
      mutated.replace(random() % mutated.size(), random() % 2, 1, static_cast<char>(random()));
    }
    if (refusal(mutated).empty()) {
      ++accepted;
      v1::Message parsed;
      REQUIRE(parsed.ParseFromString(mutated));
      // A publish looks its dedup record up by the one, and stores it by the other.
      REQUIRE(wire::field_of(mutated, v1::Message::kDedupIdFieldNumber) == parsed.dedup_id());
      REQUIRE(wire::field_of(mutated, v1::Message::kBodyFieldNumber) == parsed.body());
    }
  }
  CHECK(accepted > 10'000);
  CHECK(accepted < 40'000);
  // A length padded to six bytes.
  CHECK_FALSE(refusal("\x0a\x81\x80\x80\x80\x80\x00x"s).empty());
}

TEST_CASE("headers are limited in number and in size, and the refusal says which") {
  v1::Message message;
  for (int i = 0; i < 128; ++i) {
    (*message.mutable_headers())[std::to_string(1000 + i)] = std::string(508, 'v');
  }
  CHECK(refusal(message.SerializeAsString()).empty());
  SUBCASE("size") {
    (*message.mutable_headers())["1000"] += 'v';
    CHECK(refusal(message.SerializeAsString()).starts_with("the headers take 65537 bytes"));
  }
  SUBCASE("number") {
    (*message.mutable_headers())["more"];
    CHECK(refusal(message.SerializeAsString()).starts_with("the message has more than 128"));
  }
}

TEST_CASE("a time that is out of range is refused by name") {
  const auto refusal_of = [](const std::string& text) {
    return refusal(proto<v1::Message>(text).SerializeAsString());
  };
  CHECK(refusal_of("delay { seconds: -1 }").starts_with("delay"));
  CHECK(refusal_of("delay { seconds: 9223372036854775807 }").starts_with("delay"));
  CHECK(refusal_of("ttl {}").starts_with("ttl"));
  CHECK(refusal_of("due_time { seconds: -9223372036854775807 }").empty());
}

TEST_CASE("a field from a later version is refused, not ignored") {
  CHECK(refusal("\x78\x01").starts_with("the message sets field 15"));
}

TEST_CASE("however a frame is sliced, its runs are whole fields and leave nothing out") {
  v1::PublishBatchRequest request;
  request.set_destination("jobs");
  for (const int size : {0, 1, 200, 5, 20'000, 3, 3, 130}) {
    request.add_messages()->set_body(std::string(size, 'x'));
  }
  const std::string sound = request.SerializeAsString();
  std::minstd_rand random(1);
  for (int round = 0; round < 2000; ++round) {
    const bool damaged = round % 2 == 1;
    std::string bytes = sound.substr(0, damaged ? random() % sound.size() : sound.size());
    if (damaged) {
      bytes.insert(random() % (1 + std::min<std::size_t>(bytes.size(), 20)), round % 12, '\xff');
    }
    std::vector<std::string_view> slices;
    for (std::string_view rest = bytes; !rest.empty(); rest.remove_prefix(slices.back().size())) {
      slices.push_back(rest.substr(0, random() % (2U << (random() % 14))));
    }
    wire::Frame frame(slices, nullptr);
    std::string joined;
    for (const std::string_view run : frame.runs()) {
      REQUIRE((damaged || v1::PublishBatchRequest().ParseFromString(std::string(run))));
      joined += run;
    }
    REQUIRE((joined == bytes && frame.whole() == bytes));
  }
}

TEST_CASE("cut text is always UTF-8, and quoted text has no control characters") {
  CHECK(wire::cut_text("aé", 2) == "a");
  CHECK(wire::cut_text("a\xff"
                       "b\xe2\x82",
                       100) == "a\uFFFDb\uFFFD");
  CHECK(wire::quote("a\n\x1b\"é") == "\"a\\n\\x1b\\\"é\"");
  CHECK(wire::quote(std::string(100'000, '\n')).size() < 150);
}

}  // namespace weir::test
