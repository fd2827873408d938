#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <memory>
#include <mutex>
#include <ostream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tests/support/broker.h"
#include "tests/support/eventually.h"
#include "tests/support/relay.h"
#include "weir/client.h"

namespace weir::test {

using namespace std::chrono_literals;
using Strings = std::vector<std::string>;

/// The value of a call that the test needs to succeed.
template <typename T>
T must(Result<T> result) {
  REQUIRE_MESSAGE(result.has_value(), (result ? "" : result.error().message));
  if constexpr (!std::is_void_v<T>) {
    return *std::move(result);
  }
}

template <typename T>
std::string reason_of(const Result<T>& result) {
  return result ? "no error" : result.error().reason;
}

/// "0", "1" and so on, from `first` up to but not including `end`.
Strings numbers(std::size_t first, std::size_t end);

Client connect(const std::string& address, Duration timeout = patience);

/// What the SDK's threads saw. Copies share it, so a handler that outlives its test is safe.
class Log {
 public:
  void add(std::string_view entry) const;
  [[nodiscard]] Strings entries() const;
  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] bool reaches(std::size_t count) const;
  [[nodiscard]] bool gets(const std::string& entry) const;

  /// Logs each body and acks.
  [[nodiscard]] Handler acker() const;
  /// Logs each reason.
  [[nodiscard]] std::function<void(const Error&)> reasons() const;

 private:
  struct Shared {
    std::mutex mutex;
    Strings entries;
  };

  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

/// Holds handlers until it is opened. Copies share it.
class Gate {
 public:
  void open() const { *open_ = true; }
  void pass() const {
    static_cast<void>(eventually([&] { return open_->load(); }));
  }

 private:
  std::shared_ptr<std::atomic<bool>> open_ = std::make_shared<std::atomic<bool>>(false);
};

/// A broker of the test's own and a client of it. Most tests need one queue, and call it "q".
struct Served {
  /// Creates "q" with the messages `numbers(0, count)`.
  void fill(std::size_t count, const QueueSettings& settings = {});
  [[nodiscard]] QueueInfo queue(std::string_view name = "q");
  /// Whether "q" comes to have these counts and nothing retrying.
  [[nodiscard]] bool settles_at(std::uint64_t ready, std::uint64_t leased);
  /// Of the ready messages, or those that pass `filter`, in order.
  [[nodiscard]] std::vector<Delivery> peek_all(std::string_view name = "q",
                                               const Filter& filter = {});
  [[nodiscard]] Strings bodies(std::string_view name = "q", const Filter& filter = {});
  /// Whether the queue comes to exist with so many ready.
  [[nodiscard]] bool comes_to(std::string_view name, std::uint64_t ready);
  /// Whether "q" comes to stall for this reason.
  [[nodiscard]] bool stalls_on(std::string_view reason);

  Broker broker;
  Client client = connect(broker.address());
};

/// With a second client, whose connection the test can break.
struct Relayed : Served {
  Relay relay{broker.address()};
  Client relayed = connect(relay.address());
};

}  // namespace weir::test
