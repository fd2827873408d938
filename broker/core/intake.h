#pragma once

#include <absl/container/btree_map.h>

#include <cstdint>
#include <string_view>
#include <vector>

#include "broker/core/catalog.h"
#include "broker/core/commands.h"
#include "broker/core/context.h"
#include "broker/core/producers.h"
#include "proto/wire/message.h"

namespace weir::core {

/// Takes in published messages: checks and routes each, gathers them into chunks, and gives every
/// queue that they reach a reference to the one copy.
class Intake {
 public:
  Intake(Context& context, Catalog& catalog, Producers& producers);

  [[nodiscard]] Result<Published> publish(const Publish& command);

 private:
  /// What one queue gets of the chunk that is being gathered.
  struct Share {
    Queue* queue = nullptr;
    std::vector<Entry> entries;
    std::uint64_t bytes = 0;
  };

  [[nodiscard]] Result<MessageId> take(std::string_view encoded);
  [[nodiscard]] Result<MessageId> take_in_sequence(std::string_view encoded, Producer& producer,
                                                   std::uint64_t sequence);
  /// Leaves the message in `view_` and its queues in `targets_`.
  [[nodiscard]] Result<> check(std::string_view encoded);
  [[nodiscard]] Result<> route();
  [[nodiscard]] Result<> check_room(std::uint64_t size) const;
  void seal_chunk();

  Context& context_;
  Catalog& catalog_;
  Producers& producers_;
  MessageId next_id_;

  // About the current command.
  std::string_view destination_;
  Queue* queue_ = nullptr;
  Topic* topic_ = nullptr;
  std::size_t remaining_ = 0;
  bool stored_any_ = false;

  // About the current message. Members, so that their memory is reused.
  wire::MessageView view_;
  std::vector<Queue*> targets_;

  // The chunk being gathered.
  std::vector<std::string_view> messages_;
  std::size_t bytes_ = 0;
  std::size_t transient_bytes_ = 0;
  std::size_t persistent_entry_bytes_ = 0;
  absl::btree_map<QueueId, Share> shares_;
};

}  // namespace weir::core
