#include "client/src/pipeline.h"

#include <doctest/doctest.h>

#include <ostream>

#include "client/src/errors.h"
#include "weir/v1/broker.pb.h"

namespace weir::detail {
namespace {

using namespace std::chrono_literals;
using Strings = std::vector<std::string>;

/// A pipeline with a timeout of 10 s, on a clock that the test moves.
struct Driven {
  void add(int count, std::size_t bytes = 1) {
    const Message message{.body = std::string(bytes, 'x')};
    for (int i = 0; i < count; ++i) {
      pipeline.add(Encoding(message), now);
    }
  }

  v1::PublishBatchRequest send() {
    REQUIRE(pipeline.has_frame(now));
    const Frame frame = pipeline.take_frame(now);
    v1::PublishBatchRequest request;
    std::string bytes = frame.head;
    for (const Bytes& part : frame.lent) {
      bytes += part.view;
    }
    REQUIRE(request.ParseFromString(bytes));
    return request;
  }

  /// Answers a frame: `stored` successes, then `refused` times `reason`.
  void answer(std::size_t stored, std::size_t refused = 0, v1::Reason reason = v1::QUEUE_FULL) {
    std::vector<Verdict> verdicts(stored, {"id", nullptr});
    verdicts.resize(stored + refused, {{}, std::make_shared<Error>(make_error(reason, ""))});
    REQUIRE(pipeline.answer(verdicts, now));
  }

  void wait_until_due() {
    now = pipeline.next_due(now);
    pipeline.expire(now);
  }

  Strings results() {
    Strings all;
    for (const Verdict& verdict : pipeline.take_verdicts()) {
      all.emplace_back(verdict.error ? verdict.error->reason : verdict.id);
    }
    return all;
  }

  Time now = Time() + 1h;
  Pipeline pipeline{"", "producer", 10s, 10'000};
};

TEST_CASE_FIXTURE(Driven, "messages go at once until a few frames are unanswered, then gather") {
  add(1);
  send();
  answer(1);
  for (std::size_t i = 0; i < max_unanswered_frames; ++i) {
    add(1);
    CHECK(send().messages_size() == 1);
  }
  add(3);
  CHECK_FALSE(pipeline.has_frame(now));
  answer(1);
  const auto gathered = send();
  CHECK(gathered.messages_size() == 3);
  CHECK(gathered.producer().sequence() == 1 + max_unanswered_frames);
  CHECK(gathered.producer().settled_below() == 2);
}

TEST_CASE_FIXTURE(Driven, "a scrap behind a large frame waits to grow, or for its answer") {
  add(100);
  send();
  add(99);
  CHECK_FALSE(pipeline.has_frame(now));
  SUBCASE("grown") {
    add(1);
  }
  SUBCASE("answered") {
    answer(100);
  }
  CHECK(pipeline.has_frame(now));
}

TEST_CASE_FIXTURE(Driven, "full frames do not wait, keep within the limits and leave nothing out") {
  add(60'000);
  add(1, 2 * full_frame_bytes);
  add(1);
  std::uint64_t sequence = 0;
  while (sequence < 60'000) {
    const auto frame = send();
    CHECK(frame.producer().sequence() == sequence);
    CHECK(frame.messages_size() <= 10'000);
    sequence += frame.messages_size();
  }
  CHECK(sequence == 60'000);
  CHECK(send().messages_size() == 1);
}

TEST_CASE_FIXTURE(Driven, "after a break the unanswered are resent, saying when they first went") {
  add(1);
  now += 1s;
  CHECK_FALSE(send().producer().has_first_sent_ago());
  add(1);
  now += 1s;
  send();
  answer(1);
  now += 3s;
  pipeline.broken(no_answer());
  const auto resent = send();
  CHECK(resent.producer().sequence() == 1);
  CHECK(resent.producer().first_sent_ago().seconds() == 3);
}

TEST_CASE_FIXTURE(Driven, "messages behind a slowly draining queue wait as long as it drains") {
  pipeline.wait_while_confirmed();
  add(5);
  for (int round = 0; round < 4; ++round) {
    answer(1, send().messages_size() - 1);
    pipeline.expire(now += 9s);
    CHECK(results() == Strings{"id"});
  }
  pipeline.expire(now += 1s);
  CHECK(results().size() == 1);
}

TEST_CASE_FIXTURE(Driven, "a full queue is probed with one message, and the rate then doubles") {
  add(50);
  const auto first = send();
  add(50);
  const auto second = send();
  answer(0, first.messages_size());
  now += 1s;
  CHECK_FALSE(pipeline.has_frame(now));
  answer(0, second.messages_size(), v1::OUT_OF_SEQUENCE);

  CHECK(send().messages_size() == 1);
  answer(0, 1);
  CHECK_FALSE(pipeline.has_frame(now));
  wait_until_due();
  for (const int expected : {1, 2, 4}) {
    int in_flight = 0;
    std::vector<int> frames;
    while (pipeline.has_frame(now)) {
      in_flight += frames.emplace_back(send().messages_size());
    }
    CHECK(in_flight == expected);
    for (const int count : frames) {
      answer(count);
    }
  }
  CHECK(results() == Strings(7, "id"));
}

TEST_CASE_FIXTURE(Driven, "each message has its own deadline, and is then given up") {
  add(1);
  send();
  answer(0, 1);
  now += 4s;
  add(1);
  wait_until_due();
  CHECK(results() == Strings{"QUEUE_FULL"});
  const auto next = send();
  CHECK(next.producer().sequence() == 1);
  CHECK(next.producer().settled_below() == 1);
}

TEST_CASE_FIXTURE(Driven,
                  "a probe that is in flight at the deadline is given time for its answer") {
  add(1);
  send();
  now += 9900ms;
  answer(0, 1);
  wait_until_due();
  send();
  pipeline.expire(now += 200ms);
  CHECK(results().empty());
  answer(0, 1);
  pipeline.expire(now);
  CHECK(results() == Strings{"QUEUE_FULL"});
}

TEST_CASE_FIXTURE(Driven, "only a message that may be stored has an unknown outcome") {
  add(1);
  send();
  add(1);
  SUBCASE("with no answer") {
    wait_until_due();
    CHECK(results() == Strings{"OUTCOME_UNKNOWN", "BROKER_UNREACHABLE"});
    answer(1);
    CHECK(results().empty());
  }
  SUBCASE("when storage failed") {
    answer(0, 1, v1::STORAGE_UNAVAILABLE);
    pipeline.expire(now + 10s);
    CHECK(results() == Strings{"OUTCOME_UNKNOWN", "STORAGE_UNAVAILABLE"});
  }
  SUBCASE("when its resend is turned away") {
    pipeline.broken(no_answer());
    send();
    pipeline.broken(make_error(v1::NAMESPACE_NOT_FOUND, ""));
    CHECK(results() == Strings{"OUTCOME_UNKNOWN", "NAMESPACE_NOT_FOUND"});
  }
  CHECK(pipeline.bytes() == 0);
  CHECK((pipeline.next_due(now) == never));
}

TEST_CASE_FIXTURE(Driven, "an answer that fits no frame is not taken") {
  CHECK_FALSE(pipeline.answer({}, now));
  add(1);
  send();
  CHECK_FALSE(pipeline.answer(std::vector<Verdict>(2), now));
}

}  // namespace
}  // namespace weir::detail
