#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "broker/core/commands.h"
#include "broker/core/keys.h"
#include "broker/core/types.h"
#include "storage/batch.h"

namespace weir::core {

enum class ReadId : std::uint64_t {};

struct ReadRequest {
  ReadId id{};
  storage::Read read;
};

/// Why a read was made, and so who gets its result.
struct ForLane {
  QueueId queue{};
  LaneKind lane{};
  Place from;
};
struct ForReference {
  QueueId queue{};
  Place place;
};
struct ForGroup {
  QueueId queue{};
  GroupId group{};
};
struct ForExpiries {
  QueueId queue{};
  /// The references that are read, or none if it is a page of expiry records.
  std::vector<keys::Expiry> references;
};
struct ForChunks {
  std::vector<ChunkId> chunks;
  bool with_payloads = false;
};
struct ForPeek {
  CallerId caller{};
};
struct ForScan {
  std::uint64_t scan = 0;
};
struct ForRecords {
  std::uint64_t lookup = 0;
};
struct ForSweep {};
struct ForBucket {
  BucketId bucket{};
};
struct ForEntries {
  CallerId caller{};
  BucketId bucket{};
  std::size_t page_size = 0;
};
using Purpose = std::variant<ForLane, ForReference, ForGroup, ForExpiries, ForChunks, ForPeek,
                             ForScan, ForRecords, ForSweep, ForBucket, ForEntries>;

/// Orders a core against its store: which commit a change belongs to, which answers must wait for
/// it, and what the reads in flight can be trusted to see.
class Journal {
 public:
  /// Notes that the current command changes something stored. Returns the commit that will hold it.
  Commit touch() {
    touched_ = true;
    return dependency_ = open_;
  }

  /// For writes that are made once. Records that change often add themselves when it is sealed.
  storage::Batch& batch() {
    touch();
    return batch_;
  }

  /// For a change to which queues, topics, bindings and buckets exist. Every later answer depends
  /// on that.
  storage::Batch& redefine() {
    definitions_ = open_;
    ++redefinitions_;
    return batch();
  }
  [[nodiscard]] std::uint64_t redefinitions() const { return redefinitions_; }

  void start_command() { dependency_ = definitions_; }
  void depend_on(Commit commit) { dependency_ = std::max(dependency_, commit); }
  void depend_on_everything() { depend_on(touched_ ? open_ : open_ - 1); }
  /// The commit that must be durable before anybody learns what the current command did.
  [[nodiscard]] Commit dependency() const { return dependency_; }

  /// Sends the reply once `dependency()` is durable, and after the caller's earlier answers.
  void answer(CallerId caller, Reply reply);
  /// For replies that tell of nothing uncommitted.
  void answer_now(CallerId caller, Reply reply) { answers_.push_back({caller, std::move(reply)}); }
  [[nodiscard]] std::size_t answers() const { return answers_.size(); }
  [[nodiscard]] std::vector<Answer> take_answers() { return std::exchange(answers_, {}); }

  [[nodiscard]] bool touched() const { return touched_; }
  [[nodiscard]] Commit open() const { return open_; }
  [[nodiscard]] storage::Batch seal();
  /// The oldest sealed commit has succeeded.
  void committed();
  [[nodiscard]] Commit durable() const { return durable_; }

  /// Every read in flight, and every later one, sees this commit. A record may leave memory only
  /// once its last change is readable, and what memory holds beats what a read returns. Together
  /// these keep a slow read from bringing back an acked message or missing a new one.
  [[nodiscard]] Commit readable() const {
    return reads_.empty() ? durable_ : reads_.begin()->second.sees;
  }

  void read(storage::Read read, Purpose purpose);
  [[nodiscard]] std::vector<ReadRequest> take_reads() { return std::exchange(requests_, {}); }
  [[nodiscard]] Purpose finish_read(ReadId id);

 private:
  struct Reading {
    Commit sees = 0;
    Purpose purpose;
  };

  Commit open_ = 1;
  Commit durable_ = 0;
  Commit definitions_ = 0;
  std::uint64_t redefinitions_ = 0;
  Commit dependency_ = 0;
  bool touched_ = false;
  storage::Batch batch_;

  std::vector<Answer> answers_;
  absl::btree_map<Commit, std::vector<Answer>> held_;
  absl::flat_hash_map<CallerId, Commit> last_held_;

  std::uint64_t next_read_ = 0;
  absl::btree_map<ReadId, Reading> reads_;
  std::vector<ReadRequest> requests_;
};

}  // namespace weir::core
