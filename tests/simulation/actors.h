#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tests/simulation/mix.h"
#include "tests/simulation/views.h"
#include "tests/simulation/world.h"

/// The clients. Each `act` makes at most one random move.
namespace weir::simulation {

/// What the actors of one run share.
struct Stage {
  World& world;
  Random& random;
  /// Names are few, so that they are deleted and made again while they are in use.
  std::vector<std::string> queues;
  std::vector<std::string> topics;
  /// Every receipt that any consumer has been given.
  std::vector<std::string> receipts;
  /// Of every message that any consumer has been given.
  std::vector<core::MessageId> ids;
  /// By receipt, where the reply goes to each request that any consumer has been given.
  std::map<std::string, std::string> addresses;
  std::uint64_t labels = 0;
  /// How many queues and consumers ask for a breaker.
  std::uint32_t breaker_percent = random.one_of({0, 20, 70});
  std::vector<std::string> circuits{"x", "y"};
  Mix mix{random};
  /// How often a queue is drawn from all that exist, rather than from the usual names.
  std::uint32_t any_queue_percent = random.one_of({15, 60});

  /// Mostly of a queue that exists, which may be one that was made for dead letters.
  [[nodiscard]] std::string some_queue();
  /// The same, but mostly of one that has messages.
  [[nodiscard]] std::string some_busy_queue();
  [[nodiscard]] const std::string& some_destination();
  [[nodiscard]] std::string some_message();
  /// Well formed, with one header, and with no dedup id or due time.
  [[nodiscard]] v1::Message some_plain_message();
  [[nodiscard]] v1::Filter some_selection(const std::string& queue);
  [[nodiscard]] std::string some_bucket() { return random.one_of({"a", "a", "k"}); }
  [[nodiscard]] std::string some_key();
  /// It points into `texts`.
  [[nodiscard]] core::Write some_write(std::deque<std::string>& texts);
  /// With a pattern and conditions, but no queue.
  [[nodiscard]] v1::Binding some_filter();
  [[nodiscard]] google::protobuf::Duration some_lease();
  /// Has no default to fill in, or else only names a circuit.
  [[nodiscard]] v1::BreakerSettings some_breaker();
};

/// Defines, updates and pauses, forces circuits, dead-letters messages and resumes groups.
class Operator {
 public:
  explicit Operator(Stage& stage) : stage_(stage) {}
  void set_up();
  void act();
  void dead_letter();
  void force_circuit();
  void update();
  void pause();
  void resume_group();
  /// Undoes all that only an operator can, and that would keep a queue from draining.
  void unblock();

 private:
  [[nodiscard]] v1::QueueSettings some_settings(bool update);
  void create_queue(const std::string& name);
  void create_topic(const std::string& name);
  void bind();
  void unbind();

  Stage& stage_;
};

/// Starts, resends, watches and cancels purges and redrives.
class Janitor {
 public:
  explicit Janitor(Stage& stage) : stage_(stage) {}
  void purge();
  void redrive();
  void tend();

 private:
  template <typename Request>
  void start(Request request);

  Stage& stage_;
  /// With the ids of their jobs.
  std::vector<std::pair<std::string, core::Command>> sent_;
};

/// Publishes to one destination. With a producer's id it resends until it has an answer.
class Publisher {
 public:
  explicit Publisher(Stage& stage);
  void act();
  void compose(std::uint32_t count);
  /// Sends the oldest messages that lack an answer. False if there are none.
  bool flush();

 private:
  struct Outgoing {
    std::string encoded;
    std::optional<Time> first_sent;
  };
  struct Frame {
    std::uint64_t sequence = 0;
    bool answer_lost = false;
  };

  void read_answers();
  void send();

  Stage& stage_;
  std::string destination_;
  /// Empty if it has none.
  std::string id_;
  CallPtr call_;
  std::map<std::uint64_t, Outgoing> outbox_;
  std::deque<Frame> in_flight_;
  std::uint64_t next_sequence_ = 0;
  std::uint64_t send_from_ = 0;
};

/// Sends a worker's transactions, one command at a time. With a producer's id it resends.
class Transactor {
 public:
  explicit Transactor(Stage& stage);
  /// Reads its answer, and may send the command again. Returns whether it is free for another.
  bool tend();
  /// Gives some of the acks publications and writes, or sends them all as one transaction. Some go
  /// back to `source`.
  void send(core::Settle command, const std::string& source);
  /// Sends a transaction that only writes.
  void write();

 private:
  /// Sends it for the first time.
  void begin(const core::Command& command, std::uint64_t numbers);
  void transmit();

  Stage& stage_;
  /// Empty if it has none.
  std::string id_;
  CallPtr call_;
  std::optional<KeptCommand> current_;
  Time first_sent_;
  std::uint64_t next_sequence_ = 0;
};

/// Subscribes, listens or receives, and settles well or badly.
class Worker {
 public:
  explicit Worker(Stage& stage);
  void act();
  void leave(bool abandoning);

 private:
  void subscribe();
  /// Subscribes as it last did, and asks for what it held.
  void reconnect();
  void receive();
  void settle();
  [[nodiscard]] core::Settlement some_settlement(const std::string& receipt);

  Stage& stage_;
  std::uint32_t ack_percent_;
  /// Of the rest.
  std::uint32_t reject_percent_;
  /// How often it leaves with messages in hand, and how often it falls asleep.
  std::uint32_t lapse_percent_;
  /// May be empty, or another's too.
  std::string id_;
  /// Its latest, if that was to a queue.
  std::optional<core::Subscribe> subscription_;
  CallPtr call_;
  bool subscribed_ = false;
  bool receiving_ = false;
  std::vector<std::string> held_;
  Time asleep_until_;
  Transactor transactor_{stage_};
};

/// Makes and deletes buckets, and writes, gets, lists and watches their entries.
class BucketUser {
 public:
  explicit BucketUser(Stage& stage) : stage_(stage) {}
  void act();
  void delete_all();

 private:
  void create();
  void remove(const std::string& name);
  void list();
  void watch();

  Stage& stage_;
  Transactor transactor_{stage_};
  v1::ListEntriesRequest list_;
  CallPtr listing_;
  CallPtr watching_;
};

/// Makes, changes, looks at and deletes schedules.
class Scheduler {
 public:
  explicit Scheduler(Stage& stage) : stage_(stage) {}
  void act();
  void delete_all();

 private:
  void set_timing(v1::ScheduleSettings& settings);
  void update(const std::string& name);
  void remove(const std::string& name);

  Stage& stage_;
};

/// Sends requests to one destination, and waits for their replies or does not. With a producer's id
/// it resends.
class Asker {
 public:
  explicit Asker(Stage& stage);
  void act();

 private:
  void ask();
  /// With no ack, and so for no queue.
  void reply();

  Stage& stage_;
  std::string destination_;
  /// Empty if it has none.
  std::string id_;
  CallPtr call_;
  std::optional<KeptCommand> current_;
  Time first_sent_;
  std::uint64_t next_sequence_ = 0;
};

/// Counts, and peeks page by page, while all else goes on.
class Observer {
 public:
  Observer(Stage& stage, Trace& trace) : stage_(stage), trace_(trace) {}
  void act();

 private:
  void look(const std::string& queue);
  void read_answer();

  Stage& stage_;
  Trace& trace_;
  CallPtr call_;
  v1::PeekRequest request_;
  Queue before_;
  Now start_;
  std::vector<Shown> shown_;
};

}  // namespace weir::simulation
