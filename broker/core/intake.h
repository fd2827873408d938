#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "broker/core/catalog.h"
#include "broker/core/commands.h"
#include "broker/core/context.h"
#include "broker/core/originals.h"
#include "broker/core/producers.h"
#include "broker/core/replies.h"
#include "broker/core/shares.h"
#include "proto/wire/message.h"

namespace weir::core {

/// Takes in published messages: checks and routes each, gathers them into chunks, and gives every
/// queue that they reach a reference to the one copy.
class Intake {
 public:
  /// A message that a transaction acks.
  struct Leaving {
    Queue* queue = nullptr;
    std::uint32_t size = 0;
  };

  Intake(Context& context, Catalog& catalog, Producers& producers, Originals& originals,
         Replies& replies);

  [[nodiscard]] Result<Published> publish(const Publish& command);
  /// Refuses unless it is a queue or a topic.
  [[nodiscard]] Result<Destination> destination(std::string_view name) const;
  /// How many queues a request would go to.
  [[nodiscard]] std::size_t reach(const Publication& request);

  /// Refuses, changing nothing, unless every message can be taken once the others have left.
  /// Returns whether any of them would be stored.
  [[nodiscard]] Result<bool> rehearse(std::span<const Publication> publications,
                                      std::span<const Leaving> leaving);
  /// For each of those in turn. They are gathered until `seal`. A reply answers for `replier`.
  [[nodiscard]] Accepted take_rehearsed(const Publication& publication, std::string_view replier);
  /// Hands out what has been gathered. Returns whether anything was stored since the last call.
  bool seal();

 private:
  /// What a transaction that is being rehearsed does to one queue.
  struct Planned {
    Amount coming;
    Amount net;
  };

  void aim(std::string_view name, Publish::Kind kind = Publish::Kind::plain);
  [[nodiscard]] Result<Accepted> take(std::string_view encoded);
  [[nodiscard]] Result<Accepted> take_in_sequence(std::string_view encoded, Producer& producer,
                                                  std::uint64_t sequence);
  /// Leaves the message in `view_` and either its original in `original_` or its queues in
  /// `targets_`.
  [[nodiscard]] Result<> read(std::string_view encoded);
  [[nodiscard]] Result<> route();
  [[nodiscard]] Result<> check_room(bool acking = false) const;
  [[nodiscard]] Result<> plan(bool acking);
  [[nodiscard]] Accepted gather(std::string_view encoded);
  void seal_chunk();

  Context& context_;
  Catalog& catalog_;
  Producers& producers_;
  Originals& originals_;
  Replies& replies_;
  /// What every request starts with.
  HistoryPtr request_history_;
  MessageId next_id_;

  // About the current command.
  std::string_view name_;
  Destination destination_;
  bool requesting_ = false;
  bool replying_ = false;
  std::string_view replier_;
  std::size_t remaining_ = 0;
  bool stored_any_ = false;

  // About the current rehearsal.
  absl::flat_hash_map<QueueId, Planned> planned_;
  std::int64_t planned_transient_bytes_ = 0;

  // About the current message. Members, so that their memory is reused.
  wire::MessageView view_;
  std::uint32_t size_ = 0;
  /// Empty if it cannot be a duplicate.
  std::string dedup_key_;
  std::optional<MessageId> original_;
  std::vector<Queue*> targets_;

  // The chunk being gathered.
  std::vector<std::string_view> messages_;
  std::size_t bytes_ = 0;
  std::size_t transient_bytes_ = 0;
  Shares shares_;
};

}  // namespace weir::core
