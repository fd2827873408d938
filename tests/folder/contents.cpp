#include "tests/folder/contents.h"

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <optional>

#include "tests/support/eventually.h"

namespace weir::test {
namespace {

using namespace std::chrono_literals;

bool read_queue(Client& client, const std::string& queue, State state,
                std::vector<Kept>& messages) {
  PeekOptions options{.page_size = 1000};
  options.filter.state = state;
  do {
    const auto page = client.peek(queue, options);
    if (!page) {
      return false;
    }
    for (const Delivery& each : page->messages) {
      messages.push_back({std::string(each.id()), std::string(each.body()),
                          fmt::format("{} {} {} {}", static_cast<int>(each.state().value()),
                                      each.attempt(), each.last_error().value_or(Failure()).type,
                                      each.expire_time().has_value())});
    }
    options.page_token = page->next_page_token;
  } while (!options.page_token.empty());
  return true;
}

bool read_bucket(const Bucket& bucket, std::vector<Kept>& entries) {
  ListOptions options;
  do {
    const auto page = bucket.list(options);
    if (!page) {
      return false;
    }
    for (const Entry& listed : page->entries) {
      const auto entry = bucket.get(listed.key);
      if (!entry) {
        return false;
      }
      entries.push_back({listed.key, entry->value().value,
                         fmt::format("{} {}", listed.revision, listed.expire_time.has_value())});
    }
    options.page_token = page->next_page_token;
  } while (!options.page_token.empty());
  return true;
}

bool read_buckets_and_schedules(Client& client, const std::string& space, Contents& contents) {
  const auto buckets = client.list_buckets();
  const auto schedules = client.list_schedules();
  if (!buckets || !schedules) {
    return false;
  }
  const auto count = [](const std::optional<Timestamp>& time) {
    return time.value_or(Timestamp()).time_since_epoch().count();
  };
  for (const auto& [name, settings, next, last, ticks, error] : *schedules) {
    contents[space + " schedules"].push_back(
        {name, settings.message.value_or(Message()).body,
         fmt::format("{} {} {} {} {} {} {} {}", settings.destination.value(),
                     settings.cron.value_or(""), settings.time_zone.value_or(""),
                     settings.interval.value_or(0ms).count(), settings.paused.value(), count(next),
                     count(last), ticks)});
  }
  return std::ranges::all_of(*buckets, [&](const BucketInfo& bucket) {
    return read_bucket(client.bucket(bucket.name), contents[space + " bucket " + bucket.name]);
  });
}

/// Gives up soon, since the broker may have stopped.
std::optional<Contents> try_to_read(const std::string& address, Duration timeout) {
  const auto spaces = Client({.servers = {address}, .timeout = timeout}).list_namespaces();
  Contents contents;
  for (const std::string& space : spaces.value_or(std::vector<std::string>())) {
    Client client({.servers = {address}, .namespace_name = space, .timeout = timeout});
    const auto queues = client.list_queues();
    if (!queues || !read_buckets_and_schedules(client, space, contents)) {
      return std::nullopt;
    }
    for (const QueueInfo& queue : *queues) {
      for (const State state : {State::ready, State::delayed, State::retrying}) {
        if (!read_queue(client, queue.name, state, contents[space + "/" + queue.name])) {
          return std::nullopt;
        }
      }
    }
  }
  return spaces ? std::optional(contents) : std::nullopt;
}

void publish_some(Client& client, const std::string& round) {
  for (int batch = 0; batch < 5; ++batch) {
    Publisher publisher = client.publisher("events");
    for (int i = 0; i < 20; ++i) {
      const std::string name = fmt::format("{} {} {}", round, batch, i);
      publisher.send({.body = name + std::string(i * 97 % 700, '.'),
                      .message_group = i % 2 == 0 ? "even" : "",
                      .dedup_id = name});
    }
    REQUIRE(publisher.flush());
  }
  REQUIRE(client.publish("orders", {.body = round + " late", .delay = 24h}));
  REQUIRE(client.publish("orders", {.body = round + " urgent", .priority = 5, .ttl = 24h}));
}

void put_some(Client& client, const std::string& round) {
  const Bucket prices = client.bucket("prices");
  const auto large = [&](const char* name) { return round + name + std::string(40'000, '.'); };
  REQUIRE(prices.put(round + " small", round + " small value"));
  REQUIRE(prices.put(round + " expiring", round + " expiring value", {.ttl = 24h}));
  REQUIRE(prices.put(round + " large", large(" large value")));
  REQUIRE(prices.put(round + " large expiring", large(" large expiring value"), {.ttl = 24h}));
}

/// One has ticked and is paused, and the other waits for years.
void add_schedules(Client& client) {
  REQUIRE(client.create_queue("ticks", {.transient = true}));
  REQUIRE(client.create_schedule("leap", {.destination = "ticks",
                                          .cron = "30 2 29 2 */7",
                                          .time_zone = "Europe/Berlin",
                                          .message = Message{.body = "leap day"}}));
  REQUIRE(client.create_schedule("often", {.destination = "ticks", .interval = 100ms}));
  REQUIRE(eventually([&] { return client.get_schedule("often").value().ticks != 0; }));
  REQUIRE(client.update_schedule("often", {.paused = true}));
}

/// Acks, retries and dead-letters some.
void work_on_some(Client& client) {
  std::atomic<int> handled = 0;
  auto worker = client.subscribe("orders", {.prefetch = 10}, [&](const Delivery&) {
    const int count = ++handled;
    if (count > 30) {
      return release();
    }
    return count == 29 ? nack("busy") : (count % 10 == 0 ? reject("bad") : ack());
  });
  REQUIRE(worker);
  REQUIRE(eventually([&] { return handled > 30; }));
  REQUIRE(worker->close());
}

}  // namespace

Contents queues_of(Contents contents) {
  std::erase_if(contents,
                [](const auto& each) { return each.first.find(' ') != std::string::npos; });
  return contents;
}

Client client_of(const std::string& address, const std::string& namespace_name) {
  return Client({.servers = {address}, .namespace_name = namespace_name, .timeout = patience});
}

tl::expected<Contents, std::string> serve_and_read(const std::filesystem::path& data) {
  const std::string address = free_address();
  Process broker(fmt::format("exec weir serve --data '{}' --listen {}", data.string(), address));
  std::optional<Contents> contents;
  Duration timeout = 50ms;
  REQUIRE(eventually([&] {
    if (!broker.out().empty()) {
      contents = try_to_read(address, timeout *= 2);
    }
    return contents || !broker.running();
  }));
  if (contents) {
    return *contents;
  }
  const Finished stopped = broker.wait();
  CHECK_MESSAGE(stopped.status == 1, stopped.err);
  return tl::unexpected(stopped.err);
}

void fill_and_kill(Broker& broker) {
  Client client = client_of(broker.address());
  REQUIRE(client.create_topic("events"));
  REQUIRE(
      client.create_queue("orders", {.backoff = 24h, .max_backoff = 24h, .reclaim_grace = 0ms}));
  REQUIRE(client.create_queue("audit"));
  for (const char* queue : {"orders", "audit"}) {
    REQUIRE(client.bind("events", {.queue = queue}));
  }
  REQUIRE(client.force_circuit("gateway", Force::open));
  add_schedules(client);
  REQUIRE(client.create_bucket("prices"));
  REQUIRE(client.create_bucket("sessions", {.transient = true, .ttl = 1h}));
  REQUIRE(client.bucket("prices").put("erased", "erased value"));
  for (const char* space : {"gone", "shop"}) {
    REQUIRE(client.create_namespace(space));
    Client other = client_of(broker.address(), space);
    REQUIRE(other.create_queue("carts"));
    REQUIRE(other.publish("carts", {.body = space + std::string(300, '.')}));
  }
  for (const char* round : {"first", "second"}) {
    publish_some(client, round);
    put_some(client, round);
    REQUIRE(broker.stop().status == 0);
    broker.start();
  }
  REQUIRE(client.delete_namespace("gone"));
  work_on_some(client);
  put_some(client, "third");
  REQUIRE(client.bucket("prices").erase("erased"));
  publish_some(client, "third");
  broker.kill();
}

void check_buckets_and_schedules(Client& client) {
  const Bucket prices = client.bucket("prices");
  const Entry entry = prices.get("first large expiring").value().value();
  CHECK(entry.value.size() > 40'000);
  const auto left = entry.expire_time.value() - std::chrono::system_clock::now();
  CHECK((left > 22h && left < 24h));
  CHECK_FALSE(prices.get("erased").value());
  CHECK(prices.put(entry.key, "new", {.if_revision = entry.revision}).value() >
        prices.get("third large expiring").value().value().revision);
  const BucketSettings settings = client.get_bucket("sessions").value().settings;
  CHECK((settings.transient == true && settings.ttl == 1h));
  CHECK(client.list_schedules().value().size() == 2);
}

std::map<std::string, std::string> files_in(const std::filesystem::path& folder) {
  std::map<std::string, std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    files[entry.path().filename()] = read_file(entry.path());
  }
  return files;
}

}  // namespace weir::test
