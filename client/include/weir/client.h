#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weir/breaker.h"
#include "weir/bucket.h"
#include "weir/definitions.h"
#include "weir/jobs.h"
#include "weir/message.h"
#include "weir/publisher.h"
#include "weir/request.h"
#include "weir/result.h"
#include "weir/schedule.h"
#include "weir/subscription.h"
#include "weir/transaction.h"

namespace weir {

struct ClientOptions {
  /// `HOST:PORT` of the broker. Several are tried in turn, and none means the default.
  std::vector<std::string> servers = {"127.0.0.1:7400"};
  std::string namespace_name = "default";
  /// The longest that any call blocks. Until then it waits for an absent broker or a full queue.
  Duration timeout = std::chrono::seconds(30);
};

namespace detail {
class Session;
}

/// One connection to a broker, made when first needed and made again whenever it is lost. Any
/// thread may call. Copies share the connection, and publishers and subscriptions keep it alive.
class Client {
 public:
  explicit Client(ClientOptions options = {});

  /// Returns once the message is stored: on disk, for a persistent queue. Calls from many
  /// threads share frames and syncs. A failure means that it was not stored, unless the reason is
  /// "OUTCOME_UNKNOWN".
  Result<Published> publish(std::string_view destination, const Message& message);

  /// For many messages from one thread.
  [[nodiscard]] Publisher publisher(std::string_view destination, PublisherOptions options = {});

  /// Consumes a queue, or listens to a topic through a temporary queue. Returns once the broker
  /// has accepted, unless `wait_for_broker` is off. The handler may start before that.
  Result<Subscription> subscribe(std::string_view source, SubscribeOptions options,
                                 Handler handler);
  /// For `AckMode::manual`.
  Result<Subscription> subscribe(std::string_view source, SubscribeOptions options,
                                 ManualHandler handler);
  /// For batches, as `options.batch` describes them.
  Result<Subscription> subscribe(std::string_view source, SubscribeOptions options,
                                 BatchHandler handler);

  /// Acks the leases, publishes the messages and makes the writes, all or nothing and at most once.
  /// Together they may number 10,000. After a failure the leases are still yours and nothing has
  /// changed, unless the reason is "OUTCOME_UNKNOWN". For a single lease, an `Outcome` is faster.
  Result<Transacted> transact(std::span<Lease> acks, const std::vector<Publication>& publishes,
                              const std::vector<Write>& writes = {});

  /// Publishes the message once and returns the first reply, or fails with "NO_REPLY". The broker
  /// sets its `reply_to` and `ttl`, and it takes no `dedup_id`, `delay` or `due_time`. A reply is
  /// not stored, so a broken connection loses those that are in or come meanwhile.
  Result<Delivery> request(std::string_view destination, const Message& message,
                           const RequestOptions& options = {});
  /// The same for a topic: returns one reply from each queue that it reaches, or those that are in
  /// by the timeout, which may be none.
  Result<Gathered> gather(std::string_view destination, const Message& message,
                          const GatherOptions& options = {});

  /// For its entries. It asks the broker nothing.
  [[nodiscard]] Bucket bucket(std::string_view name) const;

  /// Succeeds on an existing queue if the settings that are given agree with its own.
  Result<QueueInfo> create_queue(std::string_view name, const QueueSettings& settings = {});
  Result<QueueInfo> get_queue(std::string_view name);
  Result<std::vector<QueueInfo>> list_queues();
  /// Changes the settings that are given, and keeps the rest. `transient` cannot change.
  Result<QueueInfo> update_queue(std::string_view name, const QueueSettings& settings);
  /// Stops its deliveries, across restarts too. Publishing and settling go on.
  Result<QueueInfo> pause_queue(std::string_view name);
  Result<QueueInfo> resume_queue(std::string_view name);
  /// Lets a held group go on without its dead letter. Says how many were held: 0 or 1.
  Result<std::uint64_t> resume_group(std::string_view queue, std::string_view message_group);
  /// The same for every held group of the queue.
  Result<std::uint64_t> resume_all_groups(std::string_view queue);
  /// Deletes its messages and bindings too.
  Result<> delete_queue(std::string_view name);
  /// Shows messages and changes nothing.
  Result<PeekPage> peek(std::string_view queue, const PeekOptions& options = {});
  /// Counts messages by why they failed. It looks through the queue, and changes nothing.
  Result<MessageCounts> count_messages(std::string_view queue, const Filter& filter = {});
  /// Dead-letters one message that no consumer holds. It looks through the queue to find it.
  Result<> dead_letter_message(std::string_view queue, std::string_view id);

  /// Drops messages, delayed ones too, and returns when the job has ended. If that takes longer
  /// than `timeout`, the call fails with "OUTCOME_UNKNOWN" and the job goes on.
  Result<Job> purge(std::string_view queue, const PurgeOptions& options = {});
  /// Starts to move the dead letters in `queue` back to their sources. Only a dry run has surely
  /// ended when it returns; follow any other with `get_job`.
  Result<Job> redrive(std::string_view queue, const RedriveOptions& options = {});
  Result<Job> get_job(std::string_view id);
  /// Those that run and the latest 100 that have ended, oldest first.
  Result<std::vector<Job>> list_jobs();
  /// Stops a job where it is. A purge with no filter cannot be stopped.
  Result<Job> cancel_job(std::string_view id);

  /// These succeed on an existing one if the settings that are given agree with its own.
  Result<BucketInfo> create_bucket(std::string_view name, const BucketSettings& settings = {});
  Result<ScheduleInfo> create_schedule(std::string_view name, const ScheduleSettings& settings);

  Result<BucketInfo> get_bucket(std::string_view name);
  Result<std::vector<BucketInfo>> list_buckets();
  /// Deletes its entries too, and ends its watches.
  Result<> delete_bucket(std::string_view name);

  Result<ScheduleInfo> get_schedule(std::string_view name);
  Result<std::vector<ScheduleInfo>> list_schedules();
  /// Changes the settings that are given, and keeps the rest. A new timing counts from now.
  Result<ScheduleInfo> update_schedule(std::string_view name, const ScheduleSettings& settings);
  Result<> delete_schedule(std::string_view name);

  /// Succeeds on an existing topic if the settings that are given agree with its own.
  Result<TopicInfo> create_topic(std::string_view name, const TopicSettings& settings = {});
  Result<TopicInfo> get_topic(std::string_view name);
  Result<std::vector<TopicInfo>> list_topics();
  Result<> delete_topic(std::string_view name);
  Result<> bind(std::string_view topic, const Binding& binding);
  Result<> unbind(std::string_view topic, const Binding& binding);

  /// A circuit exists while it is used or forced, and 15 minutes longer.
  Result<BreakerInfo> get_circuit(std::string_view name);
  Result<std::vector<BreakerInfo>> list_circuits();
  /// Lasts across restarts, until `Force::reset`. The circuit need not be in use yet.
  Result<BreakerInfo> force_circuit(std::string_view name, Force force);

  /// Succeeds if it exists already. A client works in the one that `ClientOptions` names.
  Result<> create_namespace(std::string_view name);
  Result<std::vector<std::string>> list_namespaces();
  /// Deletes all that it holds too, and ends its subscriptions.
  Result<> delete_namespace(std::string_view name);

  /// Succeeds once the broker serves.
  Result<> health();
  /// False while the broker's disk is so full that persistent queues refuse publishes.
  Result<bool> has_disk_space();

 private:
  std::shared_ptr<detail::Session> session_;
};

/// Turns off Abseil's deadlock detector, which Debian's build leaves on. It slows every lock inside
/// gRPC and aborts on a suspected cycle. It is process-wide, so the SDK leaves the call to your
/// `main`.
void disable_deadlock_detection();

}  // namespace weir
