#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "bench/checker.h"
#include "bench/server.h"
#include "bench/watchdog.h"
#include "bench/workload.h"

// Every call here throws on failure. A call may block until the server is killed, but no longer
// than `patience` after that.

namespace weir::bench {

/// What a confirm means. Only contestants that promise the same are compared.
enum class Safety : std::uint8_t { synced, unsynced, memory };

/// Used by one thread at a time.
class Producer {
 public:
  virtual ~Producer() = default;

  /// Waits while `window` messages are unconfirmed. May hold the message back to fill a write.
  /// `body` is not const so that a driver can borrow it without a copy; it comes back unchanged.
  virtual void send(std::string& body) = 0;
  /// Called before every pause in sending, to write what was held back.
  virtual void push() {}
  /// Waits for every confirm.
  virtual void flush() = 0;

  virtual void send_and_wait(std::string& body) {
    send(body);
    flush();
  }
};

/// Gives each message to a tally and acknowledges it, on a thread of its own.
class Consumer {
 public:
  virtual ~Consumer() = default;

  /// Stops, and waits until the broker has the acknowledgement of every tallied message.
  virtual void finish() = 0;
};

/// A bucket, for one thread. Each call waits for its answer.
class KeyValues {
 public:
  virtual ~KeyValues() = default;

  virtual void put(std::string_view key, std::string_view value) = 0;
  /// Empty if there is no such key.
  virtual std::string get(std::string_view key) = 0;
};

inline std::string queue_name(std::uint32_t queue) {
  return "queue-" + std::to_string(queue);
}

/// How many messages one acknowledgement covers, where it can cover several.
inline std::uint32_t acknowledgement_batch(const Workload& workload) {
  return workload.sending == Sending::lone ? 1 : window / 10;
}

/// A running broker, with the queues of one workload, and the way to use it.
class Driver {
 public:
  virtual ~Driver() = default;

  virtual Server& server() = 0;
  [[nodiscard]] virtual std::string version() const = 0;
  /// Whether it syncs a persistent message before confirming it.
  [[nodiscard]] virtual bool syncs() const { return true; }

  virtual std::unique_ptr<Producer> producer() = 0;
  /// Consumer `number` reads queue `number % queues`, on its own connection unless there is a rota.
  virtual std::unique_ptr<Consumer> consumer(std::uint32_t number, Tally& tally,
                                             Watchdog& watchdog) = 0;
  /// Null unless its contestant enters workloads with keys.
  virtual std::unique_ptr<KeyValues> bucket() { return nullptr; }
};

/// Starts a broker in an empty folder. The workload must outlive the driver.
using Start = std::unique_ptr<Driver>(const Workload& workload,
                                      const std::filesystem::path& folder);

Start start_weir;
Start start_rabbitmq;
Start start_nats;
Start start_valkey;
/// Wraps each batch in MULTI and EXEC, so that Valkey syncs once for it, not for each socket read.
Start start_valkey_multi;

struct Contestant {
  std::string name;
  Start* start = nullptr;
  bool (*enters)(const Workload&) = nullptr;
};

/// Weir first.
std::vector<Contestant> all_contestants();

}  // namespace weir::bench
