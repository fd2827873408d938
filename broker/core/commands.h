#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "broker/core/chunk.h"
#include "broker/core/receipt.h"
#include "broker/core/stored.pb.h"
#include "broker/core/types.h"
#include "storage/batch.h"
#include "weir/v1/admin.pb.h"
#include "weir/v1/broker.pb.h"
#include "weir/v1/bucket.pb.h"
#include "weir/v1/schedule.pb.h"

/// What goes into a core and what comes out. Every entrance turns its requests into these. Views in
/// a command need last only while it is applied.
namespace weir::core {

/// Answered by `Published`.
struct Publish {
  /// Neither a request nor a tick is ever a duplicate.
  enum class Kind : std::uint8_t { plain, request, tick };

  std::string_view destination;
  /// Each an encoded `v1::Message`, not yet checked.
  std::vector<std::string_view> messages;
  std::optional<v1::Producer> producer;
  Kind kind = Kind::plain;
};

/// Answered by `Replied`.
struct Ask {
  std::string_view destination;
  /// An encoded `v1::Message`, not yet checked.
  std::string_view message;
  std::optional<v1::Producer> producer;
  std::optional<Duration> timeout;
  std::optional<std::uint32_t> max_replies;
};

/// Answered by `v1::Subscribed`. `Delivered`, `Dropped`, `Demand` and `v1::Breaker` follow, until
/// an error or `Leave`.
struct Subscribe {
  v1::SubscribeStart start;
  std::optional<std::uint32_t> prefetch;
  /// Where it connected from.
  std::string address;
};

struct Publication {
  std::string_view destination;
  /// An encoded `v1::Message`, not yet checked.
  std::string_view message;
};

/// A `v1::Write`, not yet checked.
struct Write {
  enum class Action : std::uint8_t { none, put, erase, check };

  std::string_view bucket;
  std::string_view key;
  Action action = Action::none;
  std::string_view value;
  std::optional<std::uint64_t> if_revision;
  std::optional<Duration> ttl;
};

/// Answered by `Published`.
struct Transact {
  std::vector<std::string_view> acks;
  std::vector<Publication> publications;
  std::optional<v1::Producer> producer;
  std::vector<Write> writes;
};

struct Settlement {
  std::string_view receipt;
  v1::Action action = v1::ACTION_UNSPECIFIED;
  /// Its error, delay and lease, if it has any.
  std::shared_ptr<const v1::Settlement> details;
  /// How many of the command's publications, writes and further acks are its own.
  std::uint32_t publications = 0;
  std::uint16_t writes = 0;
  std::uint16_t acks = 0;

  [[nodiscard]] bool is_transaction() const { return publications + writes + acks != 0; }
};

/// Answered by `Settled`.
struct Settle {
  std::vector<Settlement> settlements;
  /// From a subscriber only.
  std::optional<std::uint32_t> prefetch;
  /// Of all its settlements, in order.
  std::vector<Publication> publications;
  std::optional<v1::Producer> producer;
  /// Otherwise it is no sign that the subscriber is alive.
  bool from_client = true;
  /// As `publications`.
  std::vector<Write> writes;
  std::vector<std::string_view> acks;

  /// Further acks have a limit of their own, so that the largest batch can still publish.
  [[nodiscard]] std::size_t items() const {
    return settlements.size() + publications.size() + writes.size();
  }
};

/// The caller of a command that `lingers` has gone. Not answered.
struct Leave {
  /// Whether it may have started on what it holds, which is then left to be reclaimed or abandoned.
  bool abandoning = false;
};

/// `v1::ReceiveRequest` and `v1::PeekRequest` are answered by `Delivered`, and the other requests
/// by a `Response`, which for a watch is followed by `Changed`. Any command may be answered by a
/// `v1::Error` instead, which ends its call.
using Command = std::variant<
    Publish, Transact, Subscribe, Settle, Leave, v1::ReceiveRequest, v1::PeekRequest,
    v1::CreateQueueRequest, v1::GetQueueRequest, v1::ListQueuesRequest, v1::DeleteQueueRequest,
    v1::CreateTopicRequest, v1::GetTopicRequest, v1::ListTopicsRequest, v1::DeleteTopicRequest,
    v1::BindRequest, v1::UnbindRequest, v1::DeadLetterMessageRequest, v1::GetCircuitRequest,
    v1::ListCircuitsRequest, v1::ForceCircuitRequest, v1::UpdateQueueRequest, v1::PauseQueueRequest,
    v1::ResumeQueueRequest, v1::ResumeGroupRequest, v1::CountMessagesRequest, v1::PurgeRequest,
    v1::RedriveRequest, v1::GetJobRequest, v1::ListJobsRequest, v1::CancelJobRequest, Ask,
    v1::CreateBucketRequest, v1::GetBucketRequest, v1::ListBucketsRequest, v1::DeleteBucketRequest,
    v1::GetEntryRequest, v1::ListEntriesRequest, v1::WatchRequest, v1::CreateScheduleRequest,
    v1::GetScheduleRequest, v1::ListSchedulesRequest, v1::UpdateScheduleRequest,
    v1::DeleteScheduleRequest>;

/// Whether the core keeps something for its caller, and so must be told if that goes.
[[nodiscard]] inline bool lingers(const Command& command) {
  return std::holds_alternative<Subscribe>(command) || std::holds_alternative<Ask>(command) ||
         std::holds_alternative<v1::ReceiveRequest>(command) ||
         std::holds_alternative<v1::WatchRequest>(command);
}

struct Published {
  /// Consecutive messages with consecutive ids, or with the same error.
  struct Run {
    std::uint32_t count = 0;
    Result<MessageId> first;
    bool duplicate = false;
  };
  std::vector<Run> runs;
  /// Of a transaction's writes.
  std::uint64_t revision = 0;

  void add(const Result<Accepted>& result);
};

struct Settled {
  struct Refusal {
    std::uint32_t index = 0;
    v1::Error error;
  };
  struct Publication {
    /// Of its settlement.
    std::uint32_t index = 0;
    Accepted accepted;
  };
  std::uint32_t count = 0;
  /// In order. All other settlements succeeded.
  std::vector<Refusal> refusals;
  /// Of those that succeeded, in order.
  std::vector<Publication> publications;
  /// For each of those that has writes: its index and their revision.
  std::vector<std::pair<std::uint32_t, std::uint64_t>> revisions;
};

using HistoryPtr = std::shared_ptr<const stored::History>;

struct Delivery {
  const Chunk* chunk = nullptr;
  std::uint16_t slot = 0;
  /// Null if nothing has happened to it.
  HistoryPtr history;
  /// Its turn is zero in a peek.
  Receipt receipt;
};

/// What only a peek tells of a message. Times are wall times.
struct Sighting {
  v1::State state = v1::STATE_UNSPECIFIED;
  Time ready = never;
  Time expires = never;
};

/// As many messages as fit one frame.
struct Delivered {
  /// As a `v1::Batch`.
  struct Batch {
    std::uint32_t size = 0;
    bool partial = false;
  };

  std::vector<Delivery> deliveries;
  /// Keeps alive the chunks that the deliveries point to.
  std::vector<ChunkPtr> chunks;
  /// No less than the deliveries take on the wire.
  std::size_t wire_bytes = 0;
  /// In a peek: one for each delivery, and where the next page starts.
  std::vector<Sighting> sightings;
  std::string next_page_token;
  std::vector<Batch> batches;

  /// Adds the message unless that would pass `limit_bytes`. The first always fits.
  [[nodiscard]] bool add(const ChunkPtr& chunk, std::uint16_t slot, const HistoryPtr& history,
                         std::size_t limit_bytes);
};

struct Dropped {
  std::uint64_t count = 0;
};

struct Demand {
  std::uint64_t count = 0;
};

/// As a `v1::AskResponse`.
struct Replied {
  Delivered replies;
  std::vector<std::string> repliers;
  std::uint32_t reached = 0;
  std::uint32_t dropped = 0;
};

/// Answers a `v1::GetEntryRequest`. Many that ask for one large value share it.
struct Found {
  /// Its value is here if `large_value` is null.
  v1::Entry entry;
  storage::Value large_value;
};

/// Changes to a bucket, and which of them one watcher wants.
struct Changed {
  std::shared_ptr<const std::vector<v1::Change>> changes;
  std::string prefix;
  bool keys_only = false;

  [[nodiscard]] bool has(const v1::Change& change) const {
    return change.entry().key().starts_with(prefix);
  }
};

/// The response message that the API gives for the request.
using Response = std::shared_ptr<const google::protobuf::Message>;

template <typename Proto>
[[nodiscard]] Response respond(Proto proto = {}) {
  return std::make_shared<const Proto>(std::move(proto));
}

using Reply = std::variant<v1::Error, Published, Settled, Delivered, Dropped, v1::Subscribed,
                           v1::Breaker, Response, Demand, Replied, Found, Changed>;

struct Answer {
  CallerId caller{};
  Reply reply;
};

}  // namespace weir::core
