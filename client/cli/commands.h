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

struct Health {};

using Command =
    std::variant<QueueCreate, QueueUpdate, QueueList, QueueShow, QueueCount, QueuePause,
                 QueueResume, QueueResumeGroup, QueueDeadLetter, QueuePurge, QueueDelete,
                 CircuitList, CircuitShow, CircuitForce, TopicCreate, TopicList, TopicShow,
                 TopicDelete, TopicBind, TopicUnbind, JobList, JobShow, JobCancel, NamespaceCreate,
                 NamespaceList, NamespaceDelete, Pub, Sub, Peek, Redrive, Health>;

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
Result<> execute(Connection& connection, const Health& command);

}  // namespace weir::cli
