// One replica of a service that hands orders to a partner in bulk. Run as many as you like.
//
//                 .-> shop.standard -.
//     shop.orders                     seal -> shop.batches -> upload -> the partner's job
//                 `-> shop.express --'                                         ^
//     a schedule ---> shop.commits -> commit ----------------------------------'
//
// A bucket names the job that all replicas upload to. The name leaves the bucket only after the
// partner has committed that job. So an upload either lands in a job that will be committed, or is
// refused and tried again.

#include "bulk_orders/partner.h"
#include "program.h"

namespace {

using namespace std::chrono_literals;
using program::must;

constexpr const char* orders = "shop.orders";
constexpr const char* standard = "shop.standard";
constexpr const char* express = "shop.express";
constexpr const char* batches = "shop.batches";
constexpr const char* commits = "shop.commits";
constexpr const char* state = "shop.state";
constexpr const char* job_key = "job";

void define(weir::Client& client) {
  must(client.create_topic(orders));
  must(client.create_queue(standard));
  must(client.create_queue(express));
  must(client.bind(orders, {.queue = standard, .routing_key = "standard"}));
  must(client.bind(orders, {.queue = express, .routing_key = "express"}));

  weir::QueueSettings patient{.max_attempts = weir::unlimited, .backoff = 100ms, .max_backoff = 1s};
  must(client.create_queue(batches, patient));
  // Ticks do not pile up while the partner is down.
  patient.max_messages = 1;
  must(client.create_queue(commits, patient));
  // A real one might have `.cron = "*/15 8-19 * * *", .time_zone = "Europe/Berlin"`.
  must(client.create_schedule("shop.commit", {.destination = commits, .interval = 500ms}));
  must(client.create_bucket(state));
}

/// Turns a batch into one message, in one transaction. Were it uploaded from here, a retry would
/// mix its orders with others, and the partner could not know it for a repeat.
weir::Outcome seal(weir::Batch& batch) {
  std::string lines;
  for (std::size_t index = 0; index < batch.size(); ++index) {
    const std::string_view order = batch[index].body();
    if (order.empty() || order.size() > 1000 || order.find('\n') != std::string_view::npos) {
      batch.settle(index, weir::reject("an order must be one line of 1 to 1,000 bytes"));
    } else {
      lines.append(order).push_back('\n');
    }
  }
  const bool urgent = batch[0].routing_key() == "express";
  return weir::ack().and_publish(batches, {.body = lines, .priority = urgent ? 1U : 0U});
}

weir::Outcome upload(const Partner& partner, const weir::Bucket& bucket,
                     const weir::CachedReader& cache, const weir::Delivery& batch) {
  // A stale copy does no harm, since it names a job that is committed.
  const auto job = cache.get(job_key);
  if (!job) {
    return program::retry(job.error());
  }
  if (!*job) {
    // Of the replicas that race to name the next job, one wins. All then start again and read it.
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    const auto named =
        bucket.put(job_key, fmt::format("job-{}", now / 1ms), {.if_revision = weir::absent});
    cache.forget(job_key);
    return named || named.error().reason == "CONDITION_FAILED" ? weir::release()
                                                               : program::retry(named.error());
  }

  // A message keeps its id through every retry, which makes it an idempotency key.
  const Partner::Answer answer = partner.upload((*job)->value, batch.id(), batch.body());
  if (answer == Partner::Answer::job_committed) {
    program::say("upload", fmt::format("{} came too late for {}", batch.id(), (*job)->value));
    cache.forget(job_key);
    return weir::nack("job-committed");
  }
  return answer == Partner::Answer::done ? weir::ack() : weir::nack("partner-failed");
}

weir::Outcome commit(const Partner& partner, const weir::Bucket& bucket) {
  const auto job = bucket.get(job_key);
  if (!job) {
    return program::retry(job.error());
  }
  if (!*job) {
    return weir::ack();
  }
  if (partner.commit((*job)->value) != Partner::Answer::done) {
    return weir::nack("partner-failed");
  }
  program::say("commit", (*job)->value);
  // After a crash here the tick comes again, and repeats the commit. The revision keeps a replica
  // that stalled here from erasing a later job, which nobody would then commit.
  return weir::ack().and_erase(state, job_key, (*job)->revision);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) {
    fmt::print(stderr, "usage: weir-bulk-orders PARTNER_FOLDER\n");
    return 2;
  }
  const Partner partner(argv[1]);
  program::Worker worker;
  weir::Client client = program::connect();
  define(client);
  const weir::Bucket bucket = client.bucket(state);
  const weir::CachedReader cache = bucket.cached();

  worker.subscribe(client, standard, {.batch = {.size = 50, .wait = 1s}, .name = "standard"}, seal);
  worker.subscribe(client, express, {.batch = {.size = 10, .wait = 100ms}, .name = "express"},
                   seal);
  worker.subscribe(
      client, batches, {.concurrency = 2, .name = "upload"},
      [=](const weir::Delivery& batch) { return upload(partner, bucket, cache, batch); });
  worker.subscribe(client, commits, {.name = "commit"},
                   [=](const weir::Delivery& /*tick*/) { return commit(partner, bucket); });
  return worker.run();
} catch (const std::system_error& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
