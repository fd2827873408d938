#include "tests/storage/power_cut.h"

#include <doctest/doctest.h>
#include <spdlog/spdlog.h>
#include <weir/client.h>

#include <atomic>
#include <mutex>
#include <random>
#include <set>
#include <string>
#include <thread>

#include "broker/grpc/server.h"
#include "storage/rocksdb/open.h"
#include "tests/support/broker.h"
#include "tests/support/eventually.h"

namespace weir::test {
namespace {

using namespace std::chrono_literals;
using Numbers = std::multiset<int>;

/// The whole broker in this process, so that it can be given a disk that fails.
class BrokerOnDisk {
 public:
  BrokerOnDisk(const Scratch& folder, const PowerCut& disk, const std::string& address)
      : server_(storage::open_rocksdb(folder.path(), disk.env()).value(), {}) {
    spdlog::set_level(spdlog::level::off);
    REQUIRE(server_.listen(address) != 0);
    thread_ = std::jthread([this] { static_cast<void>(server_.run([] {})); });
  }
  ~BrokerOnDisk() { server_.stop(); }

 private:
  rpc::Server server_;
  std::jthread thread_;
};

Message numbered(int number) {
  return {.body = std::to_string(number) + std::string(number * 131 % 3000, ' ')};
}

Numbers contents(Client& client, const std::string& queue) {
  Numbers found;
  PeekOptions options{.page_size = 1000};
  do {
    const auto page = client.peek(queue, options);
    if (!page) {
      break;
    }
    for (const Delivery& delivery : page->messages) {
      const int number = std::stoi(std::string(delivery.body()));
      REQUIRE(delivery.body() == numbered(number).body);
      found.insert(number);
    }
    options.page_token = page->next_page_token;
  } while (!options.page_token.empty());
  return found;
}

void define_topic(Client& client) {
  REQUIRE(client.create_topic("orders"));
  for (const char* queue : {"kept", "worked"}) {
    REQUIRE(client.create_queue(queue));
    REQUIRE(client.bind("orders", {.queue = queue}));
  }
}

/// What clients did, and were told, before the power went.
struct History {
  std::mutex mutex;
  Numbers confirmed;
  Numbers ack_sent;
  Numbers ack_answered;

  void note(Numbers& numbers, int number) {
    const std::lock_guard lock(mutex);
    numbers.insert(number);
  }
};

void work_until_cut(const std::string& address, PowerCut& disk, std::size_t operations,
                    const std::shared_ptr<History>& history) {
  Client patient({.servers = {address}, .timeout = patience});
  // Nothing is answered after the cut, so these give up quickly.
  Client hasty({.servers = {address}, .timeout = 200ms});
  const auto handle = [history](Lease lease) {
    const int number = std::stoi(std::string(lease.delivery().body()));
    history->note(history->ack_sent, number);
    if (lease.settle_and_wait(ack())) {
      history->note(history->ack_answered, number);
    }
  };
  define_topic(patient);
  std::optional<Subscription> worker;
  REQUIRE(eventually([&] {
    return hasty
        .subscribe("worked",
                   {.concurrency = 4, .ack_mode = AckMode::manual, .drain_timeout = 200ms}, handle)
        .map([&](Subscription subscription) { worker = std::move(subscription); })
        .has_value();
  }));
  const auto told = [&](std::uint64_t index, const Result<Published>& id) {
    if (id) {
      history->note(history->confirmed, static_cast<int>(index));
    }
  };
  Publisher publisher =
      hasty.publisher("orders", {.max_unconfirmed_messages = 20, .on_result = told});
  disk.cut_after(operations);
  for (int number = 0; !disk.is_cut(); ++number) {
    publisher.send(numbered(number));
  }
  static_cast<void>(publisher.flush());
}

struct Verdict {
  std::size_t confirmed = 0;
  std::size_t broken_promises = 0;
};

Verdict cut_the_power(unsigned seed, bool syncs) {
  const Scratch folder;
  const std::string address = free_address();
  PowerCut disk(seed);
  // A handler may outlast its subscription.
  const auto shared = std::make_shared<History>();
  {
    const BrokerOnDisk broker(folder, disk, address);
    if (!syncs) {
      disk.ignore_syncs();
    }
    work_until_cut(address, disk, 20 + (std::mt19937(seed)() % 400), shared);
  }
  disk.restore();
  const std::lock_guard lock(shared->mutex);
  const History& history = *shared;

  const BrokerOnDisk broker(folder, disk, address);
  Client client({.servers = {address}, .timeout = patience});
  const Numbers kept = contents(client, "kept");
  const Numbers unworked = contents(client, "worked");
  Verdict verdict{.confirmed = history.confirmed.size()};
  const auto expect = [&](bool holds) { verdict.broken_promises += holds ? 0 : 1; };
  for (const int number : history.confirmed) {
    expect(kept.contains(number));
  }
  for (const int number : history.ack_sent) {
    // It was delivered, so it had been committed.
    expect(kept.contains(number));
  }
  for (const int number : history.ack_answered) {
    expect(!unworked.contains(number));
  }
  for (const int number : kept) {
    expect(kept.count(number) == 1);
    expect(unworked.contains(number) || history.ack_sent.contains(number));
  }
  for (const int number : unworked) {
    expect(kept.contains(number));
  }
  return verdict;
}

}  // namespace

TEST_CASE("a power cut at a random write loses no confirmed message and no answered ack") {
  std::size_t confirmed = 0;
  for (unsigned seed = 1; seed <= 12; ++seed) {
    CAPTURE(seed);
    const Verdict verdict = cut_the_power(seed, true);
    CHECK(verdict.broken_promises == 0);
    confirmed += verdict.confirmed;
  }
  CHECK(confirmed > 100);
}

TEST_CASE("the same check fails when the disk ignores syncs") {
  bool caught = false;
  for (unsigned seed = 1; seed <= 20 && !caught; ++seed) {
    try {
      caught = cut_the_power(seed, false).broken_promises != 0;
    } catch (const tl::bad_expected_access<storage::Failure>&) {
      // So much was lost that the folder is refused. Go on to a loss that only the check sees.
      continue;
    }
  }
  CHECK(caught);
}

TEST_CASE("through failed syncs, every message is stored once, with no error") {
  const Scratch folder;
  const std::string address = free_address();
  PowerCut disk(1);
  const BrokerOnDisk broker(folder, disk, address);
  Client client({.servers = {address}, .timeout = patience});
  define_topic(client);
  Numbers sent;
  Publisher publisher = client.publisher("orders", {.max_unconfirmed_messages = 20});
  for (int number = 0; number < 500; ++number) {
    if (number % 100 == 50) {
      disk.fail_next_sync();
    }
    publisher.send(numbered(number));
    sent.insert(number);
  }
  CHECK(publisher.flush());
  CHECK(contents(client, "kept") == sent);
  CHECK(contents(client, "worked") == sent);
}

}  // namespace weir::test
