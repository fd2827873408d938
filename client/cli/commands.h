#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "client/cli/connection.h"
#include "weir/definitions.h"
#include "weir/message.h"
#include "weir/result.h"

/// A struct for each client verb, as its flags fill it, and the function that carries it out.
namespace weir::cli {

struct QueueCreate {
  std::string name;
  QueueSettings settings;
};

struct QueueUpdate {
  std::string name;
  QueueSettings settings;
};

struct QueueList {};

struct QueueShow {
  std::string name;
};

struct QueueCount {
  std::string name;
  Filter filter;
};

struct QueuePause {
  std::string name;
};

struct QueueResume {
  std::string name;
};

struct QueueResumeGroup {
  std::string name;
  std::optional<std::string> message_group;
  bool all = false;
};

struct QueuePurge {
  std::string name;
  PurgeOptions options;
  bool yes = false;
};

struct QueueDelete {
  std::string name;
  bool yes = false;
};

struct QueueDeadLetter {
  std::string name;
  std::string id;
};

struct CircuitList {};

struct CircuitShow {
  std::string name;
};

struct CircuitForce {
  std::string name;
  Force force = Force::reset;
};

struct TopicCreate {
  std::string name;
  TopicSettings settings;
};

struct TopicList {};

struct TopicShow {
  std::string name;
};

struct TopicDelete {
  std::string name;
  bool yes = false;
};

struct TopicBind {
  std::string topic;
  Binding binding;
};

struct TopicUnbind {
  std::string topic;
  Binding binding;
};

struct JobList {};

struct JobShow {
  std::string id;
  bool wait = false;
};

struct JobCancel {
  std::string id;
};

struct NamespaceCreate {
  std::string name;
};

struct NamespaceList {};

struct NamespaceDelete {
  std::string name;
  bool yes = false;
};

struct Pub {
  std::string destination;
  std::optional<std::string> body;
  bool lines = false;
  /// All of each message but its body.
  Message envelope;
};

struct Sub {
  std::string source;
  std::optional<std::uint64_t> count;
  bool drain = false;
  std::optional<Duration> idle;
  std::optional<std::string> exec;
  SubscribeOptions options;
  /// `weir reply`: what `exec` prints is the reply.
  bool replies = false;

  [[nodiscard]] bool in_batches() const { return options.batch != BatchSettings(); }
};

struct Request {
  std::string destination;
  std::optional<std::string> body;
  /// All of the message but its body.
  Message envelope;
  GatherOptions options;
};

struct Peek {
  std::string queue;
  std::optional<std::uint64_t> count;
  Filter filter;
};

struct Redrive {
  std::string queue;
  RedriveOptions options;
};

struct ScheduleDefine {
  std::string name;
  bool update = false;
  /// All but the message.
  ScheduleSettings settings;
  std::optional<std::string> body;
  Message envelope;
  bool envelope_given = false;
};

struct ScheduleList {};

struct ScheduleShow {
  std::string name;
};

struct ScheduleDelete {
  std::string name;
  bool yes = false;
};

struct BucketCreate {
  std::string name;
  BucketSettings settings;
};

struct BucketList {};

struct BucketShow {
  std::string name;
};

struct BucketDelete {
  std::string name;
  bool yes = false;
};

struct BucketPut {
  std::string bucket;
  std::string key;
  std::optional<std::string> value;
  PutOptions options;
  bool if_absent = false;
};

struct BucketGet {
  std::string bucket;
  std::string key;
};

struct BucketErase {
  std::string bucket;
  std::string key;
  std::optional<std::uint64_t> if_revision;
};

struct BucketKeys {
  std::string bucket;
  std::string prefix;
};

struct BucketWatch {
  std::string bucket;
  std::string prefix;
  bool keys_only = false;
  std::optional<std::uint64_t> count;
};

struct Health {};

using Command =
    std::variant<QueueCreate, QueueUpdate, QueueList, QueueShow, QueueCount, QueuePause,
                 QueueResume, QueueResumeGroup, QueueDeadLetter, QueuePurge, QueueDelete,
                 CircuitList, CircuitShow, CircuitForce, TopicCreate, TopicList, TopicShow,
                 TopicDelete, TopicBind, TopicUnbind, JobList, JobShow, JobCancel, NamespaceCreate,
                 NamespaceList, NamespaceDelete, Pub, Sub, Request, Peek, Redrive, ScheduleDefine,
                 ScheduleList, ScheduleShow, ScheduleDelete, BucketCreate, BucketList, BucketShow,
                 BucketDelete, BucketPut, BucketGet, BucketErase, BucketKeys, BucketWatch, Health>;

Result<> execute(Connection& connection, const QueueCreate& command);
Result<> execute(Connection& connection, const QueueUpdate& command);
Result<> execute(Connection& connection, const QueueList& command);
Result<> execute(Connection& connection, const QueueShow& command);
Result<> execute(Connection& connection, const QueueCount& command);
Result<> execute(Connection& connection, const QueuePause& command);
Result<> execute(Connection& connection, const QueueResume& command);
Result<> execute(Connection& connection, const QueueResumeGroup& command);
Result<> execute(Connection& connection, const QueueDeadLetter& command);
Result<> execute(Connection& connection, const QueuePurge& command);
Result<> execute(Connection& connection, const QueueDelete& command);
Result<> execute(Connection& connection, const CircuitList& command);
Result<> execute(Connection& connection, const CircuitShow& command);
Result<> execute(Connection& connection, const CircuitForce& command);
Result<> execute(Connection& connection, const TopicCreate& command);
Result<> execute(Connection& connection, const TopicList& command);
Result<> execute(Connection& connection, const TopicShow& command);
Result<> execute(Connection& connection, const TopicDelete& command);
Result<> execute(Connection& connection, const TopicBind& command);
Result<> execute(Connection& connection, const TopicUnbind& command);
Result<> execute(Connection& connection, const JobList& command);
Result<> execute(Connection& connection, const JobShow& command);
Result<> execute(Connection& connection, const JobCancel& command);
Result<> execute(Connection& connection, const NamespaceCreate& command);
Result<> execute(Connection& connection, const NamespaceList& command);
Result<> execute(Connection& connection, const NamespaceDelete& command);
Result<> execute(Connection& connection, const Pub& command);
Result<> execute(Connection& connection, const Sub& command);
Result<> execute(Connection& connection, const Peek& command);
Result<> execute(Connection& connection, const Redrive& command);
Result<> execute(Connection& connection, const Request& command);
Result<> execute(Connection& connection, const ScheduleDefine& command);
Result<> execute(Connection& connection, const ScheduleList& command);
Result<> execute(Connection& connection, const ScheduleShow& command);
Result<> execute(Connection& connection, const ScheduleDelete& command);
Result<> execute(Connection& connection, const BucketCreate& command);
Result<> execute(Connection& connection, const BucketList& command);
Result<> execute(Connection& connection, const BucketShow& command);
Result<> execute(Connection& connection, const BucketDelete& command);
Result<> execute(Connection& connection, const BucketPut& command);
Result<> execute(Connection& connection, const BucketGet& command);
Result<> execute(Connection& connection, const BucketErase& command);
Result<> execute(Connection& connection, const BucketKeys& command);
Result<> execute(Connection& connection, const BucketWatch& command);
Result<> execute(Connection& connection, const Health& command);

}  // namespace weir::cli
