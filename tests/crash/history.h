#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace weir::crash {

/// Nanoseconds of CLOCK_MONOTONIC, which all of a machine's processes share.
using Instant = std::int64_t;
inline constexpr Instant never = INT64_MAX;

inline Instant now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// Names a message. No two operations send the same one, even if they share a dedup id.
using Key = std::uint64_t;

/// Each namespace has these. `audit` has a single active subscriber, and `dead` takes the dead
/// letters of `work`.
enum class Queue : std::uint8_t { work, audit, results, dead };
inline constexpr std::array queue_names = {"work", "audit", "results", "work.dead"};

enum class Fate : std::uint8_t { unknown, ok, failed };
enum class Action : std::uint8_t { ack, nack, reject };

/// A message that an operation publishes.
struct Put {
  Key key = 0;
  /// To the topic that feeds `work` and `audit`, or else to `results`.
  bool fans_out = false;
  /// Zero is none.
  std::uint64_t group = 0;
  std::uint64_t dedup = 0;
  /// From the confirm.
  std::string id{};
  bool duplicate = false;
};

struct Settle {
  Queue queue = Queue::work;
  Key key = 0;
  Action action = Action::ack;
  std::uint32_t attempt = 1;
  /// Names the subscription that was given it, if it is known.
  Instant subscribed = 0;
};

/// A publish, a settlement, or a transaction of several. If it took effect, it did so after
/// `invoked` and, if it is ok, before `ended`.
struct Operation {
  Instant invoked = 0;
  Instant ended = never;
  Fate fate = Fate::unknown;
  std::optional<Settle> settle{};
  std::vector<Put> puts{};
  /// Puts that share a stream other than zero were sent in the order of their keys.
  std::uint64_t stream = 0;
  unsigned space = 0;
};

/// A delivery, as a handler saw it. The broker sent it after `subscribed` and before `time`, and
/// may have given the message to others in between.
struct Sighting {
  Instant time = 0;
  Queue queue = Queue::work;
  Key key = 0;
  std::string id{};
  Instant subscribed = 0;
  /// Whether every byte and field is as it was published.
  bool intact = true;
  /// Whether it is a dead letter that says that it was rejected.
  bool rejected = false;
  /// Whether it is a dead letter that was not, and had attempts left.
  bool unearned = false;
  unsigned space = 0;
};

struct History {
  std::vector<Operation> operations;
  std::vector<Sighting> sightings;
};

/// Writes one process's part of a history. Each entry is a line that is with the kernel when the
/// call returns, so it outlives `kill -9`. Any thread may call.
class Recorder {
 public:
  explicit Recorder(const std::filesystem::path& file);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  /// Call these before the operation is sent and after its answer. They set its times.
  void invoke(Operation& operation) const;
  void end(Operation& operation) const;
  void see(const Sighting& sighting) const;

 private:
  void append(const std::string& line) const;

  int descriptor_;
};

/// Joins the parts in a folder. An operation that never ended is unknown.
History read_history(const std::filesystem::path& folder);

}  // namespace weir::crash
