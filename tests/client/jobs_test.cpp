#include <thread>

#include "tests/client/fixture.h"

namespace weir::test {
namespace {

/// "q.dead" holds 0 to 9: the even ones rejected as "even", the odd ones out of attempts.
struct Buried : Served {
  Buried() {
    fill(10, {.max_attempts = 1});
    const auto subscription = must(client.subscribe("q", {}, [](const Delivery& delivery) {
      return delivery.body()[0] % 2 == 0 ? reject("", "even") : nack("odd");
    }));
    REQUIRE(comes_to("q.dead", 10));
  }

  Job finish(Job job) {
    REQUIRE(eventually([&] {
      job = must(client.get_job(job.id));
      return job.status != Job::Status::running;
    }));
    return job;
  }
};

TEST_CASE_FIXTURE(Buried, "dead letters are counted and picked by why they failed") {
  must(client.publish("q.dead", {.body = "stray", .headers = {{"size", "7"}}}));
  must(client.purge("q.dead", {.filter = {.id = std::string(peek_all("q.dead")[0].id())}}));
  const MessageCounts counts = must(client.count_messages("q.dead"));
  CHECK(counts.messages == 10);
  Strings tallies;
  for (const auto& [source, reason, error_type, messages] : counts.tallies) {
    tallies.insert(tallies.end(), {source, reason, error_type, std::to_string(messages)});
  }
  CHECK(tallies == Strings{"q", "attempts_exhausted", "odd", "5", "q", "rejected", "even", "4", "",
                           "", "", "1"});

  CHECK(bodies("q.dead", {.reason = "rejected"}) == Strings{"2", "4", "6", "8"});
  CHECK(bodies("q.dead", {.error_type = "odd", .source = "q"}).size() == 5);
  CHECK(bodies("q.dead", {.where = {"size>5"}}) == Strings{"stray"});
  const Timestamp later = std::chrono::system_clock::now() + 1h;
  CHECK(bodies("q.dead", {.since = later}).empty());
  CHECK(bodies("q.dead", {.before = later}).size() == 10);
}

TEST_CASE_FIXTURE(Buried, "a filter that is empty or wrong purges nothing") {
  for (const Filter& filter : std::vector<Filter>{
           {.id = ""}, {.reason = ""}, {.reason = "bored"}, {.source = ""}, {.where = {"?"}}}) {
    const Result<Job> job = client.purge("q.dead", {.filter = filter});
    REQUIRE_FALSE(job);
    CHECK(job.error().code == Code::invalid_argument);
  }
  CHECK(queue("q.dead").ready == 10);
}

TEST_CASE_FIXTURE(Buried, "a redrive moves what passes its filter, and a dry run only counts") {
  const Filter even{.error_type = "even"};
  CHECK(must(client.redrive("q.dead", {.filter = even, .dry_run = true})).done == 5);
  CHECK(must(client.purge("q.dead", {.dry_run = true})).done == 10);
  CHECK(queue("q.dead").ready == 10);

  const Job job = finish(must(client.redrive("q.dead", {.filter = even})));
  CHECK(job.kind == Job::Kind::redrive);
  CHECK(job.status == Job::Status::done);
  CHECK(job.filter == even);
  CHECK(job.total == 10);
  CHECK(job.done == 5);
  CHECK(bodies() == Strings{"0", "2", "4", "6", "8"});
  CHECK(peek_all()[0].attempt() == 1);
  CHECK(queue("q.dead").ready == 5);
}

TEST_CASE_FIXTURE(Buried, "a paced redrive outlasts a crash, is started once, and can be stopped") {
  const RedriveOptions slow{.rate = {1, 1h}, .job_id = "slow"};
  must(client.redrive("q.dead", slow));
  broker.crash_and_restart();
  CHECK(must(client.redrive("q.dead", slow)).status == Job::Status::running);
  const std::vector<Job> jobs = must(client.list_jobs());
  REQUIRE(jobs.size() == 1);
  CHECK(jobs[0].rate == slow.rate);

  const Job stopped = must(client.cancel_job("slow"));
  CHECK(stopped.status == Job::Status::cancelled);
  CHECK(queue().ready == stopped.done);
  CHECK(queue("q.dead").ready == 10 - stopped.done);
  CHECK(reason_of(client.get_job("other")) == "JOB_NOT_FOUND");
}

TEST_CASE_FIXTURE(Served, "a purge takes messages in every state, for good") {
  fill(3, {.backoff = 1h});
  must(client.publish("q", {.delay = 1h}));
  const Gate gate;
  const Log errors;
  auto subscription = must(client.subscribe("q", {.prefetch = 1, .on_error = errors.reasons()},
                                            [&](const Delivery& delivery) {
                                              if (delivery.body() == "0") {
                                                return nack();
                                              }
                                              gate.pass();
                                              return ack();
                                            }));
  REQUIRE(eventually([&] { return bodies("q", {.state = State::leased}) == Strings{"1"}; }));
  CHECK(bodies("q", {.state = State::retrying}) == Strings{"0"});
  CHECK(must(client.purge("q")).done == 4);
  gate.open();
  CHECK(errors.gets("LEASE_LOST"));
  must(subscription.close());
  broker.crash_and_restart();
  CHECK(must(client.count_messages("q")).messages == 0);
}

/// Publishes 0, 1 and so on to "q" from a thread of its own, with many unconfirmed at any time.
class Flood {
 public:
  explicit Flood(Client& client)
      : publisher_(client.publisher(
            "q", {.max_unconfirmed_messages = 500,
                  .on_result = [this](std::uint64_t index, const Result<Published>& result) {
                    CHECK(index == answers_.size());
                    answers_.add(result ? "confirmed" : result.error().reason);
                  }})) {}

  /// Waits for the answers to 1,500 further messages, and returns the first one's number.
  std::size_t run_on() const {
    const std::size_t before = begun_;
    REQUIRE(answers_.reaches(before + 1500));
    return before;
  }

  /// Each message's answer.
  Strings stop() {
    thread_.request_stop();
    thread_.join();
    static_cast<void>(publisher_.flush());
    REQUIRE(answers_.size() == begun_);
    return answers_.entries();
  }

 private:
  Log answers_;
  Publisher publisher_;
  std::atomic<std::size_t> begun_ = 0;
  std::jthread thread_{[this](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      publisher_.send({.body = std::to_string(begun_++)});
    }
  }};
};

TEST_CASE_FIXTURE(Served, "a purge amid pipelined publishes takes none that came after it") {
  fill(0);
  Flood flood(client);
  flood.run_on();
  const Job job = must(client.purge("q"));
  const std::size_t before_its_answer = flood.run_on();
  const Strings answers = flood.stop();

  CHECK(answers == Strings(answers.size(), "confirmed"));
  CHECK(job.done >= 1500);
  CHECK(job.done <= before_its_answer);
  broker.crash_and_restart();
  CHECK(bodies() == numbers(job.done, answers.size()));
}

TEST_CASE_FIXTURE(Served, "a delete amid pipelined publishes leaves each with one true answer") {
  fill(0);
  Flood flood(client);
  flood.run_on();
  must(client.delete_queue("q"));
  flood.run_on();
  must(client.create_queue("q"));
  flood.run_on();
  const Strings answers = flood.stop();

  Strings runs = answers;
  runs.erase(std::unique(runs.begin(), runs.end()), runs.end());
  REQUIRE(runs == Strings{"confirmed", "NAME_NOT_FOUND", "confirmed"});
  const auto last_refused = std::find(answers.rbegin(), answers.rend(), "NAME_NOT_FOUND");
  broker.crash_and_restart();
  CHECK(bodies() == numbers(answers.rend() - last_refused, answers.size()));
}

}  // namespace
}  // namespace weir::test
